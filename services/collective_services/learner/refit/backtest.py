"""How well a model would have done on readings that it was not fitted on.

The candidate runs through the predictor's own kernel. Its error is the mean of two parts, each of
which is the mean absolute error when noise is Gaussian: the forecast's, and the band's interval
score. So a model gains by foreseeing a rare spike, and loses by hiding faults in a wide band.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from collective_ai.families import Model, Readings
from collective_ai.runtime.arrays import Floats, Records
from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.forecasting.forecaster import FORECASTER, forecast_readings
from collective_ai.runtime.forecasting.learned import learned_model
from collective_ai.runtime.kernels import kernel
from collective_services.learner.robust import median

# A week of readings that come every ten seconds.
HELD_OUT_MAX = 2**16
_WARM_UP_READINGS = 256
# A 99% band that is missed costs 1 / 0.01 times the miss; for Gaussian noise that, with the band's
# half-width, comes to 3.62 mean absolute errors.
_MISS_WEIGHT, _GAUSSIAN_SCORE = 100.0, 3.62
# One fault, which no model foresaw, must not drown all else. In typical half-widths.
_MISS_MAX = 10.0
# Of the series' range. On a flat stretch every model is exact, and none may win by rounding.
_ERROR_MIN = 1e-6
_WORK_PER_RUN, _WORK_PER_READING = 70.0, 0.1


@dataclass(frozen=True)
class ModelBacktest:
    """The last `held_out` of some readings, on which to compare models."""

    readings: Readings
    held_out: int
    warm_up: int = _WARM_UP_READINGS

    @property
    def training(self) -> Readings:
        return self.readings[: -self.held_out]

    @property
    def work(self) -> float:
        """Of one call of `error_of`."""
        return _WORK_PER_RUN + _WORK_PER_READING * min(
            self.held_out + self.warm_up, len(self.readings)
        )

    @cached_property
    def recorded_error(self) -> float:
        """The error of the forecasts really made; infinite if most readings had none."""
        test = self.readings[-self.held_out :]
        return self._error(test.predicted, test.lower, test.upper)

    def error_of(self, model: Model | None) -> float:
        """None, like the empty model, is the online model alone."""
        run = self.readings[-self.held_out - self.warm_up :]
        test = forecasts_of(run, model)[-self.held_out :]
        return self._error(test["predicted"].copy(), test["lower"].copy(), test["upper"].copy())

    def _error(self, predicted: Floats, lower: Floats, upper: Floats) -> float:
        values = self.readings.values[-self.held_out :]
        return max(_mean_error(values, predicted, lower, upper, self._miss_max), self._error_min)

    @cached_property
    def _miss_max(self) -> float:
        test = self.readings[-self.held_out :]
        widths = test.upper - test.lower
        return _MISS_MAX * median(widths[~np.isnan(widths)]) / 2

    @cached_property
    def _error_min(self) -> float:
        return _ERROR_MIN * float(np.ptp(self.readings.values))


def forecasts_of(run: Readings, model: Model | None) -> Records:
    """What a new forecaster, with that model beside it, makes of each reading."""
    rows, forecasts = np.zeros(len(run), np.int64), np.zeros(len(run), FORECAST)
    forecasts["cadence"] = run.cadence_seconds
    forecast_readings(
        np.zeros(1, FORECASTER),
        rows,
        learned_model(**model or {}),
        rows - (not model),
        run.ts,
        run.local_ts,
        run.values,
        forecasts,
    )
    return forecasts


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
