"""Finds the stretches in which a series that reports on a timer has no readings.

Incidents do not tell of them all: a silence in history that was sent afterwards opens none.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from posixpath import commonpath
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Floats, Records
from collective_ai.runtime.protocol.export import Page
from collective_ai.runtime.settings import Settings
from collective_services.focus.report.findings import SENSORS_TOGETHER_MAX, Outage

READINGS_MIN = 30
# A series is on a timer if this share of its steps is within half of the usual one.
STEADY_SHARE = 0.95
# A dropout is so many usual steps long, and at least a minute.
DROPOUT_STEPS, DROPOUT_SECONDS_MIN = 5, 60.0
DROPOUTS_MAX = 100_000


class _Series(NamedTuple):
    room: str
    event_type: str
    wait_seconds: float


class Dropouts:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._found: list[tuple[_Series, float, float]] = []
        self._last_times: dict[tuple[str, str], tuple[_Series, float]] = {}
        self._newest = -np.inf

    @property
    def is_full(self) -> bool:
        return len(self._found) >= DROPOUTS_MAX

    def add(self, page: Page, rows: Records) -> None:
        times = np.ascontiguousarray(rows["ts"])
        self._newest = times.max(initial=self._newest)
        edges = rows["series"].searchsorted(np.arange(len(page["series"]) + 1)).tolist()
        ended = set(page["ended"])
        for index, (start, stop) in enumerate(pairwise(edges)):
            room, event_type, *_ = page["series"][index]
            own = times[start:stop]
            if not (wait := self._wait_seconds(room, event_type, steps := own[1:] - own[:-1])):
                continue
            series = _Series(room, event_type, wait)
            self._found += [(series, own[n], own[n + 1]) for n in (steps > wait).nonzero()[0]]
            if index not in ended:
                self._last_times[room, event_type] = series, own[-1]

    def outages(self, until: float) -> Iterator[Outage]:
        """A series has stopped if the others went on. Many that stop together are one outage."""
        stopped = [
            (series, last, until)
            for series, last in self._last_times.values()
            if self._newest - last > series.wait_seconds
        ]
        by_start = defaultdict(list)
        first = -np.inf
        for series, start, end in sorted([*self._found, *stopped], key=lambda each: each[1]):
            if start - first > series.wait_seconds / DROPOUT_STEPS:
                first = start
            by_start[first].append(Outage(series.room, series.event_type, "silent", start, end))
        for together in by_start.values():
            if len(together) <= SENSORS_TOGETHER_MAX:
                yield from together
                continue
            room = commonpath([each.room for each in together])
            end = max(each.end for each in together)
            yield Outage(room, "", "silent", together[0].start, end, len(together))

    def _wait_seconds(self, room: str, event_type: str, steps: Floats) -> float | None:
        """None if the series may pause as it likes."""
        if len(steps) < READINGS_MIN:
            return None
        # `np.median` and `np.mean` are slow to call, and this runs for each series.
        in_order, count = np.sort(steps), len(steps)
        usual = float(in_order[(count - 1) // 2] + in_order[count // 2]) / 2
        if np.count_nonzero(np.abs(steps - usual) < usual / 2) / count < STEADY_SHARE:
            return None
        rules = self._settings.rooms_for(room, event_type)
        if rules.off_when or rules.silent_after_seconds == "never":
            return None
        if rules.silent_after_seconds == "auto":
            return max(DROPOUT_STEPS * usual, DROPOUT_SECONDS_MIN)
        return rules.silent_after_seconds
