"""The largest excursions that a series has made, and what they say of a new one.

An excursion is a stretch of readings on one side of what was usual, beyond the typical peak.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS

EXCURSIONS_MAX = 20
#: An excursion is over after so many ordinary readings.
PAUSE_READINGS = 8
#: Among the largest, an excursion of this age counts as half its size.
HALF_SIZE_DAYS = 30.0
#: As a precedent it counts for half after this many readings, within one to so many days,
#: and for half if it had this share of the size.
RECENT_READINGS, RECENT_DAYS_MAX, LIKE_SHARE = 1500.0, 10.0, 0.8
#: Schedules, in days: the period, how far a run may be off, and of what its age is a multiple.
SCHEDULES = (
    (1.0, 0.0, 1),
    (7.0, 0.0, 1),
    (14.0, 0.0, 1),
    (28.0, 0.0, 1),
    (30.44, 2.6, 1),  # a day of the month
    (30.44, 6.5, 7),  # such as its first Monday
    (91.31, 2.6, 1),
)
#: An excursion is scheduled if it came at this time of day in three of the last five periods, at
#: no less than this share of its size.
PERIODS, RUNS_MIN, RUN_SHARE_MIN = 5, 3, 0.65
#: Those must be this share of all such in that time, or a weekly job would fit any day of a month.
EXPLAINED_SHARE_MIN = 1 / 3
#: An excursion that lasts this long may be a working day.
WORKING_MINUTES_MIN = 120
SLACK_MINUTES = 40
DAY_MINUTES = 1440
MINUTES_MAX = SHARE_UNITS = 0xFFFF

EXCURSION = np.dtype(
    [
        ("start", "i4"),  # local minutes from the epoch
        ("size", "f4"),  # its largest offset, signed; 0 for none
        ("minutes", "u2"),
        ("held_share", "u2"),  # of `size` that it held, in `SHARE_UNITS`
    ]
)
PRECEDENT = np.dtype(
    [
        ("last_reading", "f8"),  # the number of the latest reading of `current`
        ("current", EXCURSION),
        ("past", EXCURSION, EXCURSIONS_MAX),
    ]
)


@borrowing_kernel
def note(precedent: Record, reading: float, local_ts: float, offset: float, held: float) -> None:
    """Take in a reading whose offset is beyond the typical peak."""
    current, minute = precedent.current, int(local_ts // 60)
    if reading - precedent.last_reading > PAUSE_READINGS or offset * current["size"] <= 0:
        _keep(precedent, minute)
        current.start, current["size"] = minute, 0.0
    precedent.last_reading = reading
    current.minutes = min(max(minute - current.start, 0), MINUTES_MAX)
    held = max(abs(held), abs(_size(current, True)))
    if abs(offset) > abs(current["size"]):
        current["size"] = offset
    current.held_share = SHARE_UNITS * min(1.0, held / (abs(current["size"]) + TINY))


@borrowing_kernel
def count_like(precedent: Record, local_ts: float, cadence: float, offset: float) -> float:
    """How many recent excursions went about as far as this offset, or further."""
    count = 0.0
    for at in range(EXCURSIONS_MAX):
        past = precedent.past[at]
        share = past["size"] / offset
        if share > 0:
            count += _recency(past, local_ts, cadence) / (1 + (LIKE_SHARE / share) ** 8)
    return count


@borrowing_kernel
def habit(precedent: Record, local_ts: float, cadence: float, sign: float, is_held: bool) -> float:
    """The size that five recent excursions have reached on one side, or have held there."""
    first = second = third = fourth = fifth = 0.0
    for at in range(EXCURSIONS_MAX):
        past = precedent.past[at]
        size = _size(past, is_held) * sign * _recency(past, local_ts, cadence)
        first, size = max(first, size), min(first, size)
        second, size = max(second, size), min(second, size)
        third, size = max(third, size), min(third, size)
        fourth, size = max(fourth, size), min(fourth, size)
        fifth = max(fifth, size)
    return fifth


@borrowing_kernel
def second_largest(precedent: Record, local_ts: float) -> float:
    first = second = 0.0
    for at in range(EXCURSIONS_MAX):
        size = _faded_size(precedent.past[at], int(local_ts // 60))
        first, second = max(first, size), max(second, min(first, size))
    return second


@borrowing_kernel
def is_scheduled(precedent: Record, local_ts: float, offset: float) -> bool:
    """Whether the series makes such an excursion at this time by one of the `SCHEDULES`."""
    earlier = 0
    for at in range(EXCURSIONS_MAX):
        earlier += _days_ago(precedent.past[at], local_ts, offset) > 0
    if earlier < RUNS_MIN:  # It nearly always is, and the search is slow.
        return False
    for period_days, slack_days, multiple_days in SCHEDULES:
        periods_seen = runs = alike = 0
        for at in range(EXCURSIONS_MAX):
            days = _days_ago(precedent.past[at], local_ts, offset)
            periods = round(days / period_days)
            if 1 <= periods <= PERIODS:
                alike += 1
                if abs(days - periods * period_days) <= slack_days and days % multiple_days == 0:
                    runs += not periods_seen >> periods & 1
                    periods_seen |= 1 << periods
        if runs >= RUNS_MIN and (slack_days == 0 or runs >= EXPLAINED_SHARE_MIN * alike):
            return True
    return False


@borrowing_kernel
def came_yesterday(precedent: Record, local_ts: float, offset: float) -> bool:
    """Whether it made such an excursion, hours long, at this time a day ago."""
    for at in range(EXCURSIONS_MAX):
        past = precedent.past[at]
        if past.minutes >= WORKING_MINUTES_MIN and _days_ago(past, local_ts, offset) == 1:
            return True
    return False


@borrowing_kernel
def _days_ago(past: Record, local_ts: float, offset: float) -> int:
    """The age of an excursion that went about as far at this time of day; else 0."""
    if not past["size"] / offset >= RUN_SHARE_MIN:
        return 0
    days, minutes = divmod(int(local_ts // 60) - past.start + SLACK_MINUTES, DAY_MINUTES)
    return int(days) if minutes <= past.minutes + 2 * SLACK_MINUTES else 0


@borrowing_kernel
def _keep(precedent: Record, minute: int) -> None:
    """Put the current excursion in place of the least one, if it is larger."""
    current, least, least_size = precedent.current, -1, np.float64(abs(precedent.current["size"]))
    for at in range(EXCURSIONS_MAX):
        size = np.float64(_faded_size(precedent.past[at], minute))
        if size < least_size:
            least, least_size = at, size
    if least >= 0:
        precedent.past[least] = current


@borrowing_kernel
def _faded_size(past: Record, minute: int) -> float:
    age_days = abs(minute - past.start) / DAY_MINUTES
    return float(abs(past["size"]) / (1 + age_days / HALF_SIZE_DAYS))


@borrowing_kernel
def _size(past: Record, is_held: bool) -> float:
    return float(past["size"] * (past.held_share / SHARE_UNITS if is_held else 1.0))


@borrowing_kernel
def _recency(past: Record, local_ts: float, cadence: float) -> float:
    half_life = min(max(RECENT_READINGS * cadence, DAY_SECONDS), RECENT_DAYS_MAX * DAY_SECONDS)
    age = (local_ts - 60.0 * (past.start + past.minutes)) / half_life
    return float(1 / (1 + age**2))
