"""Readings a second through the five live services, beside the FastStream and River alternative.

    python -m benchmarks.speed.throughput [--runs 3] [--only batches] [--sweep]

Both get the same messages from the same kind of server, in turn. Draining: the stream is filled
while the reader is held. Live: a publisher sends as fast as the stream acknowledges each 256 KiB.
It takes about four minutes, on a machine that does nothing else.
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import nats
import psutil

from benchmarks.speed.cpu import costs, cpu_seconds
from tests.harness import load
from tests.harness.system import NatsServer, System

SERIES = 10_000
# The messages, the rounds of every series, and the alternative's best pull size.
CASES = {"batches": (load.batches, 500, 20), "singles": (load.singles, 100, 2000)}
# By case, and whether it is live. The figures that vary most get the most runs.
RUNS = {("batches", False): 3, ("singles", False): 1, ("batches", True): 1, ("singles", True): 2}
POLL_SECONDS_MIN, POLL_SECONDS_MAX = 0.02, 0.5


def wait_until_judged(system, readings, began):
    """Asks seldom until the end is near, since each answer takes CPU from what is measured."""
    while (judged := system.get("/status")["readings"]) < readings:
        seconds = time.perf_counter() - began
        assert seconds < 600, f"only {judged} were judged"
        seconds_left = seconds * (readings - judged) / max(judged, 1)
        time.sleep(min(max(seconds_left / 3, POLL_SECONDS_MIN), POLL_SECONDS_MAX))


def time_collective(folder, prepared, readings, live):
    with System(folder) as system:
        publisher = load.Publisher(system.nats_url)
        pids = {each["name"]: each["pid"] for each in system.get("/status")["services"]}
        sensor = psutil.Process(pids["sensor"])
        if not live:
            sensor.suspend()
            publisher.send_all(prepared)
        before, began = cpu_seconds(system), time.perf_counter()
        if live:
            publisher.send_all(prepared)
        else:
            sensor.resume()
        wait_until_judged(system, readings, began)
        seconds, after = time.perf_counter() - began, cpu_seconds(system)
        assert system.get("/status")["readings"] == readings
    print("   ", costs(before, after, readings), file=sys.stderr)
    return seconds


def time_alternative(folder, prepared, readings, live, pull_size):
    async def create_stream(url):
        async with await nats.connect(url) as client:
            await client.jetstream().add_stream(name="READINGS", subjects=["readings.>"])

    with NatsServer(folder) as server:
        asyncio.run(create_stream(server.url))
        publisher = load.Publisher(server.url)
        if not live:
            publisher.send_all(prepared)
        arguments = [
            "-m",
            "benchmarks.speed.alternative",
            server.url,
            str(readings),
            str(pull_size),
        ]
        with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
            if live:
                time.sleep(4)  # its start-up is not timed
                publisher.send_all(prepared)
            report = json.loads(process.stdout.read())
    assert report["judged"] == readings
    return report["seconds"]


def measure(case, runs, live):
    messages, rounds, pull_size = CASES[case]
    prepared, readings = list(load.windows(messages(SERIES, rounds))), SERIES * rounds
    ours, theirs = [], []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            ours.append(readings / time_collective(folder / "ours", prepared, readings, live))
            theirs.append(readings / time_alternative(folder, prepared, readings, live, pull_size))
    ratios = ", ".join(f"{one / other:.1f}" for one, other in zip(ours, theirs, strict=True))
    ours, theirs = statistics.median(ours), statistics.median(theirs)
    print(
        f"{case:<8} {'live' if live else 'draining':<9} {readings:>10,} readings   "
        f"Collective {ours:>10,.0f}/s   alternative {theirs:>8,.0f}/s   "
        f"{ours / theirs:.1f} × (by run: {ratios})",
        flush=True,
    )


def sweep(case):
    """Is the alternative's pull size its best?"""
    messages, rounds, best = CASES[case]
    prepared, readings = list(load.windows(messages(SERIES, rounds // 5))), SERIES * (rounds // 5)
    for pull_size in (best // 4, best, best * 4):
        with tempfile.TemporaryDirectory() as scratch:
            seconds = time_alternative(Path(scratch), prepared, readings, False, pull_size)
        print(f"{case}, pulls of {pull_size}: alternative {readings / seconds:,.0f}/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, help="of each case")
    parser.add_argument("--only", choices=CASES)
    parser.add_argument("--no-live", action="store_true")
    parser.add_argument("--sweep", action="store_true", help="try other pull sizes first")
    options = parser.parse_args()
    for case in CASES if options.sweep else ():
        sweep(case)
    for live in [False] if options.no_live else [False, True]:
        for case in [options.only] if options.only else CASES:
            measure(case, options.runs or RUNS[case, live], live)
