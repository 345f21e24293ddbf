"""How often the council names the cause of a simulated fault.

    python -m benchmarks.quality.council [--shapes tuned|retuned|unseen] [--seeds 200:205]

Each trial is a site of six units with four series each, run through the whole loop with default
settings. The first incident that pages for the fault is judged as it pages, and again at the end.
If none pages, the highest-ranked one is judged at the end, as `collective council` would.
"""

import argparse
import json
from collections import Counter

import numpy as np

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import iso
from collective_services.focus.council.diagnosis import diagnose
from collective_services.tools.replay.loop import Loop

START, STEP_SECONDS, DAY = 1_767_571_200.0, 300.0, 288
UNITS, TYPES = 6, ("temperature", "pressure", "flow", "current")
AFTER = 60  # readings from the onset to the end


class Site:
    """`values[step, unit, type]`, and the place, time and size of the fault to come."""

    def __init__(self, seed):
        self.chance = chance = np.random.default_rng(seed)
        self.onset = int(chance.integers(4 * DAY, 5 * DAY))
        self.steps = np.arange(self.onset + AFTER)
        self.level = chance.uniform(30, 200, (UNITS, len(TYPES)))
        self.noise = self.level * chance.uniform(0.003, 0.012, self.level.shape)
        phase = 2 * np.pi * self.steps[:, None, None] / DAY + chance.uniform(0, 7, self.level.shape)
        daily = chance.uniform(0, 4, self.level.shape) * np.sin(phase)
        self.values = self.level + self.noise * (daily + chance.normal(size=phase.shape))
        self.sent = np.ones(phase.shape, bool)
        self.unit, self.type = int(chance.integers(UNITS)), int(chance.integers(len(TYPES)))
        self.size = chance.uniform(15, 45) * chance.choice([-1, 1])  # in standard deviations
        self.tail = self.values[self.onset :, self.unit, self.type]

    def add(self, curve, lag=0, unit=0, kind=0):
        """Add a curve of the steps since the onset, to the faulty series or one so far from it."""
        where = (self.unit + unit) % UNITS, (self.type + kind) % len(TYPES)
        self.values[:, *where] += (
            self.size * self.noise[where] * curve(self.steps - self.onset - lag)
        )

    def repeat(self, days, length, kinds=(0,), units=(0,), jitter=0):
        for day in (*days, 0):
            lag = -day * DAY + (int(self.chance.integers(-jitter, jitter + 1)) if day else 0)
            for unit in units:
                for kind in kinds:
                    self.add(pulse(length), lag, unit, kind)

    def frame(self):
        names = [series_name(f"site/line{u % 2}/unit{u}", t) for u in range(UNITS) for t in TYPES]
        step, series = np.nonzero(self.sent.reshape(len(self.steps), -1))
        return Frame.of(names, series, START + STEP_SECONDS * step, self.values[self.sent])


def step(t):
    return t >= 0


def pulse(length):
    return lambda t: (t >= 0) & (t < length)


def ramp(length):
    return lambda t: np.clip((t + 1) / length, 0, 1)


def overshoot(t):
    return step(t) * (1 + 0.6 * np.exp(-np.abs(t) / 3) * np.cos(t))


def hunting(t):
    return step(t) * np.cos(t / 2)


def settling(length):
    return lambda t: step(t) * (1 - np.exp(-(np.abs(t) + 1) / length))


def spikes(site):
    site.tail[::3] += 3 * site.size * site.noise[site.unit, site.type]


# The personas' rules were adjusted on these shapes, with seeds below 100.
TUNED = {
    "sensor_fault": {
        "frozen": lambda s: s.tail.fill(s.tail[0]),
        "not a number": lambda s: s.tail.fill(np.nan),
        "zero": lambda s: s.tail.fill(0),
        "noisy": lambda s: s.add(lambda t: step(t) * s.chance.normal(size=len(t)) / 2),
    },
    "new_normal": {"step": lambda s: s.add(step), "quick ramp": lambda s: s.add(ramp(3))},
    "schedule": {
        "nightly job": lambda s: s.repeat([1, 2], 12),
        "second night": lambda s: s.repeat([1], 8, kinds=(0, 1)),
    },
    "upstream_cause": {
        "cascade": lambda s: [s.add(step, lag=kind, kind=kind) for kind in range(3)],
        "gateway down": lambda s: s.sent[s.onset :, s.unit % 2 :: 2].fill(False),
    },
    "fleet_wide": {"step in all": lambda s: [s.add(step, unit=unit) for unit in range(UNITS)]},
}
# They were adjusted once more on these, with seeds 100 to 104.
RETUNED = {
    "sensor_fault": {
        "at full scale": lambda s: s.tail.fill(2 * s.tail[0].round()),
        "wrong unit": lambda s: np.multiply(s.tail, 10, out=s.tail),
        "error code": lambda s: s.tail[::2].fill(-999),
        "dead": lambda s: s.sent[s.onset :, s.unit, s.type].fill(False),
        "loose wire": spikes,
    },
    "new_normal": {
        "overshoot": lambda s: s.add(overshoot),
        "two stages": lambda s: [s.add(step, lag) for lag in (0, 10)],
        "slow ramp": lambda s: s.add(ramp(10)),
        "proportional": lambda s: np.multiply(s.tail, 1.3, out=s.tail),
    },
    "schedule": {
        "unpunctual job": lambda s: s.repeat([1, 2, 3], 10, kinds=(0, 1, 2), jitter=2),
        "every other day": lambda s: s.repeat([2], 20),
        "shift change": lambda s: s.repeat([1, 2], 6, units=range(UNITS), jitter=1),
    },
    "upstream_cause": {
        "supply dip": lambda s: [s.add(pulse(15), kind=kind) for kind in range(4)],
        "down the line": lambda s: [s.add(step, n, 2 * n, n) for n in range(3)],
        "hunting": lambda s: [s.add(hunting, lag=kind, kind=kind) for kind in range(3)],
        "pair": lambda s: [s.add(ramp(2), lag=kind, kind=kind) for kind in range(2)],
    },
    "fleet_wide": {
        "rollout": lambda s: [s.add(step, lag=unit, unit=unit) for unit in range(UNITS)],
        "pulse in half": lambda s: [s.add(pulse(10), unit=unit) for unit in range(3)],
        "heat wave": lambda s: [s.add(ramp(8), unit=unit) for unit in range(UNITS)],
        "two quantities": lambda s: [s.add(step, 0, u, k) for u in range(UNITS) for k in (0, 1)],
    },
}
# These were written before that, and not run until after.
UNSEEN = {
    "sensor_fault": {
        "open circuit": lambda s: s.tail.fill(-40),
        "swapped leads": lambda s: np.negative(s.tail, out=s.tail),
        "Fahrenheit": lambda s: np.add(1.8 * s.tail, 32, out=s.tail),
        "dropouts": lambda s: np.multiply(s.tail, s.chance.random(AFTER) < 0.7, out=s.tail),
        "chatter": lambda s: s.add(lambda t: step(t) * (s.chance.random(len(t)) < 0.4)),
    },
    "new_normal": {
        "retuned": lambda s: s.add(settling(2)),
        "three stages": lambda s: [s.add(step, lag) for lag in (0, 4, 8)],
        "turned down": lambda s: np.multiply(s.tail, 0.6, out=s.tail),
        "half taken back": lambda s: s.add(lambda t: 2 * step(t) - step(t - 12)),
    },
    "schedule": {
        "short backup": lambda s: s.repeat([1, 2, 3], 3),
        "missed a night": lambda s: s.repeat([1, 3], 14, kinds=(0, 2), jitter=1),
        "wash of a line": lambda s: s.repeat([1, 2], 9, kinds=(0, 1), units=(0, 2, 4)),
    },
    "upstream_cause": {
        "blocked filter": lambda s: [s.add(settling(4), 2 * k, kind=k) for k in range(3)],
        "trip": lambda s: [s.add(pulse(25), k // 2, kind=k) for k in range(4)],
        "feeds the next": lambda s: [s.add(step, n // 2, n // 2 * 2, n) for n in range(4)],
        "line cut off": lambda s: s.sent[s.onset :, s.unit % 2 : 4 : 2].fill(False),
    },
    "fleet_wide": {
        "brownout": lambda s: [s.add(pulse(4), unit=unit) for unit in range(UNITS)],
        "cold front": lambda s: [s.add(settling(3), u // 3, u) for u in range(UNITS)],
        "canary first": lambda s: [s.add(step, 3 * (u > 0), u) for u in range(UNITS)],
        "grid swing": lambda s: [s.add(hunting, unit=unit) for unit in range(4)],
    },
}
SHAPES = {"tuned": TUNED, "retuned": RETUNED, "unseen": UNSEEN}


def trial(inject, seed, settings):
    """The diagnoses as the fault pages and at the end. Either is None if there is none."""
    site, loop = Site(seed), Loop(settings)
    inject(site)
    onset = START + STEP_SECONDS * site.onset
    steps = [*loop.feed(site.frame()), loop.tick(onset + STEP_SECONDS * AFTER)]
    publications = (each for done in steps for each in done.publications)
    messages = (json.loads(each.payload) for each in publications if each.stream == "INCIDENTS")
    store = loop.focus.store
    for message in messages:
        if message["paged"] and message["paged"] >= iso(onset):
            return message["diagnosis"], diagnose(store.get(message["incident_id"]))
    since = [
        each for each in (*store.open.values(), *store.closed.values()) if each.opened >= onset
    ]
    return None, diagnose(store.queue(1, since)[0]) if since else None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", choices=SHAPES, default="unseen")
    parser.add_argument("--seeds", default="200:205")
    arguments = parser.parse_args()
    seeds, total = range(*map(int, arguments.seeds.split(":"))), Counter()
    catalogue = SHAPES[arguments.shapes]
    shapes = [(cause, *shape) for cause, each in catalogue.items() for shape in each.items()]
    for number, (cause, shape, inject) in enumerate(shapes):
        trials = [trial(inject, (seed, number), Settings()) for seed in seeds]
        for diagnoses in trials:
            for when, diagnosis in zip(("at the page", "at the end"), diagnoses, strict=True):
                if diagnosis and diagnosis["conclusive"]:
                    total[f"conclusive {when}"] += 1
                    total[f"conclusive and right {when}"] += diagnosis["cause"] == cause
        found = [[each and each["cause"] for each in diagnoses] for diagnoses in trials]
        for at_page, at_end in found:
            total["faults"] += 1
            total["right at the end"] += at_end == cause
            total["paged"] += at_page is not None
            total["paged, right at the page"] += at_page == cause
            total["paged, right at the end"] += at_page is not None and at_end == cause
        wrong = [each for each in found if each[0] not in (None, cause) or each[1] != cause]
        paged = sum(at_page is not None for at_page, _ in found)
        print(f"{cause:15} {shape:16} paged {paged}, wrong (page, end): {wrong}", flush=True)
    print(dict(total))


if __name__ == "__main__":
    main()
