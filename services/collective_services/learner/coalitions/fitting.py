"""Fits the linear part of a coalition's relation, and finds how far it usually strays."""

import math
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Floats, Mask, Records
from collective_ai.runtime.forecasting.forecast import TINY
from collective_ai.runtime.forecasting.relations import SMOOTHED_RESIDUAL, smooth_residual
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.learner.coalitions.moments import FITTED_SHARE, RIDGE
from collective_services.learner.coalitions.panels import ROUNDS_MIN

#: Moments whose residual is beyond so many standard deviations are faults, and are not fitted.
OUTLIER = 4.0
#: The threshold is so many standard deviations of the smoothed residual. Where its peaks are higher
#: than Gaussian noise would give, the threshold rises by the square of the excess.
THRESHOLD_SPREADS, GAUSSIAN_PEAK = 6.0, 3.0
#: The worst stretches of history may be faults, and do not count.
STRETCHES, STRETCHES_EXCUSED = 16, 2
#: A fit on few moments has higher thresholds: by half for four times this many.
DOUBT_ROUNDS = 32
#: A member is judged only if its residual moves less than this share of what it does itself.
UNEXPLAINED_MAX = 0.7
WHOLE_ROUNDS_MIN = ROUNDS_MIN // 2
_SAMPLE = 256
_QUARTILES_APART = 1.349  # standard deviations of a Gaussian


class Fit(NamedTuple):
    """Arrays with an item, or a row, for each member. See `commands.RelationMember`."""

    mean: Floats
    spread: Floats
    weights: Floats
    reach: Floats
    noise: Floats
    residuals: Floats  # of a fit on the earlier moments: a line always suits the data of its fit


def fit(values: Floats) -> Fit | None:
    """From the members' rows of a panel, at moments that they all have."""
    ordinary = values.compress(~faulty(values), axis=1)
    line, early = _line(ordinary), _line(ordinary[:, : int(FITTED_SHARE * ordinary.shape[1])])
    if line is None or early is None:
        return None
    residuals = early.residuals(values) * (early.spread / line.spread)[:, None]
    reach = np.abs(line.weights @ line.scores(ordinary)).max(axis=1)
    return Fit(line.mean, line.spread, line.weights, reach, line.noise, residuals)


def faulty(values: Floats) -> Mask:
    """The moments at which the members disagree far more than they do most of the time."""
    is_whole = ~np.isnan(values.sum(axis=0))
    is_faulty = np.zeros(len(is_whole), np.bool_)
    for _ in range(2):
        if (line := _line(values.compress(is_whole & ~is_faulty, axis=1))) is None:
            break
        residuals = line.residuals(values).compress(is_whole, axis=1)
        is_faulty[is_whole] = outlying(residuals, line.noise)
    return is_faulty


def outlying(residuals: Floats, noise: Floats) -> Mask:
    """The moments at which any row is far from where it is most of the time."""
    sample = np.sort(residuals[:, :: max(residuals.shape[1] // _SAMPLE, 1)])
    low, middle, high = (sample[:, [sample.shape[1] * each // 4]] for each in (1, 2, 3))
    # Where most residuals are equal, their quartiles say nothing.
    spread = np.maximum((high - low) / _QUARTILES_APART, noise[:, None] / OUTLIER)
    return np.asarray((np.abs(residuals - middle) > OUTLIER * spread).any(axis=0))


class _Line(NamedTuple):
    mean: Floats
    spread: Floats
    weights: Floats
    noise: Floats

    def scores(self, values: Floats) -> Floats:
        return (values - self.mean[:, None]) / self.spread[:, None]

    def residuals(self, values: Floats) -> Floats:
        residuals: Floats = (np.eye(len(values)) - self.weights) @ self.scores(values)
        return residuals


def _line(values: Floats) -> _Line | None:
    """Each member's least-squares weights on the others; None if one does not vary."""
    if values.shape[1] < WHOLE_ROUNDS_MIN // 2 or not np.ptp(values, axis=1).all():
        return None
    mean = values.mean(axis=1)
    centred = values - mean[:, None]
    covariance = centred @ centred.T / values.shape[1]
    spread, identity = np.sqrt(covariance.diagonal()), np.eye(len(values))
    if not spread.all():
        return None
    precision = np.linalg.inv(covariance / np.outer(spread, spread) + RIDGE * identity)
    diagonal = precision.diagonal()
    return _Line(mean, spread, identity - precision / diagonal[:, None], diagonal**-0.5)


def is_predicted(line: Fit, values: Floats) -> Mask:
    """For each member. Changes are compared too, since any two series that wander fit by level."""
    span = values.shape[1] // STRETCHES
    own, left = (np.abs(x[:, span:] - x[:, :-span]).mean(axis=1) for x in (values, line.residuals))
    return np.asarray(np.maximum(line.noise, left * line.spread / (own + TINY)) < UNEXPLAINED_MAX)


def thresholds(residuals: Floats, noise: Floats) -> Floats:
    """For each member. Overwrites the residuals."""
    _smooth(np.zeros(len(residuals), SMOOTHED_RESIDUAL), residuals)
    length = residuals.shape[1] // STRETCHES
    stretches = np.abs(residuals[:, -STRETCHES * length :]).reshape(-1, STRETCHES, length)
    peak = np.sort(stretches.max(axis=2))[:, -1 - STRETCHES_EXCUSED]
    spread = np.sqrt(np.sort((stretches**2).mean(axis=2))[:, :-STRETCHES_EXCUSED].mean(axis=1))
    # Smoothing leaves about half of white noise, so less than that means a relation with no noise.
    spread = np.maximum(spread, noise / 2)
    threshold: Floats = (
        THRESHOLD_SPREADS * spread * np.maximum(peak / (GAUSSIAN_PEAK * spread), 1) ** 2
    )
    return threshold * (1 + math.sqrt(DOUBT_ROUNDS / residuals.shape[1]))


@borrowing_kernel
def _smooth(smoothed: Records, residuals: Floats) -> None:
    """Smooth the residuals, in place."""
    for at in range(residuals.shape[1]):
        for member in range(len(residuals)):
            smooth_residual(smoothed[member], residuals[member, at])
            residuals[member, at] = smoothed[member].level
