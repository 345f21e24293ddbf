"""Builds what senders send, and reads frames back as plain tuples."""

import json
import struct

import cramjam
import numpy as np

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.frame_codec import pack
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_services.sensor.core import Sensor
from collective_services.sensor.ingest import Ingest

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


def varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number, content):
    return varint(number << 3 | 2) + varint(len(content)) + content


def label_fields(labels):
    pairs = sorted(labels.items())
    return b"".join(
        field(1, field(1, key.encode()) + field(2, text.encode())) for key, text in pairs
    )


def sample_field(ts, value):
    return field(2, struct.pack("<BdB", 9, value, 16) + varint(round(ts * 1000)))


def series(metric, samples, **labels):
    """One series of a remote write request, with `(ts, value)` samples."""
    named = label_fields({"__name__": metric, "job": "node", "instance": "a:9100", **labels})
    return field(1, named + b"".join(sample_field(*each) for each in samples))


def write_request_2(*labelled):
    """Remote write 2.0, from each series' labels and its other fields."""
    symbols, parts = {"": 0}, []
    for labels, rest in labelled:
        texts = (text for pair in sorted(labels.items()) for text in pair)
        references = b"".join(varint(symbols.setdefault(text, len(symbols))) for text in texts)
        parts.append(field(5, field(1, references) + rest))
    return write_request(*(field(4, text.encode()) for text in symbols), *parts)


def _zigzag(number):
    return varint(2 * abs(number) - (number < 0))


def native_histogram(ts, count):
    """At schema 3, nine tenths lie just under 1/16 s and the rest just under 1 s."""
    fast, slow = (count * tenths // 10 for tenths in (9, 1))
    spans = [b"\x08" + _zigzag(offset) + b"\x10\x01" for offset in (-32, 31)]
    return b"".join(
        [
            b"\x08" + varint(fast + slow),
            struct.pack("<Bd", 3 << 3 | 1, fast / 16 + slow),
            b"\x20" + _zigzag(3),
            *(field(11, span) for span in spans),
            field(12, _zigzag(fast) + _zigzag(slow - fast)),
            b"\x78" + varint(round(ts * 1000)),
        ]
    )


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


class HttpPath:
    """Takes bodies from an HTTP listener, through the input stream, to the sensor's frames."""

    def __init__(self, settings=None):
        self.settings = settings or Settings()
        self.ingest, self.sensor = Ingest(self.settings), Sensor(self.settings)
        self.arrival, self.sequence, self.headers = NOW, 0, {}

    def remote_write(self, body):
        return self.store(self.ingest.remote_write(body, self.arrival))

    def otlp(self, request):
        return self.store(self.ingest.otlp(encoded(request), self.arrival, True, False))

    def store(self, decoded):
        stored = [(self.settings.subjects.packed, message) for message in pack(decoded.frame)]
        batch = messages(*stored, first=self.sequence + 1)
        batch.arrivals[:] = self.arrival
        batch.headers = dict.fromkeys(range(len(stored)), self.headers)
        self.sequence += len(stored)
        read = self.sensor.decode(batch)
        return read._replace(
            rejects=decoded.rejects + read.rejects, skipped=decoded.skipped + read.skipped
        )

    def restart(self):
        self.ingest = Ingest(self.settings)
        self.sensor = Sensor(self.settings, state=self.sensor.save())
