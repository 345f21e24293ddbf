"""What history costs, and how quickly a running system answers about one series among many.

    python -m benchmarks.speed.learner [SERIES [READINGS_PER_SERIES]]

History is written straight into the system's stream, so that three weeks of it take a minute.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import series_name
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import ensure_streams, streams
from collective_ai.runtime.settings import Settings
from collective_services.learner.history.archive import History
from collective_services.learner.history.points import POINT
from collective_services.learner.io.store import StreamStore
from collective_services.learner.jobs import JobRun, WorkDone
from tests.harness.system import NatsServer, System, wait_for

START, SPAN_SECONDS = 1_767_571_200, 21 * 86_400


def room(number: int) -> str:
    return f"site{number % 10}/line{number // 10 % 100}/pump{number}"


async def perform(job, store: StreamStore) -> None:
    for request in (job_run := JobRun(job)):
        if not isinstance(request, WorkDone):
            job_run.reply = await store.answer(request)


async def write_history(url: str, series: int, steps: int) -> None:
    settings = Settings(nats={"url": url})
    await (bus := Bus(settings)).connect("learner")
    await ensure_streams(bus, streams(bus.settings, "learner"))
    store = StreamStore(bus)
    names = Names.of(series_name(room(number), "load") for number in range(series))
    random, spent = np.random.default_rng(0), 0.0
    for partition in range(settings.partitions):
        keys = names.keys[names.partitions(settings.partitions) == partition]
        history = History(2**40, partition, settings.partitions)
        points = np.zeros(len(keys), POINT)
        for step in range(steps):
            points["ts"] = START + step * (SPAN_SECONDS // steps)
            points["error"] = random.normal(size=len(keys))
            points["value"] = (50 - points["error"].astype(float)).round(2)
            points["below"] = points["above"] = random.normal(2.6, 0.1, len(keys))
            began = time.process_time()
            await perform(history.append(keys, points), store)
            spent += time.process_time() - began
        await perform(history.flush(), store)
    count = series * steps
    print(
        f"history: {spent / count * 1e9:.0f} ns and {history.stored_bytes / count:.1f} B a reading"
    )
    await bus.client.close()


def time_requests(system: System, series: int) -> None:
    chart = {"event_type": "load", "last_seconds": SPAN_SECONDS}
    requests = {
        "three weeks of one series": lambda n: system.get("/series/history", room=room(n), **chart),
        "search": lambda n: system.get("/series", q=f"pump{n % 100}"),
        "all series, first page": lambda n: system.get("/series"),
        "a room's children": lambda n: system.get("/series/tree", room=f"site{n % 10}"),
        "versions": lambda n: system.get("/models", room=room(n), event_type="load"),
    }
    print(requests["three weeks of one series"](0)["points_in_range"], "readings in a chart")
    for name, request in requests.items():
        times = []
        for number in range(0, series, series // 21):
            began = time.perf_counter()
            request(number)
            times.append(1000 * (time.perf_counter() - began))
        print(f"{name}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


def main(series: int = 100_000, steps: int = 2016) -> None:
    with tempfile.TemporaryDirectory() as folder, NatsServer(Path(folder, "nats")) as server:
        asyncio.run(write_history(server.url, series, steps))
        with System(Path(folder), "--no-refit", nats_url=server.url) as system:
            for ts in (START, START + SPAN_SECONDS):
                rows = [
                    {"room": room(n).partition("/")[2], "event_type": "load", "value": 50, "ts": ts}
                    for n in range(series)
                ]
                system.publish(
                    (f"readings.site{site}", rows[first + site : first + 10_000 : 10])
                    for first in range(0, series, 10_000)
                    for site in range(10)
                )
            system.wait_for_readings(2 * series)
            wait_for(lambda: system.get("/series")["total"] == series)
            time_requests(system, series)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
