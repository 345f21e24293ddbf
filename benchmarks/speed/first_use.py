"""What a newcomer waits for and stores: the install, the first `up`, and the first `replay`.

python -m benchmarks.speed.first_use [install] [up] [replay]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.cpu import proportional_mib
from tests.harness.programs import ROOT
from tests.harness.system import System, collective


def install(folder):
    """What `pip install .` adds to an empty environment, on disk."""

    def disk_mib(*paths):
        lines = subprocess.check_output(["du", "-sk", *paths], text=True).splitlines()
        return {Path(path).name: int(kib) // 1024 for kib, path in map(str.split, lines)}

    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    empty = disk_mib(folder)[folder.name]
    pip = [folder / "bin/pip", "install", "--quiet", "--constraint", ROOT / "requirements.lock"]
    subprocess.run([*pip, ROOT], check=True)
    parts = disk_mib(*folder.glob("lib/*/site-packages/*"))
    largest = {name: parts[name] for name in sorted(parts, key=parts.get, reverse=True)[:10]}
    print(f"install: {disk_mib(folder)[folder.name] - empty} MiB added to {empty}; {largest}")


def up(folder):
    variables = {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    for start in ("first", "second"):
        began, spent = time.perf_counter(), children_cpu_seconds()
        with System(folder / start, variables=variables) as system:
            ready = time.perf_counter() - began
            system.publish([("readings.pump.heat", 1)])
            system.wait_for_readings(1)
            judged, memory = time.perf_counter() - began, proportional_mib(system)
        print(
            f"{start} up: ready in {ready:.1f} s, a reading judged at {judged:.1f} s, "
            f"{children_cpu_seconds() - spent:.1f} s of CPU, {sum(memory.values()):.0f} MiB"
        )


def replay(folder):
    rows = (f"{1_700_000_000 + 60 * minute},{minute % 7}\n" for minute in range(10_000))
    (folder / "pump.csv").write_text("ts,heat\n" + "".join(rows))
    variables = os.environ | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    for start in ("first", "second"):
        began, spent = time.perf_counter(), children_cpu_seconds()
        collective("replay", folder / "pump.csv", variables=variables).check_returncode()
        seconds, cpu = time.perf_counter() - began, children_cpu_seconds() - spent
        print(f"{start} replay: {seconds:.1f} s, {cpu:.1f} s of CPU")


def children_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


if __name__ == "__main__":
    scenarios = {each.__name__: each for each in (install, up, replay)}
    for name in sys.argv[1:] or scenarios:
        with tempfile.TemporaryDirectory() as scratch:
            scenarios[name](Path(scratch))
