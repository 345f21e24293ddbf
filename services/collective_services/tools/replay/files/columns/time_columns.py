"""Which columns hold a row's time: one, or a date and a time of day."""

import re
from dataclasses import replace

from collective_services.tools.replay.files.headers import TIME_NAMES, keyword
from collective_services.tools.replay.files.sql import quoted
from collective_services.tools.replay.files.tables import Column

_SMALL_NUMBER = re.compile(r"\d{1,7}([.,]\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_CLOCK = re.compile(r"\d{1,2}:\d\d")
_MIDNIGHT = re.compile(r"[ T]00:00(:00(\.0+)?)?$")
_DOTTED_CLOCK = re.compile(r"([01]?\d|2[0-3])\.[0-5]\d\.[0-5]\d([.,]\d+)?( ?[AaPp][Mm])?")
_CLOCK_NAMES = ("time", "hour", "hr", "hhmm", "hhmmss", "timeofday")
_MINUTE_NAMES = ("minute", "min")

# Each is a pattern that a time's cells may have, and the usual spelling of the same.
_RESPELLINGS = (
    (r"^(\S+ |\S+T|)(\d\d?)\.(\d\d)\.(\d\d)([.,]\d+)?( ?[A-Za-z+-].*)?$", r"\1\2:\3:\4\5\6"),
    (r"^(\S+ |)(\d\d?)\.(\d\d)$", r"\1\2:\3"),
)


def find_time(columns: list[Column], time_key: str | None) -> list[Column]:
    """A date, then any time of day, or hour and minute. Empty if no column holds times."""
    dated = [column for column in columns if column.holds_dates]
    found = _called(columns, (keyword(time_key), *TIME_NAMES) if time_key else TIME_NAMES)
    days = [column for column in columns if column is not found and _holds_days(column)]
    if found and days and _holds_clocks(found, days[0]):
        found = days[0]
    elif not found or (dated and found.mostly(_SMALL_NUMBER.fullmatch)):
        # Beside dates, a `time` like 45 is how long something took.
        found = next(iter(dated), None)
    if not found or not _holds_days(found):
        return [found] if found else []
    clocks = [c for c in columns if c is not found and _holds_clocks(c, found)]
    clock = _called(clocks, _CLOCK_NAMES) or next(iter(clocks), None)
    minute = _called(columns, _MINUTE_NAMES) if clock and _holds_hours(clock) else None
    if minute and not minute.mostly(re.compile(r"[0-5]?\d").fullmatch):
        minute = None
    return list(filter(None, [found, clock, minute]))


def respelled(time: list[Column]) -> list[Column]:
    """The same columns, with a time of day written as `08:00:00` however the file has it."""
    date, *clock = time
    if not clock:
        has_clock = date.kind == "text" and date.holds_dates and not _holds_days(date)
        return [_with_colons(date) if has_clock and not date.mostly(_CLOCK.search) else date]
    if date.mostly(_MIDNIGHT.search):
        date = _replaced(date, _MIDNIGHT.pattern, "")
    if date.mostly(_COMPACT_DATE.fullmatch):
        date = _replaced(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    if not clock[0].mostly(str.isdigit):
        return [date, *(c if c.mostly(_CLOCK.match) else _with_colons(c) for c in clock)]
    # An hour, or digits for hours and minutes, or for seconds too. Leading zeros may be lost.
    digits = 2 if _holds_hours(clock[0]) else 4 if max(map(len, clock[0].sample)) <= 4 else 6
    parts = [f"lpad(trim({column.sql}::VARCHAR), {digits}, '0')" for column in clock]
    sample = [cell.zfill(digits).ljust(6, "0") for cell in clock[0].sample]
    padded = replace(clock[0], sql=f"rpad({' || '.join(parts)}, 6, '0')", sample=sample)
    return [date, _replaced(padded, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")]


def _called(columns: list[Column], words: tuple[str, ...]) -> Column | None:
    return next((c for word in words for c in columns if c.is_called(word)), None)


def _holds_days(column: Column) -> bool:
    """Dates with no time of day, or all at midnight."""
    if not column.holds_dates:
        return column.is_called("date") and column.mostly(_COMPACT_DATE.fullmatch)
    has_clock = re.compile(r"\d:\d\d|\d[ T]\d\d?\.\d\d").search
    return not column.mostly(lambda cell: has_clock(_MIDNIGHT.sub("", cell)))


def _holds_clocks(column: Column, date: Column) -> bool:
    if column.mostly(_CLOCK.match):
        return True
    is_named = keyword(column.name) in _CLOCK_NAMES
    # One row a day needs no time of day, so its `time` or `hour` is a measurement.
    days_repeat = len(set(date.sample)) < len(date.sample)
    if column.mostly(_DOTTED_CLOCK.fullmatch):
        # As a date, the day would change first and the year last.
        return is_named or len(set(column.sample)) > len(set(date.sample))
    return is_named and days_repeat and _all_are_clocks(column)


def _all_are_clocks(column: Column) -> bool:
    """Whether every cell is like 8, 8.30, 830 or 83000, and not a duration like 75."""
    hour = r"([01]?\d|2[0-4])"
    shape = hour if _holds_hours(column) else rf"{hour}\.[0-5]\d|{hour}?([0-5]?\d|([0-5]\d){{1,2}})"
    cells = list(filter(None, column.sample))
    is_hour = keyword(column.name) != "time" or not _holds_hours(column)
    return is_hour and bool(cells) and all(re.fullmatch(shape, cell) for cell in cells)


def _holds_hours(column: Column) -> bool:
    return all(len(cell) <= 2 for cell in column.sample)


def _with_colons(column: Column) -> Column:
    for pattern, spelling in _RESPELLINGS:
        if column.mostly(re.compile(pattern).match):
            return _replaced(column, pattern, spelling)
    return column


def _replaced(column: Column, pattern: str, spelling: str) -> Column:
    sql = f"regexp_replace(trim({column.sql}::VARCHAR), {quoted(pattern)}, {quoted(spelling)})"
    sample = [re.sub(pattern, spelling, cell) for cell in column.sample]
    return replace(column, sql=sql, sample=sample, kind="text")
