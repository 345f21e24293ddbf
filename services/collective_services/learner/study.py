"""What the learner notes of each series as readings pass, and when a series is due for a refit."""

import numpy as np

from collective_ai.runtime.arrays import Floats, Keys, Records, Rows
from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.status import FRESH, RATE, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.learner.refit.periods import WEEK_SECONDS
from collective_services.learner.refit.refit import READINGS_MIN

STUDY = np.dtype(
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
        ("interval", "f4"),  # the usual seconds between readings
        ("mean_error", "f4"),
        ("worst_error", "f4"),
        ("unit", "S16"),
        ("surprised", "?"),  # since the latest refit
        ("fruitless", "u1"),  # refits in a row that a surprise caused and that found nothing
        ("unit_is_fresh", "?"),
        ("is_rate", "?"),
        ("has_modes", "?"),
    ],
    align=True,
)
WINDOW_SECONDS = 3 * WEEK_SECONDS

# In widths of the band, beyond it: once in 10,000 readings of Gaussian noise.
_SURPRISE = 0.25
# Where a series is flat between spikes, its band can be as wide as they are.
_SURPRISE_MEAN_ERRORS, _MEAN_ERROR_RATE = 12.0, 0.02
# After a surprise, a series waits for so many readings, doubled for each fruitless refit.
_PATIENCE_READINGS, FRUITLESS_MAX = 8, 9
# A surprise is studied with enough history to show it three times, if the last was its twin.
_SURPRISE_WINDOWS, _SURPRISE_READINGS = 4, 8192

# A longer pause counts as so many usual intervals.
_INTERVALS_MAX, _INTERVAL_RATE = 4.0, 0.01

# Looking a unit up costs more than all else, so it is done once in so many readings.
_UNIT_READINGS = 64

NOT_DUE, ROUTINE, SURPRISED = 0.0, 1.0, 2.0
# A job shows its period at its third surprise, so three fruitless refits say nothing yet.
PROMISING = SURPRISED + 1 / (2 + 3)
_JUDGED, _LATE = RowStatus.JUDGED.value, RowStatus.LATE.value


@borrowing_kernel
def take_in(
    studies: Records,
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
        if rows[at] < 0 or not (judged or (forecast["status"] == _LATE and np.isfinite(value))):
            continue
        study, point = studies[rows[at]], points[count]
        if not study["readings"]:
            study["first_ts"] = study["last_ts"] = study["refit_ts"] = ts[at]
            study["comparable_ts"] = study["held_until_ts"] = -np.inf
        elif forecast["flags"] & FRESH:
            study["comparable_ts"] = ts[at]
        if ts[at] > study["last_ts"]:
            _note_interval(study, ts[at] - study["last_ts"])
        study["first_ts"] = min(study["first_ts"], ts[at])
        study["last_ts"] = max(study["last_ts"], ts[at])
        study["readings"] += 1
        study["unit_is_fresh"] &= study["readings"] % _UNIT_READINGS != 0
        keys[count], point["ts"], point["value"] = series_keys[rows[at]], ts[at], value
        point["error"] = point["below"] = point["above"] = np.nan
        count += 1
        if judged:
            predicted, lower, upper = forecast["predicted"], forecast["lower"], forecast["upper"]
            point["error"] = predicted - value
            point["below"], point["above"] = predicted - lower, upper - predicted
            outside = max(lower - value, value - upper) > _SURPRISE * (upper - lower)
            _note_error(study, abs(predicted - value), outside)
            study["is_rate"] = forecast["flags"] & RATE != 0
            study["has_modes"] |= forecast["mode"] > 0
    return count


@borrowing_kernel
def _note_interval(study: Record, step: float) -> None:
    """Neither an outage nor history that is sent twice may change a series' cadence."""
    if not study["interval"]:
        study["interval"] = step
    elif study["readings"] < READINGS_MIN:
        study["interval"] += (step - study["interval"]) / study["readings"]
    else:
        step = min(step, _INTERVALS_MAX * study["interval"])
        study["interval"] += _INTERVAL_RATE * (step - study["interval"])


@borrowing_kernel
def _note_error(study: Record, error: float, far_outside_band: bool) -> None:
    stands_out = error > _SURPRISE_MEAN_ERRORS * study["mean_error"]
    if study["readings"] > READINGS_MIN and (far_outside_band or stands_out):
        study["surprised"] = True
        if error > 2 * study["worst_error"]:  # Something new, whatever came of lesser surprises.
            study["fruitless"] = 0
        study["worst_error"] = max(study["worst_error"], error)
    study["mean_error"] += _MEAN_ERROR_RATE * (error + TINY - study["mean_error"])


@borrowing_kernel
def rate_urgency(studies: Records, urgency: Floats) -> None:
    """`ROUTINE` or `SURPRISED`, plus a fraction that orders the series within each."""
    for row in range(len(studies)):
        study, urgency[row] = studies[row], NOT_DUE
        unstudied = study["readings"] - study["refit_readings"]
        if study["readings"] < READINGS_MIN or is_barred(studies, row):
            continue
        if study["surprised"] and unstudied >= _PATIENCE_READINGS << study["fruitless"]:
            urgency[row] = SURPRISED + 1 / (2 + study["fruitless"])
        elif _routine_is_due(studies, row):
            urgency[row] = ROUTINE + unstudied / (1 + unstudied)


@borrowing_kernel
def is_barred(studies: Records, row: int) -> bool:
    """History does not say which mode a reading had, so series with modes are never refitted."""
    return bool(
        studies[row]["has_modes"] or studies[row]["last_ts"] < studies[row]["held_until_ts"]
    )


@borrowing_kernel
def _routine_is_due(studies: Records, row: int) -> bool:
    """Whenever its history has doubled, and at least weekly."""
    study = studies[row]
    new = study["readings"] - study["routine_readings"]
    a_week_on = study["last_ts"] - study["routine_ts"] >= WEEK_SECONDS
    return bool(new >= READINGS_MIN and (new >= study["routine_readings"] or a_week_on))


def begin_refit(studies: Records, row: int) -> tuple[float, bool]:
    """Note that a refit starts. Returns how many seconds to read, and whether it is routine."""
    study, routine = studies[row], _routine_is_due(studies, row)
    if routine:
        seconds = WINDOW_SECONDS
        study["routine_ts"], study["routine_readings"] = study["last_ts"], study["readings"]
        study["fruitless"] //= 2
        study["worst_error"] /= 2
    else:
        cadence = (study["last_ts"] - study["first_ts"]) / study["readings"]
        since_last = study["last_ts"] - study["refit_ts"]
        seconds = max(_SURPRISE_WINDOWS * since_last, _SURPRISE_READINGS * cadence)
        study["fruitless"] = min(study["fruitless"] + 1, FRUITLESS_MAX)
    study["refit_ts"], study["refit_readings"] = study["last_ts"], study["readings"]
    study["surprised"] = False
    return min(float(seconds), WINDOW_SECONDS), routine
