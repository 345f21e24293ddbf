"""Lines up the histories of a room's series, so that a column is one point in time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_services.learner.jobs import Job, WorkDone

ROUNDS_MIN = 192
#: Series keep step if their cadences differ by less than this factor.
CADENCE_RATIO_MAX = 1.2
#: A series that missed more of the times would make its coalition miss them too.
PRESENT_SHARE_MIN = 0.7
_SAMPLE = 64
_WORK_PER_SERIES, _SERIES_PER_STEP = 15.0, 64


class Panel(NamedTuple):
    """Series of one cadence. `values` and `errors` have a row for each, and NaN for no reading."""

    series: list[int]  # which histories these are
    values: Floats
    errors: Floats  # of their own forecasts
    offsets: Floats  # seconds
    cadence_seconds: float
    ticks: Floats  # each column's time, in cadences

    def of(self, rows: Sequence[int]) -> "Panel":
        """The panel of some of its series."""
        rows = list(rows)
        return self._replace(
            series=[self.series[row] for row in rows],
            values=self.values[rows],
            errors=self.errors[rows],
            offsets=self.offsets[rows],
        )


def panels_of(histories: Sequence[Records]) -> Job[list[Panel]]:
    """One for each cadence that several varying series share."""
    cadences = {
        index: cadence
        for index, points in enumerate(histories)
        if len(points) >= ROUNDS_MIN
        and np.ptp(points["value"]) > 0
        and (cadence := _middle(np.diff(points["ts"][-_SAMPLE:]))) > 0
    }
    yield WorkDone(_WORK_PER_SERIES * len(histories))
    panels = []
    while cadences:
        limit = CADENCE_RATIO_MAX * min(cadences.values())
        series = [index for index, cadence in cadences.items() if cadence < limit]
        cadence = _middle(np.array([cadences.pop(index) for index in series]))
        if len(series) > 1:
            panels.append((yield from _panel(histories, series, cadence)))
    return [panel for panel in panels if len(panel.series) > 1]


def _panel(histories: Sequence[Records], series: list[int], cadence: float) -> Job[Panel]:
    times = max((histories[index]["ts"] for index in series), key=len).copy()
    values, errors = np.empty((2, len(series), len(times)))
    offsets = np.zeros(len(series))
    for row, index in enumerate(series):
        if row % _SERIES_PER_STEP == 0:
            yield WorkDone(_WORK_PER_SERIES * min(_SERIES_PER_STEP, len(series) - row))
        points, ts = histories[index], histories[index]["ts"]
        if np.array_equal(ts, times):
            values[row], errors[row] = points["value"], points["error"]
            continue
        sample = times[:: len(times) // _SAMPLE]
        offsets[row] = _middle(ts[_nearest(ts, sample)] - sample)
        nearest = _nearest(ts, times + offsets[row])
        is_there = np.abs(ts[nearest] - offsets[row] - times) <= cadence / 2
        values[row] = np.where(is_there, points["value"][nearest], np.nan)
        errors[row] = np.where(is_there, points["error"][nearest], np.nan)
    kept = np.isfinite(values).mean(axis=1) >= PRESENT_SHARE_MIN
    panel = Panel(series, values, errors, offsets, cadence, times / cadence)
    return panel if kept.all() else panel.of(kept.nonzero()[0].tolist())


def _nearest(ts: Floats, times: Floats) -> Ints:
    return ((ts[1:] + ts[:-1]) / 2).searchsorted(times)


def _middle(numbers: Floats) -> float:
    return float(np.sort(numbers)[len(numbers) // 2])
