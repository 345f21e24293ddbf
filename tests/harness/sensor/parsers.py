"""Each parser as a function of bytes that raises only if something is wrong, with a valid input.

The property tests and the fuzzer drive the same functions.
"""

import gzip
from contextlib import suppress
from functools import partial

from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.protocol.frame_codec import pack, unpack
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import SourceSettings
from collective_services.sensor.core import Sensor
from collective_services.sensor.ingest import Ingest
from collective_services.sensor.refusals import Refusal
from tests.harness.sensor import sparkplug, wire
from tests.harness.sensor.wire import NOW

SENSOR, INGEST = Sensor(Settings()), Ingest(Settings())


def contents(decoded):
    """All that a decoding says, once it has been through the wire. NaN equals itself as text."""
    frames = [unpack(message) for message in pack(decoded.frame)]
    frame = Frame.concat(frames) if frames else decoded.frame
    columns = [frame.ts, frame.arrival, frame.position, frame.row_kind]
    return repr(
        [
            [
                (room, kind, value or 0)
                for room, kind, value in wire.rows(decoded._replace(frame=frame))
            ],
            [column.tolist() for column in columns],
            [frame.unit(row) for row in range(len(frame))],
            [reject.to_json() for reject in decoded.rejects],
            sorted(decoded.skipped.items()),
        ]
    )


def message(sensor, subject, data):
    contents(sensor.decode(wire.messages((subject, data))))


def readings(data):
    sent = wire.messages(("readings.a.b", data), ("readings.a.b", b"7"))
    decoded = SENSOR.decode(sent)
    contents(decoded)
    assert wire.rows(decoded)[-1] == ("a", "b", 7)
    assert wire.reasons(decoded) == wire.reasons(SENSOR.decode_in_full(sent))


def source(format_name, subject="s"):
    sensor = Sensor(Settings(), SourceSettings(stream="S", format=format_name))
    return partial(message, sensor, subject)


def body(decode, data, **options):
    with suppress(Refusal):
        contents(decode(data, NOW, **options))


def remote_write(data):
    body(INGEST.remote_write, data)
    body(INGEST.remote_write, wire.write_request(data))


_POINT = {"count": "3", "sum": 1.5, "attributes": wire.attributes(a="b")}
_OTLP = wire.otlp_request(
    wire.otlp_metric("g", "sum", (NOW, {"asInt": "2"}), aggregationTemporality=1),
    wire.otlp_metric("h", "histogram", (NOW, _POINT)),
)
_PROTOBUF = json_format.ParseDict(_OTLP, ExportMetricsServiceRequest()).SerializeToString()
_otlp = partial(body, INGEST.otlp, is_json=False, is_gzipped=False)

PARSERS = {
    "readings": (
        readings,
        b'[{"room":"p/q","event_type":"t","value":-6.2e1,"unit":"C","quality":"good"},'
        b'{"ts":"2026-03-01T07:00:00.25+01:00","on":true,"s":"run"}]',
    ),
    "predictions": (
        partial(message, SENSOR, "predictions.a.b"),
        b'{"predicted_value":[1,NaN],"confidence":0.9,"tolerance":0.1,"context":{"a":[1]}}',
    ),
    "commands": (
        partial(message, SENSOR, "collective.input.commands"),
        b'{"room":"a","event_type":"b","literal":{"command":"retire","issued_at":1}}',
    ),
    "packed": (
        partial(message, SENSOR, "collective.input.packed"),
        pack(wire.decode("readings.a", {"b": 1, "c": {"value": "on", "unit": "u"}}).frame)[0],
    ),
    "line": (
        source("line"),
        b'# c\np\\ 1,a=b\\,c t=6.2,r=1i,on=T,s="a \\"b" 1760000000000000000\n',
    ),
    "telegraf_json": (
        source("telegraf_json"),
        b'{"metrics":[{"fields":{"t":6.2},"name":"p","tags":{"s":"a"},"timestamp":1760000000}]}',
    ),
    "senml": (
        source("senml"),
        b'[{"bn":"s:p:","bt":1760000000,"bv":1,"n":"t","u":"Cel","v":6.2},{"n":"o","t":1,"vb":true}]',
    ),
    "sparkplug": (
        source("sparkplug", "spBv1//0.g.NBIRTH.n"),
        sparkplug.metric("a/b", 255, sparkplug.INT8, alias=1, ts=NOW, engUnit="C", Quality=192)
        + sparkplug.template("t", sparkplug.metric("m", 1.5, sparkplug.FLOAT)),
    ),
    "kepware": (
        source("kepware"),
        b'{"timestamp":1760000000000,"values":[{"id":"c.d.t","v":6.2,"q":true,"t":1760000000000}]}',
    ),
    "opcua": (
        source("opcua"),
        b'{"MessageType":"ua-data","PublisherId":"p","Messages":[{"DataSetWriterId":1,"Payload":'
        b'{"ns=2;s=a":{"Value":1,"Status":{"Code":0},"SourceTimestamp":"2026-03-01T07:00:00Z"}}}]}',
    ),
    "remote_write": (
        remote_write,
        wire.series("x_sum", [(NOW, 1), (NOW + 1, wire.STALE)])
        + wire.series("x", [(NOW, 2)])
        + wire.metadata("x", "gauge"),
    ),
    "otlp": (_otlp, _PROTOBUF),
    "otlp_json": (partial(_otlp, is_json=True), wire.encoded(_OTLP)),
    "otlp_gzip": (partial(_otlp, is_gzipped=True), gzip.compress(_PROTOBUF, mtime=0)),
}
