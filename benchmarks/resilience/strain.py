"""The live system under strain: many series, a flood, overload, a takeover, a long run, or none.

python -m benchmarks.resilience.strain SCENARIO
"""

import argparse
import itertools
import signal
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.speed.cpu import proportional_mib
from collective_ai.runtime.nats.layout import SERVICES
from tests.harness import load
from tests.harness.deployment import Deployment
from tests.harness.system import System, wait_for

MIB = 2**20


def services(system):
    return {each["name"]: psutil.Process(each["pid"]) for each in system.get("/status")["services"]}


def memory_mib(processes):
    return {name: each.memory_info().rss // MIB for name, each in processes.items()}


def disk_mib(folder):
    """By stream, with a log's partitions together."""
    used = {}
    for stream in folder.glob("**/streams/*"):
        try:
            size = sum(file.stat().st_size for file in stream.glob("msgs/*"))
        except FileNotFoundError:
            return disk_mib(folder)
        name = stream.name.rstrip("_0123456789")
        used[name] = used.get(name, 0) + size / MIB
    return {name: round(size) for name, size in sorted(used.items())}


def million(folder):
    """Throughput and added memory with a million series."""
    series, rounds = 1_000_000, 20
    prepared = list(load.windows(load.batches(series, rounds)))
    with System(folder) as system:
        processes = services(system)
        before = memory_mib(processes)
        processes["sensor"].suspend()
        load.Publisher(system.nats_url).send_all(prepared)
        began = time.perf_counter()
        processes["sensor"].resume()
        system.wait_for_readings(series * rounds, 600)
        print(f"{series * rounds / (time.perf_counter() - began):,.0f} readings a second")
        samples = [memory_mib(processes) for _ in range(40) if not time.sleep(1)]
    for label, pick in (("median", lambda all: sorted(all)[len(all) // 2]), ("peak", max)):
        # A service that shrank, as the kernel took back unused code, is no credit to the others.
        added = {name: max(0, pick([s[name] for s in samples]) - before[name]) for name in before}
        print(
            f"{label}: {sum(added.values()) * 1024 / series:.2f} KiB a series; MiB added: {added}"
        )


def flood(folder):
    """A million series seen once each, against room for 100,000, beside 100 steady ones."""
    with System(folder, config="[limits]\nseries_per_partition = 25000") as system:
        publisher, processes = load.Publisher(system.nats_url), services(system)
        steady, rounds = load.names(100), load.rounds(100, 400, spikes=0)
        for step, (ts, values) in enumerate(rounds):
            values[0] += 100 * (step == 399)
            publisher.send_all(load.windows(load.as_batches(steady, values, ts)))
            if step >= 300:
                names = [("flood", f"request/{step}-{n}", "bytes") for n in range(10_000)]
                publisher.send_all(load.windows(load.as_batches(names, [1] * 10_000, ts)))
                time.sleep(0.8)
            if step % 20 == 19 and step >= 299:
                print(f"{max(0, step - 299) * 10_000:>9,} one-off series:", memory_mib(processes))
        wait_for(lambda: system.stored("GAPS", load.subject("gaps", steady[0])))
        print("the steady series' spike was found; warnings:", system.get("/status")["warnings"])


def overload(folder):
    """For a minute, offers far more than the services can take: they get a tenth of the time."""
    prepared = list(load.windows(load.batches(10_000, 100), window_bytes=1))
    config = '[storage]\ninput_bytes = "256MiB"\nlog_bytes = "256MiB"'
    with System(folder, config=config) as system:
        publisher, processes = load.Publisher(system.nats_url), services(system)
        answers, began, reported = {"accepted": 0}, time.monotonic(), 0
        slowed, is_held = processes["comparator"], False
        for window in itertools.cycle(prepared):
            elapsed = time.monotonic() - began
            if is_held != (elapsed < 60 and elapsed % 0.5 > 0.025):
                is_held = not is_held
                slowed.send_signal(signal.SIGSTOP if is_held else signal.SIGCONT)
            if elapsed >= 60:
                break
            answer = publisher.send(window).get("error", {}).get("description", "accepted")
            answers[answer] = answers.get(answer, 0) + 1
            if elapsed // 10 > reported:
                reported += 1
                print(f"{elapsed:3.0f} s", memory_mib(processes), answers)
        status = system.get("/status")
        print(f"offered {sum(answers.values()) * 1000:,}, judged {status['readings']:,}")
        print("warnings:", status["warnings"])
        system.wait_for_readings(1000 * answers["accepted"], 600)
        assert system.get("/status")["readings"] == 1000 * answers["accepted"]
        print(f"all accepted readings judged {time.monotonic() - began - 60:.0f} s later")
        wait_for(lambda: "error" not in publisher.send(prepared[0]))


def takeover(folder):
    """Seconds from killing a replica that holds 100,000 series until new readings are judged."""
    series, rounds = 200_000, 40
    messages, sent = load.batches(series, rounds + len(SERVICES)), 0
    with Deployment(folder) as deployment:
        publisher = load.Publisher(deployment.start(SERVICES * 2).nats_url)
        wait_for(lambda: len(deployment.status()["services"]) == 2 * len(SERVICES))
        for name, count in [(None, rounds), *((name, 1) for name in SERVICES)]:
            prepared = list(load.windows(itertools.islice(messages, count * series // 1000)))
            if name:
                holders = [each for each in deployment.status()["services"] if each["name"] == name]
                pid = max(holders, key=lambda each: len(each["shards"]))["pid"]
                victim = next(each for each in deployment.replicas if each.process.pid == pid)
                deployment.remove(victim, signal.SIGKILL)
            began, sent = time.monotonic(), sent + count * series
            publisher.send_all(prepared)
            deployment.wait_for_readings(sent)
            if name:
                wait_for(lambda: _all_working(deployment.status()))
                print(f"{name}: {time.monotonic() - began:.1f} s")
            else:
                time.sleep(40)  # a checkpoint


def _all_working(status):
    return status["ready"] and all(
        map(psutil.pid_exists, (each["pid"] for each in status["services"]))
    )


def soak(folder, minutes=30):
    """5,000 series, batched and one a message in turn each second, with small budgets."""
    config = '[storage]\npublic_bytes = "4MiB"\n[learner]\nhistory_bytes = 16777216'
    series, seconds = 5000, 60 * minutes
    with System(folder, config=config) as system:
        publisher, processes = load.Publisher(system.nats_url), services(system)
        names, began = load.names(series), time.monotonic()
        for second, (ts, values) in enumerate(load.rounds(series, seconds), 1):
            encode = load.as_batches if second % 2 else load.as_singles
            publisher.send_all(load.windows(encode(names, values, ts)))
            time.sleep(max(0, began + second - time.monotonic()))
            if second % 120 == 0:
                disk = disk_mib(folder)
                print(
                    second // 60, "min", memory_mib(processes), sum(disk.values()), disk, flush=True
                )
        system.wait_for_readings(series * seconds)
        print("readings:", system.get("/status")["readings"], system.get("/status")["warnings"])


def idle(folder):
    """Seconds until `up` is ready, and its share of a core and its memory with nothing to do."""
    began = time.perf_counter()
    with System(folder) as system:
        print(f"ready in {time.perf_counter() - began:.1f} s")
        time.sleep(3)
        parent = psutil.Process(system.process.pid)
        everything = [parent, *parent.children()]
        before = [sum(each.cpu_times()[:2]) for each in everything]
        time.sleep(40)
        used = [
            sum(each.cpu_times()[:2]) - was for each, was in zip(everything, before, strict=True)
        ]
        memory = proportional_mib(system)
        print(f"idle: {sum(used) / 40:.1%} of a core, {sum(memory.values()):.0f} MiB;", memory)


if __name__ == "__main__":
    scenarios = {each.__name__: each for each in (million, flood, overload, takeover, soak, idle)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=scenarios)
    with tempfile.TemporaryDirectory() as scratch:
        scenarios[parser.parse_args().scenario](Path(scratch))
