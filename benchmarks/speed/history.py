"""What the history costs focus, and how long questions take once it is long.

    python -m benchmarks.speed.history [--incidents 50000]

Each incident has one series and recovers, which is the most records that a gap can cause.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from collective_ai.runtime.nats.results_log import results_entry
from collective_ai.runtime.times import iso
from tests.harness.focus.entries import START, FocusDriver, gap, news, progress
from tests.harness.focus.live import LiveFocus
from tests.harness.system import NatsServer, publish, wait_for

SITES, INCIDENTS_PER_TICK, REQUESTS = 5_000, 100, 5


def batches(incidents):
    for first in range(0, incidents, INCIDENTS_PER_TICK):
        entries = []
        for number in range(first, first + INCIDENTS_PER_TICK):
            series, at = f"site{number % SITES}/pump/flow", START + 10 * number
            entries += [gap(series, at), news("recovered", series, at + 5)]
        yield [*entries, progress(at + 5, readings=number + 1)]


def cost_per_gap(incidents, with_history):
    focus, log = FocusDriver().focus, list(batches(incidents))
    if not with_history:
        focus.announcer.watchers.clear()
    began = time.process_time()
    for entries in log:
        focus.step(entries)
    return (time.process_time() - began) / incidents * 1e6


def time_questions(focus, incidents):
    questions = {
        "groups": {"at": iso(START + 5 * incidents + 2)},
        "difference": {"since": iso(START + 2), "until": iso(START + 5 * incidents + 2)},
        "series": {"room": "site7/pump", "event_type": "flow"},
        "verify": {},
    }
    for name, query in questions.items():
        replies = [focus.http.get(f"/history/{name}", params=query) for _ in range(REQUESTS)]
        answer = replies[0].raise_for_status().json()
        took = statistics.median(each.elapsed for each in replies).total_seconds()
        sizes = {key: len(each) if isinstance(each, list) else each for key, each in answer.items()}
        print(f"{name}: {took * 1000:.0f} ms, {sizes}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--incidents", type=int, default=50_000)
    incidents = parser.parse_args().incidents
    without, added = (cost_per_gap(5_000, flag) for flag in (False, True))
    print(f"a gap and its recovery: {added:.0f} µs of CPU, against {without:.0f} with no history")
    with (
        tempfile.TemporaryDirectory() as folder,
        NatsServer(Path(folder)) as server,
        LiveFocus(server, Path(folder)) as focus,
    ):
        wait_for(lambda: focus.get("/history/groups"))
        publish(
            server.url, (("collective.results.test", results_entry(e)) for e in batches(incidents))
        )
        wait_for(lambda: focus.get("/status")["readings"] >= incidents, 3600)
        time_questions(focus, incidents)


if __name__ == "__main__":
    main()
