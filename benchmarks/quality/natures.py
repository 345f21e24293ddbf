"""What a new series gains in its first twelve hours from the nature of an older sibling.

python -m benchmarks.quality.natures [--seeds 20]

Each simulated series runs healthy, and again with a fault from its second hour to its fourth.
"""

import argparse
from collections import Counter

import numpy as np

from benchmarks.quality.paging.sets import page_times
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.loop import Loop
from tests.harness.timeline import START, name_of

FIRST_SEED = 100  # Lower ones were used to design the rules.
OLD_MINUTES, NEW_MINUTES, FAULT_MINUTES = 10_080, 720, (120, 240)


def wrapping_counter(random, is_faulty):
    turn = random.choice([256, 1000, 4096, 65536])
    rises = random.poisson(40, len(is_faulty)) * ~is_faulty
    return (random.integers(turn) + rises.cumsum()) % turn


def energy_meter(random, is_faulty):
    return 5000 + (random.normal(0.5, 0.03, len(is_faulty)) * (1 + 2 * is_faulty)).cumsum().round(2)


def rare_events(random, is_faulty):
    return 100 + (random.poisson(0.03, len(is_faulty)) + 20 * is_faulty).cumsum()


def wind_direction(random, is_faulty):
    gusts = random.normal(0, 4, len(is_faulty))
    veer = np.convolve(gusts, 0.98 ** np.arange(200))[: len(gusts)]
    noise = random.normal(0, 8, len(gusts))
    return ((random.uniform(330, 390) + veer + noise + 150 * is_faulty) % 360).round(1)


def valve(random, is_faulty):
    """Sent on change: it moves a step a minute for a while, and then rests. NaN is no reading."""
    steps = len(is_faulty)
    spells = np.column_stack([random.integers(5, 30, steps), random.integers(30, 180, steps)])
    is_moving = np.tile([True, False], steps).repeat(spells.ravel())[:steps]
    position = 50.25 + (random.choice([-0.5, 0.5], steps) * is_moving).cumsum()
    return np.where(is_moving | is_faulty, position + 30 * is_faulty, np.nan)


def fridge(random, is_faulty):
    steps, usual = len(is_faulty), [random.integers(20, 70), random.integers(10, 40)]
    spells = (usual * random.uniform(0.85, 1.15, (steps, 2))).astype(int)
    is_on = np.tile([False, True], steps).repeat(spells.ravel())[random.integers(30) :][:steps]
    power = 2 + random.normal(0, 0.1, steps) + is_on * random.normal(90, 2, steps)
    return np.where(is_faulty, 2 * power, power).round(1)


def level(random, is_faulty):
    return random.normal(50, 1, len(is_faulty)) + 20 * is_faulty


CASES = {each.__name__: (each, each) for each in (wrapping_counter, energy_meter, rare_events)}
CASES |= {each.__name__: (each, each) for each in (wind_direction, fridge, valve)}
CASES |= {f"level beside {each.__name__}": (each, level) for each in (energy_meter, fridge, valve)}


def feed(loop, path, start, values):
    is_sent = ~np.isnan(values)
    ts = start + 60.0 * np.flatnonzero(is_sent)
    frame = Frame.of([name_of(path)], np.zeros(len(ts), int), ts, values[is_sent].astype(float))
    list(loop.feed(frame))


def minutes_paged(old, new, seed, has_fault, is_lent):
    random, start = np.random.default_rng(seed), START + 60 * OLD_MINUTES
    nature = "on_change" if old is valve else "auto"  # Its steady moves hide that from a guess.
    rooms = {"plant.old": {"type": nature, "priority": "never", "silent_after_seconds": "never"}}
    loop = Loop(Settings(learner={"warm_start": is_lent}, rooms=rooms))
    feed(loop, "plant/old/x", START, old(random, np.zeros(OLD_MINUTES, bool)))
    is_faulty = np.zeros(NEW_MINUTES, bool)
    is_faulty[slice(*FAULT_MINUTES)] = has_fault
    feed(loop, "plant/new/x", start, new(random, is_faulty))
    return [(time - start) / 60 for time in page_times(loop.focus)]


def measure(seeds):
    for name, case in CASES.items():
        for is_lent in (False, True):
            counts = Counter()
            for seed in range(FIRST_SEED, FIRST_SEED + seeds):
                counts["false"] += len(minutes_paged(*case, seed, False, is_lent))
                paged = minutes_paged(*case, seed, True, is_lent)
                counts["caught"] += any(FAULT_MINUTES[0] <= at < FAULT_MINUTES[1] for at in paged)
            arm = "borrowing" if is_lent else "alone"
            print(f"{name}, {arm}: {counts['false']} false pages, {counts['caught']} caught")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    measure(parser.parse_args().seeds)
