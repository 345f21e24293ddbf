"""Simulated rooms whose series move together, and faults that break only their relation."""

from dataclasses import dataclass

import numpy as np

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.loop import Loop

ROOM, START, CADENCE_SECONDS = "plant/unit", 1_767_571_200.0, 60.0
FAULTS = ("offset", "ramp", "gain", "adrift")
FAULT_READINGS, CAUGHT_WITHIN = 100, 20


@dataclass
class Fault:
    kind: str
    series: int
    group: range  # the series that it moved with, and itself
    start: int


@dataclass
class Plant:
    values: np.ndarray  # a row for each series
    faults: list[Fault]

    def frame(self, rng=None):
        """Given `rng`, the readings of one moment come in any order, up to five seconds late."""
        count, steps = self.values.shape
        ts = (START + CADENCE_SECONDS * np.arange(steps)).repeat(count)
        ts += rng.uniform(0, 5, len(ts)) if rng else 0
        order = ts.argsort(kind="stable")
        names = [series_name(ROOM, f"s{index}") for index in range(count)]
        series = np.tile(np.arange(count), steps)
        return Frame.of(names, series[order], ts[order], self.values.T.ravel()[order])


def wandering(rng, steps, memory):
    """An autoregression with a standard deviation of 1."""
    weights = (1 - 1 / memory) ** np.arange(int(6 * memory))
    noise = rng.normal(size=steps + len(weights) - 1)
    return np.convolve(noise, weights / np.linalg.norm(weights), "valid")


def load(rng, steps):
    """What drives a machine: demand that wanders, a daily cycle, or changes of set point."""
    kind = rng.integers(3)
    if kind == 0:
        return wandering(rng, steps, rng.uniform(5, 60))
    if kind == 1:
        day = np.sin(2 * np.pi * (np.arange(steps) / 1440 + rng.random()))
        return day + 0.7 * wandering(rng, steps, rng.uniform(5, 60))
    set_points = rng.uniform(-1.7, 1.7, steps)[np.cumsum(rng.random(steps) < 1 / 40)]
    lagging = np.convolve(np.pad(set_points, (5, 0), "edge"), np.ones(6) / 6, "valid")
    return lagging + 0.15 * wandering(rng, steps, 5)


def machine(rng, steps, size):
    """Series that follow one load, slightly curved; or, one time in four, parts and their sum."""
    if size > 2 and rng.random() < 0.25:
        shared = load(rng, steps)
        parts = np.array([0.7 * shared + 0.7 * load(rng, steps) for _ in range(size - 1)])
        true = np.vstack([parts, parts.mean(axis=0)])
    else:
        driver = load(rng, steps)
        true = driver + rng.uniform(-0.02, 0.02, (size, 1)) * driver**2
    true *= rng.choice([-1, 1, 1], (size, 1))
    return true + rng.uniform(0.02, 0.08, (size, 1)) * rng.normal(size=true.shape)


def break_relation(rng, row, kind, start, strength):
    """Change one series from `start` on, towards its middle, and never beyond its earlier range."""
    before, span = row[:start], slice(start, start + FAULT_READINGS)
    middle, spread, true = before.mean(), before.std(), row[span]
    shift = (
        -np.sign(true[:CAUGHT_WITHIN].mean() - middle) * rng.uniform(0.8, 1.4) * spread * strength
    )
    onset = np.minimum(np.arange(1, FAULT_READINGS + 1) / 10, 1)
    other = wandering(rng, FAULT_READINGS, 20) * spread * strength
    changed = {
        "offset": true + shift,
        "ramp": true + shift * onset,
        "gain": true - 0.4 * strength * (true - middle) + shift,
        "adrift": true[0] + shift * onset + other - other[0],
    }
    row[span] = changed[kind].clip(before.min(), before.max())


def plant(seed, sizes=None, bystanders=2, calm_readings=3000, strength=1.0):
    """Machines of these sizes, each with one fault in its turn. By default, one of 2 to 5."""
    rng = np.random.default_rng(seed)
    sizes = sizes or [int(rng.integers(2, 6))]
    steps, rows, faults = calm_readings + 2 * FAULT_READINGS * len(sizes), [], []
    for turn, size in enumerate(sizes):
        group = range(len(rows), len(rows) + size)
        rows += list(machine(rng, steps, size))
        start = calm_readings + 2 * FAULT_READINGS * turn
        fault = Fault(str(rng.choice(FAULTS)), int(rng.choice(group)), group, start)
        break_relation(rng, rows[fault.series], fault.kind, start, strength)
        faults.append(fault)
    rows += [load(rng, steps) + 0.05 * rng.normal(size=steps) for _ in range(bystanders)]
    return Plant(in_units(rng, rows), faults)


def strangers(seed, count=12, steps=3000):
    """Independent series: noise, random walks, and the loads above, daily cycles included."""
    rng = np.random.default_rng(seed)
    kinds = (
        lambda: rng.normal(size=steps),
        lambda: rng.normal(size=steps).cumsum(),
        lambda: load(rng, steps),
        lambda: load(rng, steps) + 0.3 * rng.standard_t(3, steps),
    )
    return Plant(in_units(rng, [kinds[index % len(kinds)]() for index in range(count)]), [])


def in_units(rng, rows):
    scales = 10 ** rng.uniform(-1, 3, (len(rows), 1))
    return scales * (np.array(rows) + rng.uniform(5, 20, (len(rows), 1)))


@dataclass
class Outcome:
    caught: int = 0  # faults with a gap on any of their machine's series, soon enough
    related: int = 0  # those with a `relation` gap among them
    named: int = 0  # those whose first `relation` gap, soon enough, is on the series at fault
    false: int = 0  # `relation` gaps on a machine without a fault
    formed: int = 0


def judge(room, seed=0, rooms=None, **coalitions):
    """Run a plant through the whole loop, with these `[coalitions]` settings."""
    loop = Loop(Settings(coalitions=coalitions, rooms=rooms or {}))
    steps = loop.feed(room.frame(np.random.default_rng(seed)))
    events = [event for step in steps for event in step.events]
    gaps = [
        ((e["time"] - START) // CADENCE_SECONDS, int(e["gap"]["event_type"][1:]), e["gap"]["kind"])
        for e in events
        if e["type"] == "gap"
    ]
    outcome = Outcome(formed=sum(e.get("notice", {}).get("change") == "form" for e in events))
    for fault in room.faults:
        soon = [g for g in gaps if 0 <= g[0] - fault.start < CAUGHT_WITHIN and g[1] in fault.group]
        blamed = [series for _, series, kind in soon if kind == "relation"]
        outcome.caught += bool(soon)
        outcome.related += bool(blamed)
        outcome.named += blamed[:1] == [fault.series]
    for step, series, kind in gaps:
        during = (
            0 <= step - f.start < 2 * FAULT_READINGS and series in f.group for f in room.faults
        )
        outcome.false += kind == "relation" and not any(during)
    return outcome
