"""Focus' checkpoints and the latency of its API, with 10,000 incidents in a large fleet.

python -m benchmarks.speed.focus
"""

import gc
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.speed.gaps import name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import iso
from collective_services.focus.core import Focus
from collective_services.tools.local.serving import ALLOCATIONS_PER_COLLECTION
from tests.harness.focus.entries import gap, news, progress
from tests.harness.focus.live import LiveFocus
from tests.harness.system import NatsServer

SERIES, INCIDENTS, REQUESTS = 100_000, 10_000, 10
NOW = time.time()


def apart(first: int) -> list[tuple[str, float]]:
    """Series and times that are too far apart to be grouped."""
    return [(name(10 * n), NOW - 100 * (first + INCIDENTS - n)) for n in range(INCIDENTS)]


def workloads() -> dict[str, list[dict]]:
    passing = [(gap(s, at), news("recovered", s, at + 10)) for s, at in apart(INCIDENTS)]
    return {
        "10,000 closed incidents": [e for pair in passing for e in pair],
        "and 10,000 open ones": [gap(s, at, arrival=NOW) for s, at in apart(0)],
        "and one of 100,000 series": [
            gap(name(n, "depot"), NOW, kind="silent") for n in range(SERIES)
        ],
    }


def cpu_seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def checkpoint(focus: Focus) -> str:
    """It is saved in a thread. The pause is the most CPU time for which that shut this one out."""
    with ThreadPoolExecutor(1) as pool:
        times, saving = [time.process_time()], pool.submit(focus.save)
        while not saving.done():
            time.sleep(0.001)
            times.append(time.process_time())
    pause = max((after - before for before, after in pairwise(times)), default=0)
    return f"{(times[-1] - times[0]) * 1e3:.0f} ms, with a longest pause of {pause * 1e3:.0f} ms"


def measure_checkpoints() -> None:
    focus = Focus(Settings())
    for label, entries in workloads().items():
        focus.step(entries)
        print(f"{label}: a checkpoint takes {checkpoint(focus)}")
        focus.step([gap("other/series", NOW)])
        print(f"  after one more gap, {checkpoint(focus)}")
    state = focus.save()
    print(f"state: {sum(map(len, state.values())) / 1e6:.0f} MB")
    print(f"load: {cpu_seconds(lambda: Focus(Settings(), state)):.1f} s")


def measure_api(folder: Path) -> None:
    with NatsServer(folder / "nats") as server, LiveFocus(server, folder) as focus:
        for entries in workloads().values():
            for start in range(0, len(entries), 1250):
                focus.feed(*entries[start : start + 1250], progress(NOW + start / 1e6, SERIES))
        focus.feed(gap("other/series", NOW + 10))  # The widest incident now has a past.
        process = psutil.Process(focus.process.pid)
        widest = focus.get("/queue", room="depot")["incidents"][0]["incident_id"]
        for path in (
            "/status",
            "/queue",
            "/queue?room=depot/line99/machine9999",
            "/queue?limit=1000",
            "/incidents",
            "/incidents?room=plant/line7&state=closed&offset=50",
            f"/incidents/{widest}?offset=99000",
            "/gaps",
            "/gaps?room=depot/line99",
            "/rooms",
            "/rooms?room=plant",
            "/history/groups",
            "/history/groups?room=plant/line7",
            "/history/series?room=plant/line7/machine700&event_type=sensor0",
            "/history/series?room=depot/line7/machine700&event_type=sensor0",
            f"/history/groups?at={iso(NOW - 50 * INCIDENTS)}",
            f"/history/groups?at={iso(NOW + 1)}",
        ):
            before = sum(process.cpu_times()[:2])
            took = [focus.http.get(path).raise_for_status().elapsed for _ in range(REQUESTS)]
            cpu_ms = (sum(process.cpu_times()[:2]) - before) / REQUESTS * 1e3
            wall_ms = statistics.median(took).total_seconds() * 1e3
            print(f"{path}: {wall_ms:.0f} ms, and {cpu_ms:.0f} ms of the service's CPU")


if __name__ == "__main__":
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    measure_checkpoints()
    with tempfile.TemporaryDirectory() as folder:
        measure_api(Path(folder))
