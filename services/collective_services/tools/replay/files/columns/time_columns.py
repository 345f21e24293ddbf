"""Which columns hold a row's time: one, or a date and a time of day."""

import re

from collective_services.tools.replay.files.columns.time_spellings import (
    CLOCK,
    DATE_PARTS,
    MIDNIGHT,
    SMALL_NUMBER,
    holds_days,
    holds_fractions,
    holds_hours,
    holds_offsets,
    joined_date,
)
from collective_services.tools.replay.files.headers import TIME_NAMES, keyword
from collective_services.tools.replay.files.tables import Column

_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d([.,]\d+)?( ?[AaPp][Mm])?")
_CLOCK_NAMES = ("time", "hour", "hr", "hhmm", "hhmmss", "timeofday")
_BARE_CLOCK = re.compile(r"(^|[ T])\d\d?:\d\d(:\d\d(\.\d+)?)?( [AP]M)?$")
_MINUTE_NAMES = ("minute", "min")
_EPOCH_NAME = re.compile(r"time|stamp|epoch|unix|clock")
_EPOCH = re.compile(r"[12]\d{9}(\d{3}){0,3}(\.\d+)?")


def find_time(columns: list[Column], time_key: str | None) -> list[Column]:
    """The columns of a date, then of any time of day, then of any offset. Empty if none."""
    found = _date_and_clock(columns, time_key)
    parts = list(filter(None, (_called(columns, (word,)) for word in DATE_PARTS)))
    if len(parts) == len(DATE_PARTS) and not (found and found[0].holds_dates):
        rest = [column for column in columns if column not in parts]
        date = joined_date(parts)
        found = [*parts, *_clock_of(date, rest)] if date.holds_dates else found
    return found + _offset_of(found, columns)


def _date_and_clock(columns: list[Column], time_key: str | None) -> list[Column]:
    dated = [column for column in columns if column.holds_dates]
    found = _called(columns, (keyword(time_key), *TIME_NAMES) if time_key else TIME_NAMES)
    days = [column for column in columns if column is not found and holds_days(column)]
    if found and days and not found.is_called("date") and _holds_clocks(found, days[0]):
        found = days[0]
    elif not found or (dated and found.mostly(SMALL_NUMBER.fullmatch)):
        # Beside dates, a `time` like 45 is how long something took.
        found = next(iter(dated or filter(_holds_epochs, columns)), None)
    if not found or not holds_days(found):
        return [found] if found else []
    return [found, *_clock_of(found, columns)]


def _holds_epochs(column: Column) -> bool:
    """A count of bytes may look like one, so the name must say so too."""
    return bool(_EPOCH_NAME.search(keyword(column.name))) and column.mostly(_EPOCH.fullmatch)


def _clock_of(date: Column, columns: list[Column]) -> list[Column]:
    clocks = [c for c in columns if c is not date and _holds_clocks(c, date)]
    clock = _called(clocks, _CLOCK_NAMES) or next(iter(clocks), None)
    minute = _called(columns, _MINUTE_NAMES) if clock and holds_hours(clock) else None
    if minute and not minute.mostly(re.compile(r"[0-5]?\d").fullmatch):
        minute = None
    return list(filter(None, [clock, minute]))


def _offset_of(time: list[Column], columns: list[Column]) -> list[Column]:
    """A column that gives each row's offset, where the time itself says nothing of its zone."""
    if (
        not time
        or not time[-1].mostly(_BARE_CLOCK.search)
        or re.search("(?i)utc|gmt", time[-1].name)
    ):
        return []
    return [column for column in columns if holds_offsets(column)][:1]


def _called(columns: list[Column], words: tuple[str, ...]) -> Column | None:
    return next((c for word in words for c in columns if c.is_called(word)), None)


def _holds_clocks(column: Column, date: Column) -> bool:
    is_named = keyword(column.name) in _CLOCK_NAMES
    if date.mostly(MIDNIGHT.search):
        # The first rows of a long table may all be at midnight by chance.
        return is_named and column.mostly(CLOCK.match)
    if column.mostly(CLOCK.match):
        return True
    # One row a day needs no time of day, so its `time` or `hour` is a measurement.
    days_repeat = len(set(date.sample)) < len(date.sample)
    if column.mostly(_DOTTED_CLOCK.fullmatch):
        # As a date, the day would change first and the year last.
        return is_named or len(set(column.sample)) > len(set(date.sample))
    return is_named and days_repeat and (holds_fractions(column) or _all_are_clocks(column))


def _all_are_clocks(column: Column) -> bool:
    """Whether every cell is like 8, 8.30, 830 or 83000, and not a duration like 75."""
    hour = r"([01]?\d|2[0-4])"
    shape = hour if holds_hours(column) else rf"{hour}\.[0-5]\d|{hour}?([0-5]?\d|([0-5]\d){{1,2}})"
    cells = list(filter(None, column.sample))
    is_hour = keyword(column.name) != "time" or not holds_hours(column)
    return is_hour and bool(cells) and all(re.fullmatch(shape, cell) for cell in cells)
