"""Which periods a refit tries, and the share by which a model of each must lower the error."""

from collective_ai.families import Readings
from collective_ai.runtime.forecasting.learned import PERIOD_SECONDS_MIN
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.learner.refit.periods import (
    Recurrence,
    periods_of_errors,
    recurring_jumps,
)

# A template displaces the online model's profiles, so a narrow win is not worth having.
GAIN_MIN = 0.25
# A job's runs are rare, so foreseeing them gains little; and they have proved their period.
GAIN_MIN_FOR_SCHEDULED_JOB = 0.04
_GAIN_MIN_TO_RENEW = 0.15
# A daily rise that lasts longer is the working day, which the online model learns.
_JOB_SECONDS_MAX = 4 * 3600.0
_SAME_PERIOD_SHARE = 0.02


def candidate_periods(
    readings: Readings, active_period: float | None, calendar_gain_min: float
) -> dict[float, float]:
    """The gain needed, by period."""
    jumps, gains = recurring_jumps(readings), {}
    for period in periods_of_errors(readings):
        if not (jumps and is_about(period, jumps.period_seconds)):  # jumps measure it better
            gains[period] = GAIN_MIN if period % DAY_SECONDS else calendar_gain_min
    if jumps:
        gains[jumps.period_seconds] = (
            GAIN_MIN_FOR_SCHEDULED_JOB if _is_job(jumps) else calendar_gain_min
        )
    if active_period:
        for period in gains:
            if period > 1.5 * active_period and _is_multiple(period, active_period):
                gains[period] = max(gains[period], GAIN_MIN)
        gains[active_period] = _GAIN_MIN_TO_RENEW
    return {period: gain for period, gain in gains.items() if period >= PERIOD_SECONDS_MIN}


def weekly_candidate(readings: Readings, calendar_gain_min: float) -> dict[float, float]:
    """For a series with a daily pattern. In its second week, one odd day is all that is known."""
    weeks = readings.span_seconds / WEEK_SECONDS
    return {WEEK_SECONDS: calendar_gain_min / (3 if weeks > 2 else 1)} if weeks > 1 else {}


def is_about(period: float | None, other: float | None) -> bool:
    return bool(period and other and abs(period - other) <= _SAME_PERIOD_SHARE * other)


def _is_multiple(period: float, of: float) -> bool:
    return is_about(period, round(period / of) * of)


def _is_job(jumps: Recurrence) -> bool:
    is_daily = jumps.period_seconds % DAY_SECONDS == 0
    return not is_daily or jumps.duration_seconds <= _JOB_SECONDS_MAX
