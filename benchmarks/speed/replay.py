"""How fast `collective replay` gets through a large CSV, start-up included.

python -m benchmarks.speed.replay [ROWS] [more options for replay]
"""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb

from tests.harness.system import COLLECTIVE

_VALUE = "round(50 + 10 * sin({seconds} * 2 * pi() / 86400) + random() + random() + random(), 4)"
SHAPES = {
    "one series": ("i", ""),
    "long, 1,000 series": (
        "i // 1000 * 60",
        "'pump' || i % 1000 // 10 AS room, 'sensor' || i % 10 AS event_type,",
    ),
}


def write(path: Path, rows: int, seconds: str, naming: str) -> None:
    duckdb.execute(f"""
        COPY (SELECT TIMESTAMP '2025-01-01' + to_seconds({seconds}) AS timestamp, {naming}
                  {_VALUE.format(seconds=seconds)} AS value
              FROM range({rows}) AS numbers(i)) TO '{path}'""")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main(rows: str = "10000000", *options: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings.csv")
        command = [*COLLECTIVE, "replay", str(path), *options]
        for shape, parts in SHAPES.items():
            for count in (100_000, int(rows)):  # The first run compiles.
                write(path, count, *parts)
                cpu, wall = cpu_seconds(), time.perf_counter()
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                cpu, wall = cpu_seconds() - cpu, time.perf_counter() - wall
            print(f"{shape}: {wall:.1f} s, {count / wall:,.0f} readings/s; {cpu:.1f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
