"""Extracting a series' seasonal shape, and backtesting such a shape on another series."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from collective_ai.families import Model, Readings
from collective_ai.runtime.forecasting.forecast import VALUE_MAX
from collective_ai.runtime.forecasting.learned import learned_model
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.learner.families.autoregression import lag_weights
from collective_services.learner.families.cycles import cycle
from collective_services.learner.jobs import Job, WorkDone
from collective_services.learner.refit.backtest import HELD_OUT_MAX, ModelBacktest
from collective_services.learner.refit.refitter import (
    READINGS_MIN,
    ScoredModel,
    compare_with_incumbent,
    period_of,
)

GAIN_MIN = 0.05
# A shape that explains less of a series than this is not its shape, whatever the backtest's luck.
_EXPLAINED_MIN = 0.5
_LAGS = 3
_WORK_PER_READING = 0.1


@dataclass(frozen=True)
class ModelTrial:
    """PASS: it forecasts better here. FAIL: it is malformed, or wrong here. Else UNKNOWN."""

    outcome: Literal["PASS", "FAIL", "UNKNOWN"]
    reason: str
    choice: ScoredModel | None = None  # the model as adapted to this series, with its figures
    explained: float = 0.0  # of a PASS: the share of the series' variance that the shape explains


def seasonal_shape(readings: Readings, active: Model | None) -> Job[Model | None]:
    """The series' own learned cycle, or else its week, or else its day."""
    period = period_of(active)
    if period and WEEK_SECONDS % period:
        return active
    for period_seconds in (WEEK_SECONDS, DAY_SECONDS):
        if readings.span_seconds >= period_seconds > 2 * readings.cadence_seconds:
            yield WorkDone(_WORK_PER_READING * len(readings))
            return cycle(readings, period_seconds)
    return active if period else None


def try_model(readings: Readings, foreign: Model, active: Model | None) -> Job[ModelTrial]:
    """Scale a model from elsewhere on the first readings, and backtest it on the rest."""
    try:
        learned_model(**foreign)
    except (TypeError, ValueError, OverflowError) as error:
        return ModelTrial("FAIL", f"the model is malformed: {error}")
    if not period_of(foreign) or "template" not in foreign:
        return ModelTrial("FAIL", "the model has no seasonal shape")
    if len(readings) < READINGS_MIN:
        return ModelTrial("UNKNOWN", f"a backtest needs {READINGS_MIN} readings")
    test = ModelBacktest(readings, min(len(readings) // 2, HELD_OUT_MAX))
    choice = yield from compare_with_incumbent(
        test, "borrowed", _adapted(foreign, test.training)[0], active
    )
    model, explained = _adapted(foreign, readings)
    yield WorkDone(_WORK_PER_READING * (len(readings) + len(model["template"])))
    choice = replace(choice, model=model)
    if explained >= _EXPLAINED_MIN and choice.gain > GAIN_MIN:
        return ModelTrial("PASS", f"it lowers the error by {choice.gain:.0%}", choice, explained)
    if explained >= _EXPLAINED_MIN and choice.gain > -GAIN_MIN:
        return ModelTrial(
            "UNKNOWN", "it fits, and forecasts no better than the model in use", choice
        )
    if readings.span_seconds < min(foreign["period_seconds"], DAY_SECONDS):
        return ModelTrial("UNKNOWN", "the readings cover too little of its cycle", choice)
    reason = (
        "it does not have the series' shape" if explained < _EXPLAINED_MIN else "it forecasts worse"
    )
    return ModelTrial("FAIL", reason, choice)


def _adapted(foreign: Model, readings: Readings) -> tuple[Model, float]:
    """The model in this series' scale and with its memory, and the variance that it explains."""
    template = np.asarray(foreign["template"], np.float64)
    clock = readings.local_ts if foreign.get("on_local_time") else readings.ts
    phase = (clock - foreign.get("origin", 0.0)) / foreign["period_seconds"] % 1
    shape = template[np.minimum((phase * len(template)).astype(np.int64), len(template) - 1)]
    shape_off, values_off = shape - shape.mean(), readings.values - readings.values.mean()
    power, shared = shape_off @ shape_off, shape_off @ values_off
    if not (power > 0 and shared > 0):
        return foreign, 0.0
    scale = shared / power
    scaled = readings.values.mean() + scale * (template - shape.mean())
    model = foreign | {
        "template": scaled.clip(-VALUE_MAX, VALUE_MAX).tolist(),
        "weights": lag_weights(values_off - scale * shape_off, _LAGS),
    }
    return model, float(scale * shared / (values_off @ values_off))
