"""Seconds that commands, the client and the API take, on a small fleet and on larger ones.

python -m benchmarks.speed.calls [SERIES ...]
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import duckdb

import collective_ai
from tests.harness.system import System, collective, restore

ROUNDS, REPEATS, CLIENT_READINGS = 50, 15, 200_000
ONE = {"room": "site/line0/unit7", "event_type": "s3"}
REQUESTS = {
    "/forecast": ONE,
    "/series/history": ONE,
    "/models": ONE,
    "/series": {"q": "unit7"},
    "/series/tree": {"room": "site"},
}


def seconds(work, repeats=1):
    """The median."""
    taken = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def write_fleet(path, series):
    duckdb.execute(f"""
        COPY (SELECT {int(time.time()) - 60 * ROUNDS} + i // {series} * 60 AS ts,
                  'line' || i % {series} // 1000 || '/unit' || i % 1000 // 10 AS room,
                  's' || i % 10 AS event_type, round(50 + random() + random(), 3) AS value
              FROM range({series * ROUNDS}) AS numbers(i)) TO '{path}'""")


def measure_fleet(folder, series):
    write_fleet(path := folder / "fleet.csv", series)
    with System(folder / "live") as system:

        def run(*arguments):
            system.collective(*arguments).check_returncode()

        took = seconds(lambda: run("publish", path, "--room", "site"))
        print(f"{series:,} series: publish of {series * ROUNDS:,} rows {took:.1f} s")
        system.wait_for_readings(series * ROUNDS)
        time.sleep(3)  # the learner is not waited for
        for route, query in REQUESTS.items():
            took = seconds(lambda: system.get(route, **query), REPEATS)  # noqa: B023
            print(f"  {route}: {took * 1e3:.0f} ms")
        print(f"  status: {seconds(lambda: run('status'), 3):.2f} s")
        print(f"  backup: {seconds(lambda: run('backup', folder / 'backup')):.1f} s")
    took = seconds(lambda: restore(folder / "backup", folder / "restored").check_returncode())
    print(f"  restore: {took:.1f} s")


async def measure_client(url):
    async with collective_ai.connect(url) as client:
        began = time.perf_counter()
        for step in range(1000):
            await client.observe("plant/pump", "flow", 20.0 + step % 3)
        print(f"client.observe: {time.perf_counter() - began:.2f} ms")
        readings = [(f"s{n % 1000}", 20.0 + n % 7) for n in range(CLIENT_READINGS)]
        began = time.perf_counter()
        await client.observe_many("plant/line", readings)
        print(f"client.observe_many: {CLIENT_READINGS / (time.perf_counter() - began):,.0f}/s")


def main(sizes):
    took = seconds(lambda: collective("--help"), REPEATS)
    print(f"--help: {took:.2f} s")
    with tempfile.TemporaryDirectory() as scratch, System(Path(scratch)) as system:
        asyncio.run(measure_client(system.nats_url))
    for series in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            measure_fleet(Path(scratch), series)


if __name__ == "__main__":
    main([int(each) for each in sys.argv[1:]] or [1000, 10_000, 100_000])
