"""What coalitions catch on simulated plants, how good the search is, and what it all costs.

python -m benchmarks.quality.coalitions [plants] [machines] [search] [cost] [live]
"""

import argparse
import random
import re
import tempfile
import time
from collections import Counter
from functools import cache
from pathlib import Path

import httpx
import numpy as np

from benchmarks.speed.cpu import cpu_seconds
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.learner.coalitions.exact import best_division
from collective_services.learner.coalitions.finder import CoalitionFinder
from collective_services.tools.replay.loop import Loop
from tests.harness import load
from tests.harness.coalition_search import brute_force
from tests.harness.simulations import machines, plants
from tests.harness.system import System

SEEDS = range(1000, 1030)  # The constants were chosen on seeds below 100.


def on_plants():
    for enabled in (True, False):
        total = Counter()
        for seed in SEEDS:
            total.update(vars(plants.judge(plants.plant(seed), seed, enabled=enabled)))
        print(f"{len(SEEDS)} plants, coalitions {'on' if enabled else 'off'}: {dict(total)}")
    formed = sum(plants.judge(plants.strangers(seed), seed).formed for seed in SEEDS)
    print(f"{len(SEEDS)} rooms of 12 independent series: {formed} coalitions")


def on_machines():
    """The constants were chosen on ovens, heaters, fans and pumps."""
    for machine in (*machines.LAGGED, *machines.CURVED):
        total = Counter()
        for seed in SEEDS:
            total.update(vars(plants.judge(machines.plant(seed, machine), seed)))
        print(f"{len(SEEDS)} plants, {machine.__name__}: {dict(total)}")
    false = sum(plants.judge(machines.strangers(seed), seed).false for seed in SEEDS)
    print(f"{len(SEEDS)} rooms of 16 unrelated series: {false} relation gaps")


def search():
    matches = 0
    for seed in range(200):
        chance, series = random.Random(seed), range(1 + seed % 8)
        value = cache(lambda block, chance=chance: chance.gauss(len(block), len(block) ** 0.5))
        found = sum(map(value, best_division(series, value, 8)))
        matches += abs(found - brute_force(series, value)) < 1e-9
    print(f"exact search: {matches} of 200 equal brute force")
    for label, sizes in (("100 machines of 5", [5] * 100), ("one machine", [500])):
        large_room(label, sizes)


def large_room(label, sizes):
    rng = np.random.default_rng(0)
    room = plants.Plant(np.vstack([plants.machine(rng, 1024, size) for size in sizes]) + 10, [])
    frame, loop = room.frame(), Loop(Settings(coalitions={"enabled": False}))
    for _ in loop.feed(frame):
        pass
    job, reply, steps, work = _finder(loop.learner).review(frame.name(0)), None, [], 0.0
    while True:
        started = time.process_time()
        try:
            request = job.send(reply)
        except StopIteration as finished:
            relations = finished.value["relations"]
            break
        finally:
            steps.append(time.process_time() - started)
        work += getattr(request, "work", 0)
        reply = None if hasattr(request, "work") else loop.learner.run(_asking(request))
    homes = np.repeat(range(len(sizes)), sizes)
    grouped = [[int(member["event_type"][1:]) for member in each["members"]] for each in relations]
    print(
        f"room of 500, {label}: {sum(map(len, grouped))} series in {len(grouped)} coalitions,"
        f" {sum(len(set(homes[each])) > 1 for each in grouped)} of them mixed;"
        f" work {work:,.0f}, CPU {sum(steps):.2f} s, longest step {max(steps) * 1e3:.0f} ms"
    )


def _finder(learner):
    """For reviews by hand, where the learner's own are off."""
    return CoalitionFinder(Settings(), learner.core.table, learner.core.history)


def _asking(request):
    return (yield request)


def cost(rooms=400, size=5, steps=700, timed_steps=200):
    """The extra work when every series is in a coalition."""
    rng = np.random.default_rng(0)
    values = np.vstack([plants.machine(rng, steps, size) for _ in range(rooms)]) + 10
    names = [series_name(f"plant/{index // size}", f"s{index}") for index in range(len(values))]
    ts = (plants.START + plants.CADENCE_SECONDS * np.arange(steps)).repeat(len(names))
    frame = Frame.of(names, np.tile(np.arange(len(names)), steps), ts, values.T.ravel())
    cut = (steps - timed_steps) * len(names)
    for enabled in (False, True):
        loop = Loop(Settings(coalitions={"enabled": False}))
        for _ in loop.feed(frame.select(slice(cut))):
            pass
        learner, loop.learner, started = loop.learner, None, time.process_time()
        commands = FrameBuilder()
        for name in names[::size] if enabled else []:
            if command := learner.run(_finder(learner).review(name)):
                commands.add(name, ts[cut - 1], command, RowKind.COMMAND)
        reviews = time.process_time() - started
        for _ in loop.feed(commands.build()) if commands else ():
            pass
        started = time.process_time()
        for _ in loop.feed(frame.select(slice(cut, None))):
            pass
        each = (time.process_time() - started) / (len(frame) - cut)
        grouped = np.count_nonzero(loop.comparator.table.sparse["member"].slots)
        print(
            f"{grouped:,} of {len(names):,} grouped: {each * 1e9:.0f} ns a reading to predict,"
            f" compare and focus; reviews took {reviews / rooms * 1e3:.1f} ms a room"
        )


def wait_for_learner(system, still_seconds=5):
    """It works at `learner.cpu_share`. Returns the coalitions that it found, and the seconds."""
    [learner] = (each for each in system.get("/status")["services"] if each["name"] == "learner")

    def progress():
        metrics = httpx.get(f"{learner['url']}/metrics").text
        coalitions = system.get("/history/groups", kind="coalition", limit=1)["total"]
        return coalitions, re.findall(r"collective_refits_total\{.*", metrics)

    began, seen = time.perf_counter(), None
    while seen != (seen := progress()):
        time.sleep(still_seconds)
    return seen[0], time.perf_counter() - began - still_seconds


def live(series=2000, calm_steps=250, timed_steps=1500):
    """The five services and their server, with every series in a machine of five."""
    rng, steps, known = np.random.default_rng(0), calm_steps + timed_steps, load.names(series)
    values = np.vstack([plants.machine(rng, steps, 5) for _ in range(series // 5)]) + 10
    values[::5, -10:] += 1  # The gaps that this gives show which machines were being watched.
    messages = [
        list(load.as_batches(known, row, plants.START + 10 * step))
        for step, row in enumerate(values.T.round(3).tolist())
    ]
    calm, timed = (
        list(load.windows(message for step in part for message in step))
        for part in (messages[:calm_steps], messages[calm_steps:])
    )
    for enabled in ("false", "true"):
        config = f"[coalitions]\nenabled = {enabled}"
        with tempfile.TemporaryDirectory() as folder, System(Path(folder), config=config) as system:
            publisher = load.Publisher(system.nats_url)
            publisher.send_all(calm)
            system.wait_for_readings(series * calm_steps, 600)
            coalitions, waited = wait_for_learner(system)
            before, began = cpu_seconds(system), time.perf_counter()
            publisher.send_all(timed)
            system.wait_for_readings(series * steps, 600)
            seconds, after = time.perf_counter() - began, cpu_seconds(system)
            broken = {gap["room"] for gap in system.stored("GAPS") if gap["kind"] == "relation"}
        costs = {
            name: 1e6 * (after[name] - before[name]) / (series * timed_steps) for name in after
        }
        print(
            f"enabled = {enabled}, {coalitions} coalitions after {waited:.0f} s,"
            f" {len(broken)} relations broke:"
            f" {series * timed_steps / seconds:,.0f} readings/s;"
            f" CPU µs a reading: {sum(costs.values()):.2f}",
            {name: round(each, 2) for name, each in costs.items()},
        )


if __name__ == "__main__":
    PARTS = {
        "plants": on_plants,
        "machines": on_machines,
        "search": search,
        "cost": cost,
        "live": live,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    plants.judge(plants.plant(0))  # Loading the kernels is not part of any figure.
    for part in parser.parse_args().parts or PARTS:
        PARTS[part]()
