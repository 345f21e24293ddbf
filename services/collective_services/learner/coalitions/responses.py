"""Fits one member's response to its driver: a curve, a delay and a first-order lag.

For a given lag, a response is linear in its curve and in the readings that warm it up. So the
comparator's own kernel, run once for each term, gives the columns of a least-squares problem.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Floats, Mask, Records
from collective_ai.runtime.forecasting.relations import CURVE_TERMS, DELAY_MAX, RESPONSE, respond
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.protocol.commands import MemberResponse
from collective_services.learner.coalitions.fitting import outlying
from collective_services.learner.coalitions.moments import FITTED_SHARE, RIDGE
from collective_services.learner.jobs import Job, WorkDone

#: A richer model must leave at most this share of a simpler one's error, on held-out moments.
ERROR_SHARE_MAX = 0.75
#: The curve is fitted between these quantiles of the driver, so that no spike bends it.
RANGE_QUANTILES = (0.002, 0.998)
#: History must be this many times as long as a lag.
HISTORY_PER_LAG = 8
#: The steps of a search: readings of delay, and a factor on the lag.
COARSE_STEPS = ((4, 2.0), (2, 1.4))
FINE_STEPS = ((1, 1.15), (1, 1.04))
LINE_TERMS = 2
_MOVES_PER_STEP_MAX = 6
_WORK_PER_FIT, _WORK_PER_POINT = 60.0, 0.012


class Lag(NamedTuple):
    """In readings."""

    delay: int = 0
    inertia: float = 1.0  # each reading, the response goes 1 / inertia of the way to its target


PROMPT = Lag()


class ResponseFit(NamedTuple):
    lag: Lag
    curve: Floats
    weights: Floats  # of the other members
    reach: float
    noise: float
    residuals: Floats  # of a fit on the earlier moments
    is_ordinary: Mask

    def held_out_error(self, residuals: Floats) -> float:
        """The root mean square of any model's residuals, on this one's later ordinary moments."""
        ordinary = residuals[self.is_ordinary]
        return _root_mean_square(ordinary[int(FITTED_SHARE * len(ordinary)) :])

    def beats(self, residuals: Floats) -> bool:
        error = self.held_out_error(self.residuals)
        return error < ERROR_SHARE_MAX * self.held_out_error(residuals)


class Follower:
    """A member, its driver and any others, as standard scores at moments that they all have."""

    def __init__(self, own: Floats, driver: Floats, others: Floats, ticks: Floats) -> None:
        self._driver, self._ticks = driver, ticks
        self._scores = np.vstack([others, own])
        places = (np.array(RANGE_QUANTILES) * len(driver)).astype(int)
        self._low, self._high = np.sort(driver)[places].tolist()
        self._work = _WORK_PER_FIT + _WORK_PER_POINT * (CURVE_TERMS + len(others) + 1) * len(own)

    def fit(self, lag: Lag, terms: int = CURVE_TERMS) -> Job[ResponseFit]:
        columns = self._columns(lag, terms)
        is_ordinary = np.ones(columns.shape[1], np.bool_)
        for _ in range(2):
            residuals = _residuals(columns, _solve(columns.compress(is_ordinary, axis=1)))
            noise = np.array([_root_mean_square(residuals[is_ordinary])])
            is_ordinary = ~outlying(residuals[None], noise)
        ordinary = columns.compress(is_ordinary, axis=1)
        weights = _solve(ordinary)
        errors = _residuals(ordinary, weights)
        early = _solve(ordinary[:, : int(FITTED_SHARE * ordinary.shape[1])])
        yield WorkDone(4 * self._work)
        return ResponseFit(
            lag,
            np.pad(weights[:terms], (0, CURVE_TERMS - terms)),
            weights[terms:],
            float(np.abs(self._scores[-1][is_ordinary] - errors).max()),
            _root_mean_square(errors),
            _residuals(columns, early),
            is_ordinary,
        )

    def search(self, start: Lag, steps: Sequence[tuple[int, float]]) -> Job[ResponseFit]:
        """The fit with the best lag near `start`, by a pattern search with shrinking steps."""
        is_ordinary = (yield from self.fit(start)).is_ordinary
        inertia_max = len(self._driver) / HISTORY_PER_LAG
        errors: dict[Lag, float] = {}
        best = start
        for delay_step, factor in steps:
            for _ in range(_MOVES_PER_STEP_MAX):
                # More delay and less inertia look much alike, so the diagonals are tried too.
                for later, slower in product((0, -1, 1), repeat=2):
                    delay = min(max(best.delay + later * delay_step, 0), DELAY_MAX)
                    inertia = min(max(best.inertia * factor**slower, 1), inertia_max)
                    if later * slower <= 0 and (lag := Lag(delay, round(inertia, 2))) not in errors:
                        columns = self._columns(lag, CURVE_TERMS).compress(is_ordinary, axis=1)
                        errors[lag] = float(np.abs(_residuals(columns, _solve(columns))).mean())
                        yield WorkDone(self._work)
                if best == (best := min(errors, key=errors.__getitem__)):
                    break
        return (yield from self.fit(best))

    def describe(self, fitted: ResponseFit, driver: int) -> MemberResponse:
        return {
            "driver": driver,
            "delay": fitted.lag.delay,
            "rate": 1 / fitted.lag.inertia,
            "curve": fitted.curve.tolist(),
            "low": self._low,
            "high": self._high,
        }

    def _columns(self, lag: Lag, terms: int) -> Floats:
        """A row for each term of the curve, for each other member, and last for the member."""
        responses = _responses(terms + len(self._scores), lag, self._low, self._high)
        responses["curve"][:terms, :terms] = np.eye(terms)
        columns = np.vstack([np.zeros((terms, len(self._driver))), self._scores])
        _run(responses, self._driver, self._ticks, columns)
        columns[terms:] = self._scores - columns[terms:]
        return columns


def lagged(series: Floats, lag: Lag) -> Floats:
    """A series with no holes, as a straight response with this lag would pass it on."""
    responses = _responses(1, lag, 0, 0)
    responses["curve"][0, 1] = 1
    passed = series[None].copy()
    _run(responses, series, np.arange(len(series), dtype=float), passed)
    return passed.ravel()


def _responses(count: int, lag: Lag, low: float, high: float) -> Records:
    responses = np.zeros(count, RESPONSE)
    responses["delay"], responses["rate"] = lag.delay, 1 / lag.inertia
    responses["low"], responses["high"] = low, high
    return responses


def _solve(columns: Floats) -> Floats:
    """The least-squares weights with which the rows give the last."""
    moments = columns @ columns.T / columns.shape[1]
    return np.linalg.solve(moments[:-1, :-1] + RIDGE * np.eye(len(moments) - 1), moments[-1, :-1])


def _residuals(columns: Floats, weights: Floats) -> Floats:
    residuals: Floats = columns[-1] - weights @ columns[:-1]
    return residuals


def _root_mean_square(errors: Floats) -> float:
    return float(np.sqrt(errors @ errors / len(errors) + RIDGE))


@borrowing_kernel
def _run(responses: Records, driver: Floats, ticks: Floats, rows: Floats) -> None:
    """Replace each row of own scores with its response."""
    for at in range(len(driver)):
        for row in range(len(rows)):
            rows[row, at] = respond(responses[row], driver[at], rows[row, at], ticks[at], True)
