"""When a series is due for a refit: after a surprise, with a backoff, or as a routine."""

from collective_ai.runtime.arrays import Floats, Records
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.learner.refit.refitter import READINGS_MIN

#: The most history that a refit reads.
WINDOW_SECONDS = 3 * WEEK_SECONDS
# After a surprise, a series waits for so many readings, doubled for each refit that found nothing.
_REFIT_WAIT_READINGS, REFIT_BACKOFF_MAX = 8, 9
# The refit reads enough history to hold three surprises, if they recur at the latest interval.
_SURPRISE_WINDOWS, _SURPRISE_READINGS = 4, 8192

NOT_DUE, ROUTINE, SURPRISED = 0.0, 1.0, 2.0
# A job shows its period at its third surprise, so a backoff of up to 3 is still promising.
PROMISING = SURPRISED + 1 / (2 + 3)


@borrowing_kernel
def rate_urgency(stats: Records, urgency: Floats) -> None:
    """`ROUTINE` or `SURPRISED`, plus a fraction that orders the series within each."""
    for row in range(len(stats)):
        series, urgency[row] = stats[row], NOT_DUE
        new_readings = series["readings"] - series["refit_readings"]
        if series["readings"] < READINGS_MIN or is_refit_blocked(stats, row):
            continue
        if series["surprised"] and new_readings >= _REFIT_WAIT_READINGS << series["refit_backoff"]:
            urgency[row] = SURPRISED + 1 / (2 + series["refit_backoff"])
        elif _routine_is_due(stats, row):
            urgency[row] = ROUTINE + new_readings / (1 + new_readings)


@borrowing_kernel
def is_refit_blocked(stats: Records, row: int) -> bool:
    """History does not say which mode a reading had, so series with modes are never refitted."""
    return bool(stats[row]["has_modes"] or stats[row]["last_ts"] < stats[row]["held_until_ts"])


@borrowing_kernel
def _routine_is_due(stats: Records, row: int) -> bool:
    """Whenever its history has doubled, and at least weekly."""
    series = stats[row]
    new = series["readings"] - series["routine_readings"]
    a_week_on = series["last_ts"] - series["routine_ts"] >= WEEK_SECONDS
    return bool(new >= READINGS_MIN and (new >= series["routine_readings"] or a_week_on))


def begin_refit(stats: Records, row: int) -> tuple[float, bool]:
    """Note that a refit starts. Returns how many seconds to read, and whether it is routine."""
    series, routine = stats[row], _routine_is_due(stats, row)
    if routine:
        seconds = WINDOW_SECONDS
        series["routine_ts"], series["routine_readings"] = series["last_ts"], series["readings"]
        series["refit_backoff"] //= 2
        series["worst_error"] /= 2
    else:
        cadence = (series["last_ts"] - series["first_ts"]) / series["readings"]
        since_last = series["last_ts"] - series["refit_ts"]
        seconds = max(_SURPRISE_WINDOWS * since_last, _SURPRISE_READINGS * cadence)
        series["refit_backoff"] = min(series["refit_backoff"] + 1, REFIT_BACKOFF_MAX)
    series["refit_ts"], series["refit_readings"] = series["last_ts"], series["readings"]
    series["surprised"] = False
    return min(float(seconds), WINDOW_SECONDS), routine
