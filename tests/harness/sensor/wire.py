"""Builds what senders send, and reads frames back as plain tuples."""

import json
import struct

import cramjam
import numpy as np

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_services.sensor.core import Sensor

NOW = 1_772_352_000.0  # 2026-03-01T08:00:00Z
STALE = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000002))[0]


def encoded(payload):
    return payload if isinstance(payload, bytes) else json.dumps(payload).encode()


def messages(*pairs, first=1):
    """`(subject, payload)` pairs that arrived at `NOW`. Payloads that are not bytes become JSON."""
    subjects, payloads = [pair[0] for pair in pairs], [encoded(pair[1]) for pair in pairs]
    return Messages(subjects, payloads, first + np.arange(len(pairs)), np.full(len(pairs), NOW))


def decode(subject, payload, **settings):
    return Sensor(Settings(**settings)).decode(messages((subject, payload)))


def from_source(source, sent_to, payload):
    settings = Settings(sources=[source])
    relayed = f"{settings.subjects.relayed}.{settings.sources[0].key}.{sent_to}"
    return Sensor(settings).decode(messages((relayed, payload)))


def rows(decoded):
    """Each row's room, event type, and value or literal."""
    frame = decoded.frame
    literal_kinds = (RowKind.STATE, RowKind.PREDICTION, RowKind.COMMAND)
    return [
        (*split_name(frame.name(row)), frame.literal(row) if row_kind in literal_kinds else value)
        for row, (row_kind, value) in enumerate(
            zip(frame.row_kind, frame.value.tolist(), strict=True)
        )
    ]


def row_kinds(decoded):
    return [RowKind(row_kind).name for row_kind in decoded.frame.row_kind]


def reasons(decoded):
    return [reject.reason for reject in decoded.rejects]


def _varint(number):
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


def field(number, content):
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def series(metric, samples, **labels):
    """One series of a remote write request, with `(ts, value)` samples."""
    pairs = sorted({"__name__": metric, "job": "node", "instance": "a:9100", **labels}.items())
    parts = [field(1, field(1, key.encode()) + field(2, value.encode())) for key, value in pairs]
    for ts, value in samples:
        parts.append(field(2, struct.pack("<BdB", 9, value, 16) + _varint(round(ts * 1000))))
    return field(1, b"".join(parts))


def metadata(family, kind):
    number = ["unknown", "counter", "gauge", "histogram"].index(kind)
    return field(3, bytes([8, number]) + field(2, family.encode()))


def write_request(*parts):
    return bytes(cramjam.snappy.compress_raw(b"".join(parts)))


def otlp_request(*metrics, scope="", **resource):
    """In OTLP's JSON form."""
    scoped = [{"scope": {"name": scope}, "metrics": list(metrics)}]
    given = attributes(**{"service.name": "shop", **resource})
    return {"resourceMetrics": [{"resource": {"attributes": given}, "scopeMetrics": scoped}]}


def attributes(**pairs):
    return [{"key": key, "value": {"stringValue": value}} for key, value in pairs.items()]


def otlp_metric(name, kind, *points, **options):
    """Each point is `(ts, its other fields)`."""
    given = [{"timeUnixNano": str(int(ts * 1e9)), **fields} for ts, fields in points]
    return {"name": name, kind: {"dataPoints": given, **options}}
