"""A fleet with series of every usual kind and no fault, run through the real cores."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import datetime

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.loop import Loop

START = 1_767_571_200.0  # a Monday, 00:00 UTC
HOUR, DAY, WEEK = 3600, 86_400, 604_800
READINGS_PER_FRAME = 1_000_000

# From a generator, times (steps by series) and each series' phase in [0, 1). NaN is no reading.
Kind = Callable[[np.random.Generator, Floats, Floats], Floats]


def _noise(random: np.random.Generator, times: Floats, deviation: float = 1) -> Floats:
    return random.normal(0, deviation, times.shape)


def _job(period_seconds: float) -> Kind:
    return lambda r, t, p: (
        10 + 40 * ((t + p * period_seconds) % period_seconds < 120) + _noise(r, t)
    )


def _office_hours(times: Floats) -> Floats:
    return ((times - START) % WEEK < 5 * DAY) & (abs(times % DAY - 13 * HOUR) < 5 * HOUR)


KINDS: dict[str, Kind] = {
    "gaussian": lambda r, t, p: 50 + _noise(r, t),
    "heavy_tailed": lambda r, t, p: 50 + r.standard_t(3, t.shape),
    "poisson": lambda r, t, p: r.poisson(1 + 20 * p, t.shape),
    "mostly_zero": lambda r, t, p: r.poisson(0.02, t.shape),
    "set_point": lambda r, t, p: 20 + 0 * t,
    "counter": lambda r, t, p: (t + p * WEEK) % WEEK + r.uniform(0, 1, t.shape),
    "tank": lambda r, t, p: abs((t / HOUR + 2 * p) % 2 - 1) * 80 + _noise(r, t, 0.2),
    "daily": lambda r, t, p: 50 + 10 * np.sin(2 * np.pi * (t / DAY + p)) + _noise(r, t),
    "weekday_load": lambda r, t, p: 20 + 60 * _office_hours(t) + _noise(r, t, 2),
    "job_6h": _job(6 * HOUR),
    "job_47min": _job(47 * 60),
    "rare_count": lambda r, t, p: np.where(r.random(t.shape) < 5e-4, r.poisson(2, t.shape), np.nan),
}


def frames(series: int, days: float, every: float, seed: int) -> Iterator[Frame]:
    """Each machine has one series of each kind, and each line has twenty machines."""
    random, kinds = np.random.default_rng(seed), list(KINDS)
    machines = np.arange(series) // len(kinds)
    names = Names.of(
        series_name(f"plant/line{machine // 20}/machine{machine}", kinds[index % len(kinds)])
        for index, machine in enumerate(machines)
    )
    phases = random.random(series)
    instants = np.arange(START, START + days * DAY, every)
    for chunk in np.array_split(instants, 1 + len(instants) * series // READINGS_PER_FRAME):
        times = np.broadcast_to(chunk[:, None], (len(chunk), series))
        values = np.empty(times.shape)
        for offset, kind in enumerate(KINDS.values()):
            columns = np.s_[..., offset :: len(kinds)]
            values[columns] = kind(random, times[columns], phases[columns])
        sent = ~np.isnan(values)
        yield Frame.of(names, sent.nonzero()[1], times[sent], values[sent])


def run(series: int, days: float, every: float, seed: int) -> tuple[Counter[str], list[dict]]:
    """The number of gaps by kind of series, and the incidents that paged."""
    loop, gaps, pages = Loop(Settings()), Counter[str](), []
    steps = (step for frame in frames(series, days, every, seed) for step in loop.feed(frame))
    for step in steps:
        for publication in step.publications:
            if publication.stream == "GAPS":
                gaps[json.loads(publication.payload)["event_type"]] += 1
            elif publication.stream == "INCIDENTS":
                message = json.loads(publication.payload)
                pages += [message] if message["change"] == "paged" else []
    return gaps, pages


def pages_by_week(pages: list[dict], days: float) -> list[int]:
    weeks = [(datetime.fromisoformat(each["paged"]).timestamp() - START) // WEEK for each in pages]
    return [weeks.count(week) for week in range(math.ceil(days / 7))]
