"""Rewrites the columns of a time to the spellings that `times` reads."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from collective_services.tools.replay.files.headers import keyword, words_of
from collective_services.tools.replay.files.sql import quoted
from collective_services.tools.replay.files.tables import Column
from collective_services.tools.replay.files.zones import OFFSETS

SMALL_NUMBER = re.compile(r"\d{1,7}([.,]\d+)?")
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d")
_SERIAL_DATE, _SERIAL_START = re.compile(r"[3-5]\d{4}"), datetime(1899, 12, 30, tzinfo=UTC)
CLOCK = re.compile(r"\d{1,2}:\d\d")
MIDNIGHT = re.compile(r"[ T]00:00(:00(\.0+)?)?$")
DATE_PARTS = ("year", "month", "day")
_ZONE_WORDS = {"tz", "timezone", "zone", "offset"}
_OFFSET = re.compile(r"[-+]\d\d:?\d\d")

# Each is a pattern that a time's cells may have, and the usual spelling of the same.
_RESPELLINGS = (
    (r"^(\S+ |\S+T|)(\d\d?)\.(\d\d)\.(\d\d)([.,]\d+)?( ?[A-Za-z+-].*)?$", r"\1\2:\3:\4\5\6"),
    (r"^(\S+ |)(\d\d?)\.(\d\d)$", r"\1\2:\3"),
)


def respelled(time: list[Column]) -> list[Column]:
    """The same columns, with a time of day written as `08:00:00` however the file has it."""
    if len(time) > 1 and holds_offsets(time[-1]):
        *date_part, last = respelled(time[:-1])
        return [*date_part, _with_offset(last, time[-1])]
    if tuple(keyword(column.name) for column in time[:3]) == DATE_PARTS:
        time = [joined_date(time[:3]), *time[3:]]
    date, *clock = time
    if not clock:
        has_clock = date.kind == "text" and date.holds_dates and not holds_days(date)
        return [_with_colons(date) if has_clock and not date.mostly(CLOCK.search) else date]
    if date.mostly(MIDNIGHT.search):
        date = _replaced(date, r"[ T]\d\d:\d\d.*", "")
    if date.mostly(_COMPACT_DATE.fullmatch):
        date = _replaced(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
    elif date.mostly(_SERIAL_DATE.fullmatch):
        days = f"try_cast({date.sql} AS INTEGER)"
        date = _from_serial(date, f"(DATE '{_SERIAL_START:%F}' + {days})::VARCHAR", "%Y-%m-%d")
    if holds_fractions(clock[0]):
        share = f"try_cast(replace({clock[0].sql}::VARCHAR, ',', '.') AS DOUBLE)"
        sql = f"(TIME '00:00' + to_seconds(round({share} * 86400)))::VARCHAR"
        return [date, _from_serial(clock[0], sql, "%H:%M:%S")]
    if not clock[0].mostly(str.isdigit):
        return [date, *(c if c.mostly(CLOCK.match) else _with_colons(c) for c in clock)]
    # An hour, or digits for hours and minutes, or for seconds too. Leading zeros may be lost.
    digits = 2 if holds_hours(clock[0]) else 4 if max(map(len, clock[0].sample)) <= 4 else 6
    parts = [f"lpad(trim({column.sql}::VARCHAR), {digits}, '0')" for column in clock]
    sample = [cell.zfill(digits).ljust(6, "0") for cell in clock[0].sample]
    padded = replace(clock[0], sql=f"rpad({' || '.join(parts)}, 6, '0')", sample=sample)
    return [date, _replaced(padded, r"^(\d\d)(\d\d)(\d\d)$", r"\1:\2:\3")]


def joined_date(parts: list[Column]) -> Column:
    sql = " || '-' || ".join(f"trim({part.sql}::VARCHAR)" for part in parts)
    rows = zip(*(part.sample for part in parts), strict=True)
    return Column(sql, "date", list(map("-".join, rows)))


def holds_days(column: Column) -> bool:
    """Dates with no time of day, or all at midnight."""
    if not column.holds_dates:
        return column.is_called("date") and (
            column.mostly(_COMPACT_DATE.fullmatch) or column.mostly(_SERIAL_DATE.fullmatch)
        )
    has_clock = re.compile(r"\d:\d\d|\d[ T]\d\d?\.\d\d").search
    return not column.mostly(lambda cell: has_clock(MIDNIGHT.sub("", cell)))


def holds_offsets(column: Column) -> bool:
    is_named = not _ZONE_WORDS.isdisjoint(words_of(column.name))
    return is_named and column.mostly(lambda cell: _OFFSET.fullmatch(cell) or cell in OFFSETS)


def holds_fractions(column: Column) -> bool:
    """Whether the cells are shares of a day, as a spreadsheet keeps its times."""
    is_share = re.compile(r"0([.,]\d+)?|").fullmatch
    return all(map(is_share, column.sample)) and any(len(cell) > 5 for cell in column.sample)


def holds_hours(column: Column) -> bool:
    return all(len(cell) <= 2 for cell in column.sample)


def _with_offset(clock: Column, offset: Column) -> Column:
    known = " ".join(f"WHEN '{word}' THEN '{text}'" for word, text in OFFSETS.items())
    cell = f"trim({offset.sql})"
    sql = f"trim({clock.sql}::VARCHAR) || CASE {cell} {known} ELSE {cell} END"
    rows = zip(clock.sample, offset.sample, strict=True)
    return Column(sql, clock.name, [time + OFFSETS.get(zone, zone) for time, zone in rows])


def _from_serial(column: Column, sql: str, spelling: str) -> Column:
    def spelled(cell: str) -> str:
        if not SMALL_NUMBER.fullmatch(cell):
            return cell
        return (_SERIAL_START + timedelta(float(cell.replace(",", ".")) % 1e5)).strftime(spelling)

    return replace(column, sql=sql, sample=list(map(spelled, column.sample)), kind="text")


def _with_colons(column: Column) -> Column:
    for pattern, spelling in _RESPELLINGS:
        if column.mostly(re.compile(pattern).match):
            return _replaced(column, pattern, spelling)
    return column


def _replaced(column: Column, pattern: str, spelling: str) -> Column:
    sql = f"regexp_replace(trim({column.sql}::VARCHAR), {quoted(pattern)}, {quoted(spelling)})"
    sample = [re.sub(pattern, spelling, cell) for cell in column.sample]
    return replace(column, sql=sql, sample=sample, kind="text")
