"""Everyday signals with known faults, for fitting the detector and for testing its accuracy.

Public sets hold few machines, and nothing as long and calm as steady noise. These fill that in.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from collective_ai.runtime.arrays import Floats

START = 1_767_571_200.0  # a Monday, 00:00 UTC
MINUTE, HOUR, DAY = 60, 3600, 86_400

Random = np.random.Generator


@dataclass
class Signal:
    """Times are seconds from `START`. From `judged_from` on, a gap outside every fault is false."""

    seconds: Floats
    values: Floats
    judged_from: float = 0.0
    faults: list[tuple[float, float]] = field(default_factory=list)
    has_outliers: bool = False  # its noise has a heavy tail, so a few gaps cannot be helped

    def fault(self, start: float, seconds: float, change: Callable[[Floats], object]) -> "Signal":
        """Pass the values of a period through `change`."""
        chosen = (self.seconds >= start) & (self.seconds < start + seconds)
        self.values[chosen] = change(self.values[chosen])
        self.faults.append((start, self.seconds[chosen][-1]))
        return self


def signal(
    days: float, every: float, make: Callable[[Floats], object], quiet_day: float = 0
) -> Signal:
    seconds = np.arange(0, days * DAY, every, dtype=np.float64)
    return Signal(seconds, np.array(make(seconds), np.float64), quiet_day * DAY)


def wandering(random: Random, count: int, memory: int) -> Floats:
    """Noise of unit variance that remembers about `memory` readings."""
    weights = np.exp(-np.arange(8 * memory) / memory)
    shocks = random.normal(0, 1, count + len(weights) - 1)
    return np.convolve(shocks, weights / np.linalg.norm(weights), "valid")


def midday(seconds: Floats, hours_wide: float = 4) -> Floats:
    """1 in the early afternoon, and next to 0 at night."""
    return np.exp(-((((seconds % DAY) / HOUR - 13.5) / hours_wide) ** 2))


def is_weekday(seconds: Floats) -> Floats:
    return (seconds // DAY % 7 < 5).astype(np.float64)


def steady(random: Random, days: float, every: float = 10) -> Signal:
    return signal(days, every, lambda t: random.normal(50, 1, len(t)))


def switching(random: Random, count: int, on_readings: float, off_readings: float) -> Floats:
    """The power of a motor that starts and stops."""
    spells = np.resize([on_readings, off_readings], count) * random.uniform(0.75, 1.25, count)
    is_on = np.repeat(np.resize([1.0, 0.0], count), spells.round().astype(int))[:count]
    return 5 + 700 * is_on + random.normal(0, 0.3 + 12 * is_on)


def _noise(
    draw: Callable[[Random, int], object], has_outliers: bool = True
) -> Callable[[Random], Signal]:
    def make(random: Random) -> Signal:
        made = signal(11.5, 10, lambda t: draw(random, len(t)))
        return replace(made, has_outliers=has_outliers)

    return make


def _sunshine(random: Random) -> Signal:
    def power(t: Floats) -> Floats:
        shade = random.choice([0, 0.25, 0.6], 30)[(t // DAY).astype(int)]
        shade = shade * (1 + 0.5 * wandering(random, len(t), 6))
        sun = (1.4 * np.sin(2 * np.pi * (t / DAY - 0.25)) + 0.1).clip(0)
        return (8 * sun * (1 - shade).clip(0.05, 1)).clip(max=10).round(3)

    return signal(30, 300, power, quiet_day=6)


def _three_spikes(random: Random) -> Signal:
    made = steady(random, 2)
    for start in (5000, 5600, 5000 + DAY):
        made.fault(start, 10, lambda v: v + 15)
    return made


def _orders(random: Random) -> Signal:
    made = signal(12, 60, lambda t: random.poisson(0.7 + 10 * midday(t)), quiet_day=3)
    return made.fault(10 * DAY + 12 * HOUR, 40 * MINUTE, lambda v: 0)


def _office(random: Random) -> Signal:
    def load(t: Floats) -> Floats:
        return (30 + (20 + 90 * is_weekday(t)) * midday(t)) * random.normal(1, 0.05, len(t))

    return signal(35, 600, load, quiet_day=14).fault(
        30 * DAY + 11 * HOUR, 3 * HOUR, lambda v: v / 2
    )


def _payroll(random: Random) -> Signal:
    def rows(t: Floats) -> Floats:
        days = (START + t).astype("datetime64[s]").astype("datetime64[D]")
        is_run = (days == days.astype("datetime64[M]")) & (abs(t % DAY / HOUR - 3) < 2)
        return (40 + 25 * midday(t)) * random.normal(1, 0.05, len(t)) + 150 * is_run

    made = signal(330, HOUR, rows, quiet_day=130)
    return made.fault(312 * DAY + 2 * HOUR, 3 * HOUR, lambda v: v + 150)


def _pump(random: Random, on_readings: float, off_readings: float) -> Signal:
    made = signal(6, 60, lambda t: switching(random, len(t), 12, 40), quiet_day=2)
    return made.fault(
        5 * DAY, 6 * HOUR, lambda v: switching(random, len(v), on_readings, off_readings)
    )


def _first_errors(random: Random) -> Signal:
    made = signal(0.5, 15, lambda t: t == 3 * HOUR)
    return made.fault(10 * HOUR, 5 * MINUTE, lambda v: random.poisson(20, len(v)))


def _slow_among_blips(random: Random) -> Signal:
    def latency(t: Floats) -> Floats:
        blips = np.where(random.random(len(t)) < 0.01, random.uniform(3, 8, len(t)), 1)
        return 30 * random.lognormal(0, 0.1, len(t)) * blips

    made = replace(signal(5, 60, latency, quiet_day=3), has_outliers=True)
    return made.fault(4.5 * DAY, 10 * MINUTE, lambda v: 3 * v)


def _shift_work(random: Random) -> Signal:
    def power(t: Floats) -> Floats:
        hours = (t % DAY + random.uniform(-600, 600, 21)[(t // DAY).astype(int)]) / HOUR
        return random.normal(12, 2, len(t)) + 150 * is_weekday(t) * (abs(hours - 12) < 5)

    made = signal(21, 300, power, quiet_day=14)
    return made.fault(17 * DAY + 7 * HOUR, 10 * HOUR, lambda v: random.normal(12, 2, len(v)))


def _blocked_gauge(random: Random) -> Signal:
    made = signal(12, 120, lambda t: np.sin(t / 2000) + random.normal(0, 0.005, len(t)), 3)
    return made.fault(11.9 * DAY, DAY, lambda v: random.normal(v[0], 0.005, len(v)))


SIGNALS: dict[str, Callable[[Random], Signal]] = {
    "gaussian": _noise(lambda r, n: r.normal(50, 1, n), False),
    "heavy-tailed": _noise(lambda r, n: 50 + r.standard_t(3, n)),
    "without a variance": _noise(lambda r, n: 50 + r.standard_t(2, n)),
    "log-normal": _noise(lambda r, n: r.lognormal(0, 1, n)),
    "poisson": _noise(lambda r, n: r.poisson(3, n), False),
    "mostly zero": _noise(lambda r, n: r.exponential(5, n) * (r.random(n) < 0.01)),
    "wandering": lambda r: signal(30, 300, lambda t: 20 + wandering(r, len(t), 40)),
    "daily swing": lambda r: signal(
        9, 10, lambda t: r.normal(50 + 10 * np.sin(2 * np.pi * t / DAY + r.uniform(0, 7)), 1)
    ),
    "busy evenings": lambda r: signal(
        120, HOUR, lambda t: (1 + 4 * midday(t - 6 * HOUR, 2)) * r.lognormal(0, 0.15, len(t)), 7
    ),
    "sunshine": _sunshine,
    "spike": lambda r: steady(r, 3).fault(2.5 * DAY, 10, lambda v: 61),
    "early spike": lambda r: steady(r, 0.2).fault(5000, 10, lambda v: 65),
    "three spikes": _three_spikes,
    "short and hourly": lambda r: steady(r, 8, HOUR).fault(35 * HOUR, 10, lambda v: 68),
    "small shift": lambda r: steady(r, 3.25).fault(3 * DAY, DAY, lambda v: v + 2),
    "early shift": lambda r: steady(r, 0.25).fault(5 * HOUR, DAY, lambda v: v + 5),
    "creep": lambda r: steady(r, 8, 300).fault(
        7 * DAY, DAY, lambda v: v + np.linspace(0, 4.8, len(v))
    ),
    "creep under a swing": lambda r: signal(
        11, 300, lambda t: r.normal(50 + 10 * np.sin(2 * np.pi * t / DAY), 1), 3
    ).fault(9 * DAY, 2 * DAY, lambda v: v + np.linspace(0, 8, len(v))),
    "slow creep": lambda r: steady(r, 18, 60).fault(
        14 * DAY, 4 * DAY, lambda v: v + np.linspace(0, 2.4, len(v))
    ),
    "noisy spell": lambda r: steady(r, 3.1).fault(3 * DAY, DAY, lambda v: 50 + 2.5 * (v - 50)),
    "brief noisy spell": lambda r: steady(r, 4.03, 60).fault(
        4 * DAY, DAY, lambda v: 50 + 2.7 * (v - 50)
    ),
    "steady growth": lambda r: signal(
        20, 600, lambda t: r.normal(30 + 3 * t / DAY + 2 * np.sin(2 * np.pi * t / DAY), 0.1)
    ),
    "orders stop": _orders,
    "office outage": _office,
    "payroll out of turn": _payroll,
    "pump keeps running": lambda r: _pump(r, 999, 1),
    "pump short-cycles": lambda r: _pump(r, 3, 8),
    "pump rests less": lambda r: _pump(r, 12, 16),
    "slow among blips": _slow_among_blips,
    "shift never starts": _shift_work,
    "blocked gauge": _blocked_gauge,
    "first errors": _first_errors,
}
