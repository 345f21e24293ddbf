"""Readings a second that `collective up` judges from remote write, line protocol and OTLP.

Run `python -m benchmarks.speed.ingest [ROUNDS]`. A round is one reading of each of 10,000 series,
in bodies of 1,000. Bodies are built beforehand, and a first round, not timed, creates the series.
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
from urllib.parse import urlsplit

import nats

from benchmarks.speed.cpu import costs, cpu_seconds
from benchmarks.speed.sensor import NOW, as_protobuf, lines, otlp, readings, remote_write
from tests.harness.system import System

SERIES = 10_000
SENDERS = 10  # each has series of its own, as a Prometheus shard does
CONFIG = '[[sources]]\nsubject = "telegraf"\nformat = "line"\n'


def post(url, rounds):
    """With the standard library's client, which leaves the most CPU to the system."""
    address = urlsplit(url)

    def send(sender):
        with closing(HTTPConnection(address.netloc)) as http:
            for body in chain(*(bodies[sender::SENDERS] for bodies in rounds)):
                http.request("POST", address.path, body, {"Content-Type": "application/x-protobuf"})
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


def measure(label, system, encode, send, count):
    first, *rounds = (encode(readings(SERIES, NOW + 10 * n)) for n in range(count + 1))
    judged = system.get("/status")["readings"] + SERIES
    send([first])
    system.wait_for_readings(judged)
    before, started = cpu_seconds(system), time.perf_counter()
    send(rounds)
    system.wait_for_readings(judged + count * SERIES)
    rate = count * SERIES / (time.perf_counter() - started)
    print(f"{label}: {rate:,.0f} a second\n  {costs(before, cpu_seconds(system), count * SERIES)}")


def main(count=100):
    with tempfile.TemporaryDirectory() as folder, System(Path(folder), config=CONFIG) as system:
        write, export = (
            partial(post, system.sensor_url + path) for path in ("/api/v1/write", "/v1/metrics")
        )
        measure("remote write", system, remote_write, write, count)
        measure(
            "line protocol, 1 a line",
            system,
            partial(lines, fields=1),
            partial(publish_lines, system),
            count,
        )
        measure(
            "OTLP, protobuf", system, lambda items: [*map(as_protobuf, otlp(items))], export, count
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
