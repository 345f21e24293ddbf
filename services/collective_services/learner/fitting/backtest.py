"""How well a model would have done on readings that it was not fitted on.

The candidate runs through the predictor's own kernel. Its error is the mean of two parts, each of
which is the mean absolute error when noise is Gaussian: the forecast's, and the band's interval
score. So a model gains by foreseeing a rare spike, and loses by hiding faults in a wide band.
"""

from dataclasses import dataclass

import numpy as np

from collective_ai.arrays import Floats
from collective_ai.families import Model, Readings
from collective_ai.kernels import kernel
from collective_ai.models.forecast import FORECAST
from collective_ai.models.forecaster import FORECASTER, forecast_readings
from collective_ai.models.learned import learned_model
from collective_services.learner.fitting.robust import typical

HELD_OUT_MAX = 2**14
_WARM_UP_READINGS = 256
# A 99% band that is missed costs 1 / 0.01 times the miss; for Gaussian noise that, with the band's
# half-width, comes to 3.62 mean absolute errors.
_MISS_WEIGHT, _GAUSSIAN_SCORE = 100.0, 3.62
# One fault, which no model foresaw, must not drown all else. In typical half-widths.
_MISS_MAX = 10.0
_WORK_PER_RUN, _WORK_PER_READING = 100.0, 0.15


@dataclass(frozen=True)
class Backtest:
    """The last `held_out` of some readings, on which to compare models."""

    readings: Readings
    held_out: int

    @property
    def training(self) -> Readings:
        return self.readings[: -self.held_out]

    @property
    def work(self) -> float:
        """Of one call of `error_of`."""
        return _WORK_PER_RUN + _WORK_PER_READING * (self.held_out + _WARM_UP_READINGS)

    def recorded_error(self) -> float:
        """The error of the forecasts really made; infinite if most readings had none."""
        test = self.readings[-self.held_out :]
        return self._error(test.predicted, test.lower, test.upper)

    def error_of(self, model: Model | None) -> float:
        """None is the online model alone. Raises ValueError or TypeError for a malformed model."""
        run = self.readings[-self.held_out - _WARM_UP_READINGS :]
        rows, forecasts = np.zeros(len(run), np.int64), np.zeros(len(run), FORECAST)
        forecast_readings(
            np.zeros(1, FORECASTER),
            rows,
            learned_model(**model or {}),
            rows - (model is None),
            run.ts,
            run.local_ts,
            run.values,
            forecasts,
        )
        test = forecasts[-self.held_out :]
        return self._error(test["predicted"].copy(), test["lower"].copy(), test["upper"].copy())

    def _error(self, predicted: Floats, lower: Floats, upper: Floats) -> float:
        test = self.readings[-self.held_out :]
        widths = test.upper - test.lower
        miss_max = _MISS_MAX * typical(widths[~np.isnan(widths)]) / 2
        return _mean_error(test.values, predicted, lower, upper, miss_max)


@kernel
def _mean_error(
    values: Floats, predicted: Floats, lower: Floats, upper: Floats, miss_max: float
) -> float:
    total, count = 0.0, 0
    for at in range(len(values)):
        miss = min(max(lower[at] - values[at], values[at] - upper[at], 0.0), miss_max)
        band_score = ((upper[at] - lower[at]) / 2 + _MISS_WEIGHT * miss) / _GAUSSIAN_SCORE
        error = (abs(values[at] - predicted[at]) + band_score) / 2
        if not np.isnan(error):
            total, count = total + error, count + 1
    return total / count if 2 * count > len(values) else np.inf
