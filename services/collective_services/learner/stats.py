"""The learner's running statistics of each series, updated as its readings enter history."""

import numpy as np

from collective_ai.runtime.arrays import Floats, Keys, Records, Rows
from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.status import FRESH, RATE, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.units import UNIT_TEXT
from collective_services.learner.refit.refitter import READINGS_MIN

SERIES_STATS = np.dtype(
    [
        ("first_ts", "f8"),
        ("last_ts", "f8"),
        ("readings", "i8"),  # those in history
        ("comparable_ts", "f8"),  # earlier history is in another unit: a level, not a rate
        ("held_until_ts", "f8"),  # no refit before this, after a rollback
        ("refit_ts", "f8"),  # `last_ts` and `readings` at the latest refit
        ("refit_readings", "i8"),
        ("routine_ts", "f8"),  # and at the latest one that read all three weeks
        ("routine_readings", "i8"),
        ("cadence", "f4"),  # the predictor's, as is `nature`
        ("mean_error", "f4"),
        ("worst_error", "f4"),
        ("unit_code", "u4"),
        ("unit", UNIT_TEXT),
        ("surprised", "?"),  # since the latest refit
        ("refit_backoff", "u1"),  # refits in a row after a surprise that found no better model
        ("nature", "u1"),
        ("is_rate", "?"),
        ("has_modes", "?"),
    ],
    align=True,
)

# A surprise is this many band widths outside the band: once in 10,000 readings of Gaussian noise.
_SURPRISE = 0.25
# Or it is so many mean errors, since a series that is flat between spikes has a band as wide.
_SURPRISE_MEAN_ERRORS, _MEAN_ERROR_RATE = 12.0, 0.02

_JUDGED, _LATE = RowStatus.JUDGED.value, RowStatus.LATE.value


@borrowing_kernel
def record_readings(
    stats: Records,
    series_keys: Keys,
    rows: Rows,
    ts: Floats,
    forecasts: Records,
    keys: Keys,
    points: Records,
) -> int:
    """Fill `keys` and `points` with the readings that history keeps, and return their number."""
    count = 0
    for at in range(len(rows)):
        forecast = forecasts[at]
        judged, value = forecast["status"] == _JUDGED, forecast["observed"]
        if rows[at] < 0:
            continue
        series, point = stats[rows[at]], points[count]
        series["nature"], series["cadence"] = (
            forecast["nature"],
            forecast["cadence"] or series["cadence"],
        )
        if not (judged or (forecast["status"] == _LATE and np.isfinite(value))):
            continue
        if not series["readings"]:
            series["first_ts"] = series["last_ts"] = series["refit_ts"] = ts[at]
            series["comparable_ts"] = series["held_until_ts"] = -np.inf
        elif forecast["flags"] & FRESH:
            series["comparable_ts"] = ts[at]
        series["first_ts"] = min(series["first_ts"], ts[at])
        series["last_ts"] = max(series["last_ts"], ts[at])
        series["readings"] += 1
        keys[count], point["ts"], point["value"] = series_keys[rows[at]], ts[at], value
        point["error"] = point["below"] = point["above"] = np.nan
        count += 1
        if judged:
            predicted, lower, upper = forecast["predicted"], forecast["lower"], forecast["upper"]
            point["error"] = predicted - value
            point["below"], point["above"] = predicted - lower, upper - predicted
            outside = max(lower - value, value - upper) > _SURPRISE * (upper - lower)
            _note_error(series, abs(predicted - value), outside)
            series["is_rate"] = forecast["flags"] & RATE != 0
            series["has_modes"] |= forecast["mode"] > 0
    return count


@borrowing_kernel
def _note_error(series: Record, error: float, far_outside_band: bool) -> None:
    stands_out = error > _SURPRISE_MEAN_ERRORS * series["mean_error"]
    if series["readings"] > READINGS_MIN and (far_outside_band or stands_out):
        series["surprised"] = True
        if error > 2 * series["worst_error"]:  # A much larger error ends the backoff.
            series["refit_backoff"] = 0
        series["worst_error"] = max(series["worst_error"], error)
    series["mean_error"] += _MEAN_ERROR_RATE * (error + TINY - series["mean_error"])
