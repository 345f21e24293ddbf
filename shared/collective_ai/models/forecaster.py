"""The online forecaster: each reading is predicted from earlier ones, then learned from."""

import numpy as np
from numpy.typing import NDArray

from collective_ai.kernels import kernel
from collective_ai.models import learned
from collective_ai.models.forecast import FORECAST

FORECASTER = np.dtype(
    [("level", "f8"), ("slow", "f8"), ("error", "f8"), ("readings", "u4")], align=True
)


@kernel
def forecast_readings(
    states: NDArray[np.void],
    rows: NDArray[np.int64],
    models: NDArray[np.void],
    model_rows: NDArray[np.int64],
    ts: NDArray[np.float64],
    local_ts: NDArray[np.float64],
    values: NDArray[np.float64],
    forecasts: NDArray[np.void],
) -> None:
    """Fill `forecasts[i]`, all but its verdict, for each reading whose row is not -1."""
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        state, out, value = states[rows[i]], forecasts[i], values[i]
        if state.readings == 0:
            state.level = state.slow = value
        state.readings += 1
        rate = max(0.01, 1 / state.readings)
        predicted, usual = state.level, state.slow
        if model_rows[i] >= 0:
            model = models[model_rows[i]]
            at = learned.bin_at(model, ts[i], local_ts[i])
            rival = learned.usual_value(model, at) + learned.carried_over(model)
            if model.readings > 0:
                model.error += max(0.01, 1 / model.readings) * (abs(value - rival) - model.error)
                predicted, usual = rival, learned.usual_value(model, at)
            learned.follow(model, at, value)
        out.observed, out.predicted, out.usual = value, predicted, usual
        out.lower, out.upper = predicted - 3.3 * state.error, predicted + 3.3 * state.error
        out.confidence = state.readings / (state.readings + 30)
        state.error += rate * (abs(value - predicted) - state.error)
        state.level += 0.3 * (value - state.level)
        state.slow += rate * (value - state.slow)


def forecast_ahead(
    state: NDArray[np.void],
    model: NDArray[np.void],
    ts: NDArray[np.float64],
    local_ts: NDArray[np.float64],
) -> NDArray[np.void]:
    """Forecast one series at future times, changing nothing.

    `state` holds one `FORECASTER` record and `model` one `LEARNED` record or none.
    """
    ahead = np.zeros(len(ts), FORECAST)
    ahead["observed"] = np.nan
    ahead["predicted"] = ahead["usual"] = state["level"]
    ahead["lower"] = state["level"] - 3.3 * state["error"]
    ahead["upper"] = state["level"] + 3.3 * state["error"]
    return ahead
