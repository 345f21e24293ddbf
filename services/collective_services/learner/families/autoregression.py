"""Weights for a series' latest residuals: the Yule-Walker equations."""

import numpy as np

from collective_ai.families import Model, Readings
from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.forecasting.learned import LAGS_MAX, LEVEL_RATE
from collective_ai.runtime.kernels import kernel
from collective_services.learner.robust import spread

_READINGS_MAX = 2048
_READINGS_PER_WEIGHT = 16
_CLIP_SIGMAS = 5.0
_WEIGHT_SIGMAS = 3.0
# Unless the forecasts' errors explain this share of one another, there is little to gain.
_MEMORY_MIN = 0.2


def autoregression(readings: Readings, period_seconds: float | None) -> Model | None:
    """No cycle, and a longer memory than the online model's: for series that ring or alternate."""
    if period_seconds is not None or len(readings) < _READINGS_PER_WEIGHT * LAGS_MAX:
        return None
    recent = readings[-_READINGS_MAX:]
    errors = recent.values - recent.predicted
    errors = errors[~np.isnan(errors)]
    if (
        _autocorrelation(errors, LAGS_MAX, _CLIP_SIGMAS * spread(errors))[1:] ** 2
    ).sum() < _MEMORY_MIN:
        return None
    return {"weights": lag_weights(recent.values, LAGS_MAX)}


def lag_weights(residuals: Floats, lags_max: int) -> list[float]:
    """Levinson's recursion, up to the last lag that adds more than chance would."""
    residuals = _without_level(residuals[-_READINGS_MAX:].copy())
    lags = min(lags_max, len(residuals) // _READINGS_PER_WEIGHT)
    correlation = _autocorrelation(residuals, lags, _CLIP_SIGMAS * spread(residuals)).tolist()
    weights: list[float] = []
    kept, unexplained = weights, 1.0
    for lag in range(1, lags + 1):
        foreseen = sum(w * r for w, r in zip(weights, correlation[lag - 1 : 0 : -1], strict=True))
        last = (correlation[lag] - foreseen) / unexplained
        weights = [w - last * v for w, v in zip(weights, weights[::-1], strict=True)] + [last]
        unexplained *= 1 - last**2
        if abs(last) * len(residuals) ** 0.5 > _WEIGHT_SIGMAS:
            kept = weights
    return [round(weight, 4) for weight in kept]


@kernel
def _without_level(values: Floats) -> Floats:
    """What is left once the forecaster has followed the level, as it will."""
    level = 0.0
    for at in range(len(values)):
        level += max(LEVEL_RATE, 1 / (at + 1)) * (values[at] - level)
        values[at] -= level
    return values


@kernel
def _autocorrelation(values: Floats, lags: int, limit: float) -> Floats:
    sums, clipped = np.zeros(lags + 1), np.zeros(len(values))
    if limit > 0:
        for at in range(len(values)):
            clipped[at] = min(max(values[at] / limit, -1.0), 1.0)
            for lag in range(min(lags, at) + 1):
                sums[lag] += clipped[at] * clipped[at - lag]
    return sums / max(sums[0], 1e-300)
