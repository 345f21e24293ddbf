"""Exports a week of many series from a real system, and checks every value.

python -m benchmarks.speed.export [--series 10000] [--cadence-seconds 300]
"""

import argparse
import tempfile
import time
from pathlib import Path

import duckdb
import numpy as np
import orjson
import psutil

from tests.harness.system import System

WEEK_SECONDS, SERIES_PER_ROOM, STEPS_PER_MESSAGE = 7 * 86_400, 100, 48


def publish(system, times, values):
    for first in range(0, len(times), STEPS_PER_MESSAGE):
        steps = slice(first, first + STEPS_PER_MESSAGE)
        messages = []
        for room, columns in enumerate(
            np.split(values[steps], values.shape[1] // SERIES_PER_ROOM, 1)
        ):
            rows = [
                {"event_type": f"s{room * SERIES_PER_ROOM + n}", "ts": ts, "value": value}
                for ts, row in zip(times[steps].tolist(), columns.tolist(), strict=True)
                for n, value in enumerate(row)
            ]
            messages.append((f"readings.plant.area{room // 10}.unit{room}", orjson.dumps(rows)))
        system.publish(messages)
    system.wait_for_readings(values.size, 1800)


def download(system, path, **query):
    """Seconds, the CPU seconds of focus and the learner, and the most MiB that each held."""
    pids = {each["name"]: each["pid"] for each in system.get("/status")["services"]}
    processes = [psutil.Process(pids[name]) for name in ("focus", "learner")]
    cpu, start, peaks = sum(sum(e.cpu_times()[:2]) for e in processes), time.monotonic(), [0, 0]
    with (
        system.http.stream("GET", "/export", params=query, timeout=600) as reply,
        path.open("wb") as file,
    ):
        for piece in reply.raise_for_status().iter_bytes(2**18):
            file.write(piece)
            peaks = np.maximum(peaks, [each.memory_info().rss >> 20 for each in processes])
    return time.monotonic() - start, sum(sum(e.cpu_times()[:2]) for e in processes) - cpu, peaks


def require_equal(path, times, values):
    query = f"SELECT epoch(ts) AS ts, event_type[2:]::INTEGER AS series, value FROM '{path}'"
    found, exported = duckdb.sql(query).fetchnumpy(), np.full_like(values, np.nan)
    steps = times.searchsorted(found["ts"])
    exported[steps, found["series"]] = found["value"]
    assert len(steps) == values.size and (times[steps] == found["ts"]).all()
    assert (exported == values).all()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=10_000)
    parser.add_argument("--cadence-seconds", type=int, default=300)
    options = parser.parse_args()
    times = time.time() // 1 + np.arange(-WEEK_SECONDS, 0, options.cadence_seconds)
    values = np.random.default_rng(0).normal(50, 1, (len(times), options.series))
    values[:, 1::2] = values[:, 1::2].round(2)
    values[:, ::10] = values[:, ::10].round().cumsum(axis=0)  # counters
    with tempfile.TemporaryDirectory() as name, System(Path(name), "--no-refit") as system:
        publish(system, times, values)
        for room, file_format in (
            ("plant/area0/unit0", "csv"),
            ("plant/area0/unit0", "csv"),
            ("plant/area0", "csv"),
            ("plant/area0", "xlsx"),
            ("plant", "csv"),
            ("plant", "parquet"),
        ):
            path = Path(name, f"export.{file_format}")
            seconds, cpu, peaks = download(system, path, room=room, format=file_format)
            print(
                f"{room} as {file_format}: {path.stat().st_size / 1e6:,.0f} MB in {seconds:.2f} s, "
                f"{cpu:.2f} s of CPU; focus held {peaks[0]} MiB and the learner {peaks[1]}",
                flush=True,
            )
            if room == "plant":
                require_equal(path, times, values)


if __name__ == "__main__":
    main()
