"""CPU time that the sensor's decoding takes per reading, for each input format.

Run `python -m benchmarks.speed.sensor [SERIES]`. No server is involved.
"""

import json
import sys
import time
from datetime import UTC, datetime
from functools import partial
from itertools import chain

import numpy as np
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from benchmarks.speed import fleet
from collective_ai.runtime.protocol.frame_codec import pack
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import SourceSettings
from collective_services.sensor.core import Sensor
from collective_services.sensor.ingest import Ingest
from tests.harness.sensor import sparkplug, wire

NOW = 1_772_352_000
BATCH = 1000
READINGS_PER_STEP = 10_000


def readings(series, ts=NOW):
    values = np.random.default_rng(ts).normal(50, 5, series).tolist()
    return [
        {"room": f"line{i // 100}/m{i // 10}", "event_type": f"v{i % 10}", "value": v, "ts": ts}
        for i, v in enumerate(values)
    ]


def chunks(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def batched(items, **options):
    return [("readings.plant", json.dumps(batch, **options)) for batch in chunks(items, BATCH)]


def singly(items, payload):
    return [
        (f"readings.plant.{each['room'].replace('/', '.')}.{each['event_type']}", payload(each))
        for each in items
    ]


def lines(items, fields):
    text = [
        f"pump,host=gateway,machine={group[0]['room']}{group[0]['event_type']} "
        + ",".join(f"{each['event_type']}={each['value']}" for each in group)
        + f" {group[0]['ts']}000000000"
        for group in chunks(items, fields)
    ]
    return [("telegraf", "\n".join(batch)) for batch in chunks(text, BATCH // fields)]


def kepware(items):
    values = [
        {
            "id": f"{each['room']}/{each['event_type']}",
            "v": each["value"],
            "q": True,
            "t": NOW * 1000,
        }
        for each in items
    ]
    return [("gateway", json.dumps({"values": batch})) for batch in chunks(values, 100)]


def opc_ua(items):
    iso = datetime.fromtimestamp(NOW, UTC).strftime("%FT%T.%fZ")

    def message(group):
        fields = {e["event_type"]: {"Value": e["value"], "SourceTimestamp": iso} for e in group}
        return {"DataSetWriterName": group[0]["room"], "Payload": fields}

    messages = [*map(message, chunks(items, 10))]
    return [("gateway", json.dumps({"Messages": batch})) for batch in chunks(messages, 10)]


def sparkplug_messages(items, size, is_birth):
    def encoded(alias, each):
        name = f"{each['room']}/{each['event_type']}" if is_birth else ""
        return sparkplug.metric(name, each["value"], sparkplug.FLOAT, alias, NOW)

    subject = f"spBv1//0.plant.{'NBIRTH' if is_birth else 'NDATA'}.edge"
    metrics = [encoded(*each) for each in enumerate(items)]
    return [(subject, sparkplug.payload(*batch, seq=0)) for batch in chunks(metrics, size)]


def remote_write(items):
    def series(each):
        labels = {"instance": each["room"], "cluster": "eu-1", "namespace": "shop", "mode": "idle"}
        return wire.series(each["event_type"], [(each["ts"], each["value"])], **labels)

    return [wire.write_request(*map(series, batch)) for batch in chunks(items, BATCH)]


def remote_write_2(items):
    def series(each):
        labels = {"__name__": each["event_type"], "job": "node", "instance": each["room"]}
        labels |= {"cluster": "eu-1", "namespace": "shop", "mode": "idle"}
        return labels, wire.sample_field(each["ts"], each["value"])

    return [wire.write_request_2(*map(series, batch)) for batch in chunks(items, BATCH)]


def otlp(items):
    def point(each):
        labels = wire.attributes(machine=each["room"], probe=each["event_type"])
        return each["ts"], {"asDouble": each["value"], "attributes": labels}

    def metric(group):
        return wire.otlp_metric("temperature", "gauge", *map(point, group))

    return [wire.otlp_request(*map(metric, chunks(batch, 10))) for batch in chunks(items, BATCH)]


def as_protobuf(request):
    return json_format.ParseDict(request, ExportMetricsServiceRequest()).SerializeToString()


def machines(items, rng):
    """A message for each machine, as a gateway might send it: nested, and only what has changed."""

    def part(group):
        changed = [each for each in group if rng.random() < 0.7] or group
        return {each["event_type"]: each["value"] for each in changed}

    def message(group):
        iso = datetime.fromtimestamp(NOW - rng.random(), UTC).isoformat(timespec="milliseconds")
        status = {"mode": str(rng.choice(["auto", "hand"])), "running": bool(rng.random() < 0.9)}
        return {"time": iso, "drive": part(group[:6]), "oil": part(group[6:]), "status": status}

    return [
        (f"readings.plant.{group[0]['room'].replace('/', '.')}", json.dumps(message(group)))
        for group in chunks(items, 10)
    ]


def harder_forms(short):
    rng = np.random.default_rng(0)
    units, alarms = ["°C", "bar", "m³/h", "kWh", "%"], [[], [], [], ["E17"], ["E17", "W4"], [1, 0]]
    tags = [
        {"ts": NOW, "room": group[0]["room"]}
        | {e["event_type"]: {"value": e["value"], "unit": "bar", "quality": 192} for e in group}
        for group in chunks(short, 10)
    ]
    foreign = [
        each | {"room": f"Köln/{each['room']}", "event_type": f"温度{each['event_type']}"}
        for each in short
    ]
    moments = (datetime.fromtimestamp(NOW - rng.random(), UTC).isoformat() for _ in short)
    return {
        "JSON batches, each its ISO time": batched([e | {"ts": next(moments)} for e in short]),
        "JSON batches, with units": batched(
            [each | {"unit": units[n % 5]} for n, each in enumerate(short)], ensure_ascii=False
        ),
        "names beyond ASCII": batched(foreign, ensure_ascii=False),
        "the same as escapes": batched(foreign),
        "lists as values": batched([e | {"value": alarms[rng.integers(6)]} for e in short]),
        "nested, by exception": machines(short, rng),
        "nested, unit and quality": [("readings.plant", json.dumps(each)) for each in tags],
        "singles, a unit as an escape": singly(
            short, lambda each: json.dumps({"value": each["value"], "unit": "°C", "ts": NOW})
        ),
    }


def native_forms(precise):
    short = [each | {"value": round(each["value"], 3)} for each in precise]
    wide = [
        {"room": group[0]["room"], "ts": NOW}
        | {each["event_type"]: each["value"] for each in group}
        for group in chunks(short, 10)
    ]
    return {
        "JSON batches, 3 decimals": batched(short),
        "JSON batches, 17 digits": batched(precise),
        "JSON objects of 10 fields": [("readings.plant", json.dumps(each)) for each in wide],
        "bare values": singly(short, lambda each: str(each["value"])),
        "value and ts": singly(short, lambda each: json.dumps({"value": each["value"], "ts": NOW})),
    } | harder_forms(short)


def as_messages(pairs):
    subjects, payloads = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    payloads = [each.encode() if isinstance(each, str) else each for each in payloads]
    return Messages(subjects, payloads, np.arange(len(pairs)), np.full(len(pairs), float(NOW)))


def report(label, run, passes=6):
    """`run` takes a pass's number, and gives how many it decoded. The first pass warms caches."""
    costs = []
    for number in range(passes):
        started = time.process_time()
        count = run(number)
        costs.append((time.process_time() - started) / count)
    print(f"{label:40} {np.median(costs[1:]) * 1e6:6.2f} µs each", flush=True)


def report_messages(label, series, sensor, pairs):
    per_step = max(1, len(pairs) * READINGS_PER_STEP // series)
    steps = [as_messages(step) for step in chunks(pairs, per_step)]

    def run(_):
        results = [sensor.decode(step) for step in steps]
        assert not any(each.rejects for each in results)
        return sum(len(each.frame) for each in results)

    report(label, run)


def report_bodies(label, decode, bodies, **options):
    """Packing is included, since HTTP ingest stores a frame that the sensor then reads."""

    def run(_):
        frames = [decode(body, NOW, **options).frame for body in bodies]
        return sum(len(frame) for frame in frames if pack(frame))

    report(label, run)


def report_cluster(workloads):
    """From a request to its readings, golden signals included, for each sample or point."""
    scraped = list(fleet.scrapes(fleet.targets(workloads), 6, NOW - 90))
    written = [*map(fleet.remote_writer(4, 2000), scraped)]
    exports = [[fleet.otlp_export(*each) for each in targets] for targets in scraped]
    points, path = sum(len(values) for *_, values in scraped[0]), wire.HttpPath()

    def write(number):
        shards, samples = written[number]
        assert not any(path.remote_write(body).rejects for body in chain(*shards))
        return samples

    def export(bodies, is_json, number):
        for body in bodies[number]:
            assert not path.store(path.ingest.otlp(body, NOW, is_json, False)).rejects
        return points

    report("a cluster, remote write", write)
    gathered = [[*map(_gathered, chunks(each, 6))] for each in exports]
    for label, encode in {"protobuf": as_protobuf, "JSON": wire.encoded}.items():
        bodies, path = [[*map(encode, each)] for each in gathered], wire.HttpPath()
        report(f"a cluster, OTLP as {label}", partial(export, bodies, label == "JSON"))


def _gathered(exports):
    return {"resourceMetrics": [each["resourceMetrics"][0] for each in exports]}


def main(series=10_000):
    items = readings(series)
    for label, pairs in native_forms(items).items():
        report_messages(label, series, Sensor(Settings()), pairs)
    for fields in (1, 10):
        sensor = Sensor(Settings(), SourceSettings(stream="TELEGRAF", format="line"))
        report_messages(f"line protocol, {fields} a line", series, sensor, lines(items, fields))
    for name, encode in {"kepware": kepware, "opcua": opc_ua}.items():
        sensor = Sensor(Settings(), SourceSettings(stream="GATEWAY", format=name))
        report_messages(name, series, sensor, encode(items))
    sensor = Sensor(Settings(), SourceSettings(stream="NODES", format="sparkplug"))
    sensor.decode(as_messages(sparkplug_messages(items, series, is_birth=True)))
    for size in (1, 100):
        data = sparkplug_messages(items, size, is_birth=False)
        report_messages(f"Sparkplug, {size} a message", series, sensor, data)
    ingest, requests = Ingest(Settings()), otlp(items)
    report_bodies("remote write", ingest.remote_write, remote_write(items))
    report_bodies(
        "remote write 2.0", ingest.remote_write_2, remote_write_2(items), reply_headers={}
    )
    for label, encode in {"protobuf": as_protobuf, "JSON": wire.encoded}.items():
        options = {"is_json": label == "JSON", "is_gzipped": False}
        report_bodies(f"OTLP, {label}", ingest.otlp, [*map(encode, requests)], **options)
    report_cluster(max(1, series // 1500))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
