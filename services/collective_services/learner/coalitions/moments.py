"""What a panel says about any set of its series, condensed into a few matrices."""

from collections.abc import Iterator
from functools import cache
from typing import Self, TypeAlias

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints
from collective_ai.runtime.kernels import kernel
from collective_services.learner.jobs import Job, WorkDone

#: Series by their rows in a panel, in ascending order.
Block: TypeAlias = tuple[int, ...]

#: Weights are fitted on this first share of the readings, and judged on the rest.
FITTED_SHARE = 0.6
#: No series is predicted to better than a thousandth of its spread, so copies can be fitted.
RIDGE = 1e-6
#: Errors are compared one by one and summed over 16 readings, where a slow common cause shows.
LINK_SPANS = (1, 16)
#: In standard deviations: once in two million pairs of independent series.
LINK_SURPRISE = 5.0
LINK_CORRELATION_MIN = 0.25
#: In mean absolute deviations. One spike that two series share is no relation.
OUTLIER = 4.0
_WORK_PER_POINT, _WORK_PER_PRODUCT, _SERIES_PER_STEP = 0.015, 0.0001, 64


class Moments:
    """Who is linked with whom, and the second moments of the two parts of history."""

    def __init__(self, neighbours: list[list[int]], fitted: Floats, held_out: Floats) -> None:
        self.size, self.neighbours = len(neighbours), neighbours
        self.fitted, self.held_out = fitted, held_out
        self.gains = cache(self._gains)
        self._linked_with = cache(lambda series: set(neighbours[series]))

    @classmethod
    def of(cls, values: Floats, errors: Floats) -> Job[Self]:
        """From a panel's rows."""
        neighbours = yield from links_of(errors)
        scores, cut = standardized(values), int(FITTED_SHARE * values.shape[1])
        scores -= scores[:, :cut].mean(axis=1, keepdims=True)
        yield WorkDone(_WORK_PER_POINT * values.size)
        fitted = yield from _second_moments(scores[:, :cut])
        return cls(neighbours, fitted, (yield from _second_moments(scores[:, cut:])))

    def is_connected(self, block: Block) -> bool:
        """Series that merely wander alike predict each other's levels, but have no link."""
        return len(self._reach(block[0], set(block))) == len(block)

    def components(self) -> Iterator[list[int]]:
        """The sets of two or more series that links connect. No coalition spans two."""
        rest = {series for series in range(self.size) if self.neighbours[series]}
        while rest:
            yield sorted(self._reach(min(rest), rest))

    def similarity(self, block: Block) -> Floats:
        """The share of variance that each pair has in common."""
        return correlations(self.fitted, block) ** 2

    def _reach(self, start: int, rest: set[int]) -> list[int]:
        """Take out of `rest` all that links lead to."""
        reached = [start]
        rest.remove(start)
        for member in reached:
            found = rest & self._linked_with(member) if rest else rest
            reached += found
            rest -= found
        return reached

    def _gains(self, block: Block) -> list[float]:
        """For each member, ln(its spread / the error of the others' prediction), out of sample."""
        gains: list[float] = _held_out_gains(self.fitted, self.held_out, np.array(block)).tolist()
        return gains


def correlations(moments: Floats, block: Block) -> Floats:
    among = moments[np.ix_(block, block)]
    spreads = np.sqrt(among.diagonal() + RIDGE)
    scaled: Floats = among / np.outer(spreads, spreads)
    np.fill_diagonal(scaled, 1)
    return scaled


def links_of(errors: Floats, surprise: float = LINK_SURPRISE) -> Job[list[list[int]]]:
    """Two series are linked if they are surprised together, more often than chance allows."""
    sums = standardized(errors).cumsum(axis=1)
    links = np.zeros((len(errors), len(errors)), np.bool_)
    for span in LINK_SPANS:
        yield WorkDone(_WORK_PER_POINT * errors.size)
        stride = max(span // 4, 1)
        spans = sums[:, span::stride] - sums[:, :-span:stride]
        spans /= np.sqrt((spans**2).mean(axis=1, keepdims=True)) + RIDGE
        lag = span // stride
        autocorrelation = (spans[:, lag:] * spans[:, :-lag]).mean(axis=1).clip(-0.9, 0.9)
        together = yield from _second_moments(spans)
        for rows in _steps(len(errors)):
            # Autocorrelated errors count as fewer independent ones (Bartlett's formula).
            both = np.outer(autocorrelation[rows], autocorrelation).clip(0)
            independent = errors.shape[1] / span * (1 - both) / (1 + both)
            least = np.tanh(surprise / np.sqrt(independent)).clip(LINK_CORRELATION_MIN)
            links[rows] |= np.abs(together[rows]) > least
            yield WorkDone(_WORK_PER_POINT * both.size)
    np.fill_diagonal(links, False)
    return [row.nonzero()[0].tolist() for row in links]


def _second_moments(series: Floats) -> Job[Floats]:
    moments = np.empty((len(series), len(series)))
    for rows in _steps(len(series)):
        moments[rows] = series[rows] @ series.T / series.shape[1]
        yield WorkDone(_WORK_PER_PRODUCT * len(moments[rows]) * series.size)
    return moments


def _steps(count: int) -> list[slice]:
    return [slice(first, first + _SERIES_PER_STEP) for first in range(0, count, _SERIES_PER_STEP)]


@kernel
def standardized(rows: Floats) -> Floats:
    """Each row in mean absolute deviations from its mean, clipped. A NaN repeats the last."""
    scores = np.zeros(rows.shape)
    for row in range(len(rows)):
        count, total, deviation = 0, 0.0, 0.0
        for value in rows[row]:
            if not np.isnan(value):
                count, total = count + 1, total + value
        mean = total / count
        for value in rows[row]:
            if not np.isnan(value):
                deviation += abs(value - mean)
        scale, latest = count / deviation, 0.0
        for at in range(rows.shape[1] if deviation > 0 else 0):
            if not np.isnan(rows[row, at]):
                latest = min(max((rows[row, at] - mean) * scale, -OUTLIER), OUTLIER)
            scores[row, at] = latest
    return scores


@kernel
def _held_out_gains(fitted: Floats, held_out: Floats, block: Ints) -> Floats:
    size = len(block)
    precision, gains = np.empty((size, size)), np.empty(size)
    for i in range(size):
        for j in range(size):
            precision[i, j] = fitted[block[i], block[j]] + RIDGE * (i == j)
    _invert(precision)
    for member in range(size):
        # A row of the precision matrix, over its diagonal, gives that member's residual.
        error = 0.0
        for i in range(size):
            for j in range(size):
                error += precision[member, i] * precision[member, j] * held_out[block[i], block[j]]
        error = max(error, 0.0) / precision[member, member] ** 2
        gains[member] = (
            np.log((held_out[block[member], block[member]] + RIDGE) / (error + RIDGE)) / 2
        )
    return gains


@kernel
def _invert(matrix: Floats) -> None:
    """In place, by Gauss-Jordan elimination: Numba's own inverse needs SciPy."""
    for pivot in range(len(matrix)):
        scale, matrix[pivot, pivot] = 1 / matrix[pivot, pivot], 1.0
        for column in range(len(matrix)):
            matrix[pivot, column] *= scale
        for row in range(len(matrix)):
            if row != pivot:
                factor, matrix[row, pivot] = matrix[row, pivot], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[pivot, column]
