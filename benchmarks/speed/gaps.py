"""Gaps a second through focus: in its core alone, and as a process that publishes them to NATS.

python -m benchmarks.speed.gaps [--gaps 20000] [--core-only] [SHAPE ...]
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import orjson
import psutil

from collective_ai.runtime.nats.results_log import results_entry
from collective_ai.runtime.settings import Settings
from collective_services.focus.core import Focus
from collective_services.focus.io.worker import EVENTS_PER_STEP
from collective_services.tools.local.serving import ALLOCATIONS_PER_COLLECTION
from tests.harness.focus.entries import gap, progress, silence
from tests.harness.focus.live import LiveFocus
from tests.harness.system import NatsServer, publish, wait_for

NOW = time.time()
GAPS_PER_SECOND = 10_000  # of arrival time
LIMIT = {"kind": "limit", "delta": 1.0, "requested": True}


def name(number: int, site: str = "plant") -> str:
    return f"{site}/line{number // 1000}/machine{number // 10}/sensor{number % 10}"


# Each gives a gap from its number and its arrival.
SHAPES: dict[str, Callable[[int, float], dict]] = {
    "one_room": lambda n, at: gap(name(n), at, 0.9, actual=95.0),  # one incident
    "silenced": lambda n, at: gap(name(n, "depot"), at, **LIMIT),  # one, silenced by a matcher
    "hosts": lambda n, at: gap(f"host{n // 10}/metric{n % 10}", at, kind="silent"),  # ten in each
    "limits": lambda n, at: gap(f"host{n}/cpu", at, **LIMIT),  # each pages, and all are one storm
    "unrelated": lambda n, at: gap(name(10 * n), NOW - 1e8 + 100 * n, arrival=at),  # each alone
}


def log_of(shape: str, count: int) -> list[list[dict]]:
    """In steps. The last tick ends any hold of an alert, and says that one reading was judged."""
    muting = silence("", NOW, 3600, match='room=~"depot/.*"')
    steps = [[progress(NOW, count), *[muting] * (shape == "silenced")]]
    for first in range(0, count, EVENTS_PER_STEP):
        numbers = range(first, min(first + EVENTS_PER_STEP, count))
        steps.append([SHAPES[shape](n, NOW + n / GAPS_PER_SECOND) for n in numbers])
        if first % (GAPS_PER_SECOND // 2) == 0:
            steps[-1].append(progress(steps[-1][-1]["arrival"], count))
    return [*steps, [progress(NOW + count / GAPS_PER_SECOND + 70, count, readings=1)]]


def in_core(shape: str, count: int) -> str:
    focus, seconds, messages = Focus(Settings()), 0.0, 0
    for encoded in [orjson.dumps(step) for step in log_of(shape, count)]:
        step, started = orjson.loads(encoded), time.process_time()
        messages += len(focus.step(step))
        seconds += time.process_time() - started
    return f"{seconds / count * 1e6:.0f} us in the core, {messages / count:.1f} messages"


def on_a_server(shape: str, count: int, folder: Path) -> str:
    log = [orjson.dumps(results_entry(step)) for step in log_of(shape, count)]
    with NatsServer(folder / "nats") as server, LiveFocus(server, folder) as focus:
        focus.feed(gap("other/series", NOW))
        processes = [psutil.Process(each.process.pid) for each in (focus, server)]
        before, started = [sum(each.cpu_times()[:2]) for each in processes], time.monotonic()
        publish(server.url, [("collective.results.test", entry) for entry in log])
        wait_for(lambda: focus.get("/status")["readings"], 600)
        seconds = time.monotonic() - started
        own, nats = (sum(p.cpu_times()[:2]) - b for p, b in zip(processes, before, strict=True))
    costs = f"{own / count * 1e6:.0f} us in focus, {nats / count * 1e6:.0f} us in nats-server"
    return f"{costs}, {count / seconds:,.0f} a second"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=", ".join(SHAPES))
    parser.add_argument("--gaps", type=int, default=20_000)
    parser.add_argument("--core-only", action="store_true")
    options = parser.parse_args()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    for shape in options.shapes:
        print(f"{shape}: {in_core(shape, options.gaps)}", flush=True)
        if not options.core_only:
            with tempfile.TemporaryDirectory() as folder:
                print(f"  {on_a_server(shape, options.gaps, Path(folder))}", flush=True)
