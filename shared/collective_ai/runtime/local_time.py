"""Wall-clock time in a timezone, as seconds: days and weeks then repeat across daylight saving."""

import datetime as dt
from functools import lru_cache
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np

from collective_ai.runtime.arrays import Floats, Mask
from collective_ai.runtime.settings.rooms import OffWhen, Weekday
from collective_ai.runtime.times import DAY_SECONDS

# Clocks are changed on a quarter of an hour of UTC, so one look-up serves a whole quarter.
_QUARTER_SECONDS = 900
_EPOCH = dt.date(1970, 1, 1)
_WEEKDAYS = get_args(Weekday)


def local_times(ts: Floats, timezone: str) -> Floats:
    """Each time plus the zone's offset from UTC at that time."""
    if timezone == "UTC" or not len(ts):
        return ts
    quarters = (ts // _QUARTER_SECONDS).astype(np.int64)
    if quarters.min() == quarters.max():
        return ts + _offset_seconds(timezone, int(quarters[0]))
    distinct, which = np.unique(quarters, return_inverse=True)
    offsets = np.array([_offset_seconds(timezone, quarter) for quarter in distinct.tolist()])
    local_ts: Floats = ts + offsets[which]
    return local_ts


def in_calendar(rule: OffWhen, local_ts: Floats) -> Mask:
    """Which local times meet all of a rule's `between`, `days` and `dates`."""
    days, seconds = np.divmod(local_ts, DAY_SECONDS)
    found = np.ones(len(local_ts), np.bool_)
    if rule.between:
        start, end = (at.hour * 3600 + at.minute * 60 + at.second for at in rule.between)
        found &= (seconds - start) % DAY_SECONDS < (end - start) % DAY_SECONDS
    if rule.days:
        weekdays = (days + _EPOCH.weekday()) % len(_WEEKDAYS)
        found &= np.isin(weekdays, [_WEEKDAYS.index(day) for day in rule.days])
    if rule.dates:
        found &= np.isin(days, [(date - _EPOCH).days for date in rule.dates])
    return found


@lru_cache(maxsize=4096)
def _offset_seconds(timezone: str, quarter: int) -> float:
    offset = dt.datetime.fromtimestamp(quarter * _QUARTER_SECONDS, ZoneInfo(timezone)).utcoffset()
    return offset.total_seconds() if offset else 0.0
