"""What `collective up` takes a second by remote write, line protocol and OTLP.

Run `python -m benchmarks.speed.ingest [ROUNDS] [INPUT]`. A round is a scrape of the cluster in
`fleet`, or for `gauges` and `line` one reading of each of 10,000 series. Bodies are built
beforehand, and the first rounds, not timed, create the series. The sender's CPU is listed too.
"""

import asyncio
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path
from threading import Barrier
from urllib.parse import urlsplit

import nats

from benchmarks.speed import fleet
from benchmarks.speed.cpu import costs, cpu_seconds
from benchmarks.speed.sensor import as_protobuf, lines, readings, remote_write
from tests.harness.system import System

WORKLOADS, SERIES = 14, 10_000
# Each sender has series of its own, as a Prometheus shard does, whose requests hold 2,000 samples.
SENDERS, SAMPLES_PER_BODY = 5, 2000
UNTIMED_ROUNDS, QUIET_SECONDS = 4, 2.0
CONFIG = '[[sources]]\nsubject = "telegraf"\nformat = "line"\n'


def scraped(count):
    return fleet.scrapes(
        fleet.targets(WORKLOADS), count, time.time() - count * fleet.SCRAPE_SECONDS
    )


def plain_rounds(count):
    start = int(time.time()) - 10 * count
    return (readings(SERIES, start + 10 * n) for n in range(count))


def remote_write_rounds(count):
    return [*map(fleet.remote_writer(SENDERS, SAMPLES_PER_BODY), scraped(count))]


def gauge_rounds(count):
    rounds = map(remote_write, plain_rounds(count))
    return [([bodies[at::SENDERS] for at in range(SENDERS)], SERIES) for bodies in rounds]


def otlp_rounds(count):
    """As from collectors that each gather several targets' exports in a request."""

    def bodies(exports):
        parts = [as_protobuf(fleet.otlp_export(*each)) for each in exports]
        points = sum(len(values) for *_, values in exports)
        return [[b"".join(parts[sender::SENDERS])] for sender in range(SENDERS)], points

    return [*map(bodies, scraped(count))]


def line_rounds(count):
    return [(lines(items, fields=1), SERIES) for items in plain_rounds(count)]


def post(path, system, rounds):
    """With the standard library's client, which leaves the most CPU to the system."""
    address, together = urlsplit(system.sensor_url), Barrier(SENDERS, timeout=120)

    def send(sender):
        with closing(HTTPConnection(address.netloc)) as http:
            for bodies in rounds:
                together.wait()  # Live senders are never scrapes apart.
                for body in bodies[sender]:
                    http.request("POST", path, body, {"Content-Type": "application/x-protobuf"})
                    reply = http.getresponse()
                    text = reply.read()
                    assert reply.status in (200, 204), text

    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(send, range(SENDERS)))


def publish_lines(system, rounds):
    async def send():
        async with await nats.connect(system.nats_url) as client:
            for subject, text in chain(*rounds):
                await client.publish(subject, text.encode())
                await client.flush()

    asyncio.run(send())


def when_all_is_judged(system):
    """The readings, the clock and the CPU seconds at the last moment when the readings grew."""
    last = (-1, 0.0, {})
    while last[0] < 0 or time.perf_counter() - last[1] < QUIET_SECONDS:
        if (judged := system.get("/status")["readings"]) > last[0]:
            last = judged, time.perf_counter(), cpu_seconds(system)
        time.sleep(0.05)
    return last


def measure(label, system, make_rounds, send, count):
    rounds, sizes = zip(*make_rounds(UNTIMED_ROUNDS + count), strict=True)
    send(system, rounds[:UNTIMED_ROUNDS])
    judged_before, *_ = when_all_is_judged(system)
    before, started = cpu_seconds(system) | {"sender": time.process_time()}, time.perf_counter()
    send(system, rounds[UNTIMED_ROUNDS:])
    sender = {"sender": time.process_time()}
    judged, ended, after = when_all_is_judged(system)
    sent = sum(sizes[UNTIMED_ROUNDS:])
    share = (judged - judged_before) / sent
    print(
        f"{label}: {sent / (ended - started):,.0f} a second, which give {share:.2f} readings each"
    )
    print(f"  {costs(before, after | sender, sent)}")


INPUTS = {
    "prometheus": ("remote write samples", remote_write_rounds, partial(post, "/api/v1/write")),
    "gauges": ("remote write, only gauges", gauge_rounds, partial(post, "/api/v1/write")),
    "line": ("line protocol, 1 a line", line_rounds, publish_lines),
    "otlp": ("OTLP points, protobuf", otlp_rounds, partial(post, "/v1/metrics")),
}


def main(count=100, only=None):
    for label, make_rounds, send in [INPUTS[only]] if only else INPUTS.values():
        with tempfile.TemporaryDirectory() as folder, System(Path(folder), config=CONFIG) as system:
            measure(label, system, make_rounds, send, int(count))


if __name__ == "__main__":
    main(*sys.argv[1:])
