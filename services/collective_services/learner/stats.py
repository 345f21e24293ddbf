"""The learner's running statistics of each series, updated as its readings enter history."""

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Keys, Records, Rows
from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.status import DECLARED, FRESH, LATE_INVALID, RATE, RowStatus
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.units import UNIT_TEXT
from collective_services.learner.history.published import INVALID, REPLACES, STATE, TWIN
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
        ("judged_only_ts", "f8"),  # up to this, history has no twins: it is from release 0.1
        ("state_code", "f8"),  # the hash of the latest state
        ("cadence", "f4"),  # the predictor's, as is `nature`
        ("mean_error", "f4"),
        ("worst_error", "f4"),
        ("unit_code", "u4"),
        ("unit", UNIT_TEXT),
        ("surprised", "?"),  # since the latest refit
        ("refit_backoff", "u1"),  # refits in a row after a surprise that found no better model
        ("nature", "u1"),
        ("is_rate", "?"),
        ("is_declared", "?"),  # to be a counter
        ("has_modes", "?"),
    ],
    align=True,
)

# A surprise is this many band widths outside the band: once in 10,000 readings of Gaussian noise.
_SURPRISE = 0.25
# Or it is so many mean errors, since a series that is flat between spikes has a band as wide.
_SURPRISE_MEAN_ERRORS, _MEAN_ERROR_RATE = 12.0, 0.02

_JUDGED, _LATE = RowStatus.JUDGED.value, RowStatus.LATE.value
_UNWANTED = RowStatus.REPEATED.value, RowStatus.REFUSED.value


@borrowing_kernel
def record_readings(
    stats: Records,
    series_keys: Keys,
    rows: Rows,
    readings: tuple[Bytes, Floats, Floats],
    forecasts: Records,
    keeps_published: bool,
    keys: Keys,
    points: Records,
) -> int:
    """Fill `keys` and `points` with what history keeps, two at most a row. Returns the number."""
    count, (row_kinds, ts, values) = 0, readings
    for at in range(len(rows)):
        forecast = forecasts[at]
        judged, value = forecast["status"] == _JUDGED, forecast["observed"]
        if rows[at] < 0:
            continue
        series = stats[rows[at]]
        series["nature"], series["cadence"] = (
            forecast["nature"],
            forecast["cadence"] or series["cadence"],
        )
        is_kept = judged or (forecast["status"] == _LATE and np.isfinite(value))
        is_as_published = is_kept and value == values[at]
        if keeps_published and not is_as_published and forecast["status"] not in _UNWANTED:
            keys[count] = series_keys[rows[at]] ^ TWIN
            _fill_twin(points[count], row_kinds[at], ts[at], values[at], forecast, is_kept)
            count += 1
        if not is_kept:
            continue
        point = points[count]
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
            series["is_declared"] = forecast["flags"] & DECLARED != 0
            series["has_modes"] |= forecast["mode"] > 0
    return count


@borrowing_kernel
def find_state_changes(
    stats: Records, rows: Rows, row_kinds: Bytes, values: Floats, found: Ints
) -> int:
    """Fill `found` with the readings that change their series' state, and return their number."""
    count = 0
    for at in range(len(rows)):
        is_state = rows[at] >= 0 and row_kinds[at] == RowKind.STATE
        if is_state and stats[rows[at]]["state_code"] != values[at]:
            stats[rows[at]]["state_code"], found[count] = values[at], at
            count += 1
    return count


@borrowing_kernel
def _fill_twin(
    twin: Record, row_kind: int, ts: float, value: float, forecast: Record, replaces: bool
) -> None:
    # A reading of a machine that is off has lost the status that said it was invalid.
    is_invalid = row_kind == RowKind.INVALID or forecast["status"] == RowStatus.INVALID
    is_invalid = is_invalid or forecast["flags"] & LATE_INVALID != 0 or not np.isfinite(value)
    twin["ts"], twin["value"], twin["below"], twin["above"] = ts, value, 0, 0
    twin["error"] = INVALID * is_invalid + STATE * (row_kind == RowKind.STATE) + REPLACES * replaces


@borrowing_kernel
def _note_error(series: Record, error: float, far_outside_band: bool) -> None:
    stands_out = error > _SURPRISE_MEAN_ERRORS * series["mean_error"]
    if series["readings"] > READINGS_MIN and (far_outside_band or stands_out):
        series["surprised"] = True
        if error > 2 * series["worst_error"]:  # A much larger error ends the backoff.
            series["refit_backoff"] = 0
        series["worst_error"] = max(series["worst_error"], error)
    series["mean_error"] += _MEAN_ERROR_RATE * (error + TINY - series["mean_error"])
