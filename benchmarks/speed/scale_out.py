"""Do twice the replicas judge twice as much? Each is held to the same small share of a core.

    python -m benchmarks.speed.scale_out [--share 0.05] [--replicas 1 2]

The sensor, predictor, comparator and learner get that many replicas each, on a backlog of JSON
batches. Focus and nats-server, of which there is one, run freely. The shares are small so that the
machine is never the limit.
"""

import argparse
import itertools
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from tests.harness import load
from tests.harness.deployment import Deployment
from tests.harness.system import wait_for

SCALED = ("sensor", "predictor", "comparator", "learner")
SERIES, PARTITIONS = 8000, 4
WARM_UP_ROUNDS, ROUNDS_PER_REPLICA = 100, 250
# The clock starts once this much of the backlog is judged, when every service is at work.
UNTIMED_SHARE = 0.2
CONTROL_SECONDS, POLL_SECONDS = 0.02, 0.1


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


@contextmanager
def held_to(share, processes):
    """Stops each process whenever it has used more than its share. It can save up very little."""
    done = threading.Event()

    def control():
        allowed, then = {each: cpu_seconds(each) for each in processes}, time.monotonic()
        while not done.wait(CONTROL_SECONDS):
            earned, then = share * (time.monotonic() - then), time.monotonic()
            for each in processes:
                used = cpu_seconds(each)
                allowed[each] = min(allowed[each] + earned, used + CONTROL_SECONDS)
                (each.suspend if used > allowed[each] else each.resume)()

    (thread := threading.Thread(target=control)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        for each in processes:
            each.resume()


def scale_to(deployment, count):
    def is_balanced():
        status = deployment.status()
        working = [each["name"] for each in status["services"] if each["shards"]]
        return status["ready"] and all(working.count(name) == count for name in SCALED)

    for name in SCALED:
        for _ in range(count - len(deployment.named(name))):
            deployment.add(name)
    wait_for(is_balanced)


def judged_by(deployment, count):
    """The time at which at least `count` readings are judged, and how many are."""
    deadline = time.monotonic() + 120
    while (judged := deployment.status()["readings"]) < count:
        assert time.monotonic() < deadline, f"only {judged} of {count} readings were judged"
        time.sleep(POLL_SECONDS)
    return time.monotonic(), judged


def measure(deployment, windows, readings, share):
    """Readings a second, and the most of a core that any replica used."""
    replicas = [psutil.Process(r.process.pid) for r in deployment.replicas if r.name in SCALED]
    publisher, before = load.Publisher(deployment.nats_url), deployment.status()["readings"]
    with held_to(share, replicas):
        publisher.send_all(windows)
        began, first = judged_by(deployment, before + UNTIMED_SHARE * readings)
        cpu_before = list(map(cpu_seconds, replicas))
        ended, last = judged_by(deployment, before + readings)
        used = max(cpu_seconds(each) - at for each, at in zip(replicas, cpu_before, strict=True))
    assert last == before + readings
    return (last - first) / (ended - began), used / (ended - began)


def main(counts, share, folder):
    batches = load.batches(SERIES, WARM_UP_ROUNDS + ROUNDS_PER_REPLICA * sum(counts))

    def next_windows(rounds):
        return list(load.windows(itertools.islice(batches, rounds * SERIES // 1000)))

    with Deployment(folder, partitions=PARTITIONS, sensor__lanes=max(counts)) as deployment:
        load.Publisher(deployment.start().nats_url).send_all(next_windows(WARM_UP_ROUNDS))
        deployment.wait_for_readings(WARM_UP_ROUNDS * SERIES)
        rates = []
        for count in counts:
            scale_to(deployment, count)
            rounds = ROUNDS_PER_REPLICA * count
            rate, used = measure(deployment, next_windows(rounds), rounds * SERIES, share)
            rates.append(rate)
            print(
                f"{count} of each: {rate:>9,.0f} readings/s, {rate / rates[0]:.2f} × the first; "
                f"the busiest replica used {used:.3f} of a core",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=0.05, help="of a core, for each replica")
    parser.add_argument("--replicas", type=int, nargs="+", default=[1, 2], choices=[1, 2, 4])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(sorted(options.replicas), options.share, Path(scratch))
