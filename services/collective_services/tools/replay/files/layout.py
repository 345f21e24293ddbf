"""Which columns hold the time, which name the series, and which hold values.

Wide and long files are one case: a row's room and event columns, if it has any, give a label, and
each value column under each label is a series.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.files.headers import (
    EVENT_NAMES,
    TIME_NAMES,
    clean,
    keyword,
    split_unit,
)
from collective_services.tools.replay.files.tables import Column, Table
from collective_services.tools.replay.options import FileOptions
from collective_services.tools.replay.recording import RecordingError

_DATE = re.compile(
    r"((?:\d\d?|\d{4})([-/. ])(\d\d?|[A-Za-z]{3,9})\2|[A-Za-z]{3,9} \d\d?, )(\d\d|\d{4})([ T,]|$)"
)
_SMALL_NUMBER = re.compile(r"\d{1,7}([.,]\d+)?")
_ZONE = re.compile(r"(?!UTC$|GMT$|ISO$)([A-Z]{3,4}|(UTC|GMT) ?[-+].*|\w+/\w+|[Ll]ocal.*)")
_CLOCK = re.compile(r"\d{1,2}:\d\d")


@dataclass(frozen=True)
class Layout:
    time: list[Column]  # one, or a date and a time of day
    rooms: list[Column]
    event: Column | None
    values: list[Column]
    unit: Column | None
    quality: Column | None
    notes: list[str]


def layout_of(table: Table, options: FileOptions, settings: Settings, room: str) -> Layout:
    free = _FreeColumns(table.columns)
    time = free.named("--time-column", options.time_column)
    rooms = free.named("--room-column", options.room_column)
    events = free.named("--event-column", filter(None, [options.event_column]))
    values = free.named("--value-column", options.value_column)

    time = time or free.time(settings.rooms_for(room).time_key)
    rooms = rooms or free.called(["room"])
    has_value = any(keyword(column.name) == "value" for column in (*free.columns, *values))
    events = events or free.called(EVENT_NAMES if has_value else EVENT_NAMES[:1], words_only=True)
    if events:
        values = values or free.called(["value"])
    about_one_value = has_value or (bool(events) and len(values) == 1)
    unit = free.called(["unit"], words_only=True) if about_one_value else []
    quality = free.called(["quality"], words_only=True) if about_one_value else []
    values = values or free.rest()
    if not values:
        raise RecordingError(f"there is no column of values: {free.listing}")

    # A mode or an on/off field must be known before the readings beside it are judged.
    controls = {field for rules in settings.rooms.values() for field in rules.control_fields}
    values.sort(key=lambda column: split_unit(column.name)[0] not in controls)
    unused = [column for column in free.columns if any(column.sample)]
    notes = _interleaving_notes(time, rooms + events, values + unused)
    in_utc = not options.timezone and settings.rooms_for(room).timezone == "UTC"
    if in_utc and _ZONE.fullmatch(split_unit(time[-1].name)[1]):
        notes.append(f"{time[-1].name!r} is read as UTC where it has no offset: see --timezone")
    if unused and not options.value_column:
        names = ", ".join(repr(column.name) if column.name else "(no name)" for column in unused)
        notes.append(f"columns left out: {names}")
    return Layout(time, rooms, _first(events), values, _first(unit), _first(quality), notes)


class _FreeColumns:
    """The columns that have no role yet. Each method takes the ones that it returns."""

    def __init__(self, columns: list[Column]) -> None:
        self.columns = list(columns)
        self.listing = "the columns are " + ", ".join(repr(column.name) for column in columns[:30])

    def named(self, option: str, names: Iterable[str]) -> list[Column]:
        taken = []
        for name in map(clean, names):
            exact = [column for column in self.columns if _path(column) == name]
            found = self._take(exact[:1]) or self.called([keyword(name)])
            if not found:
                raise RecordingError(f"{option} {name!r} is not in the file: {self.listing}")
            taken += found
        return taken

    def called(self, keywords: Iterable[str], words_only: bool = False) -> list[Column]:
        """The first column that one of these keywords names, if any."""
        for word in keywords:
            for column in self.columns:
                fits = not words_only or word == EVENT_NAMES[0] or _holds_words(column)
                if not column.rooms and keyword(column.name) == word and fits:
                    return self._take([column])
        return []

    def time(self, time_key: str | None) -> list[Column]:
        dated = [column for column in self.columns if _holds_dates(column)]
        found = self.called([keyword(time_key), *TIME_NAMES] if time_key else TIME_NAMES)
        if found and dated and _mostly(found[0], _SMALL_NUMBER.fullmatch):
            self.columns += found  # Beside dates, a `time` like 45 is how long something took.
            found = []
        found = found or self._take(dated[:1])
        if not found:
            raise RecordingError(
                f"no column holds times: name one with --time-column ({self.listing})"
            )
        # A date and a time of day often come in a column each.
        if _mostly(found[0], _CLOCK.match):
            return self._take(dated[:1]) + found
        if _holds_dates(found[0]) and not _mostly(found[0], _CLOCK.search):
            return found + self._take([c for c in self.columns if _mostly(c, _CLOCK.match)][:1])
        return found

    def rest(self) -> list[Column]:
        """Every column that has a name and is not one more spelling of the time."""
        rest = [column for column in self.columns if column.name and not _holds_dates(column)]
        for name, count in Counter(map(_path, rest)).most_common(1):
            if count > 1:
                raise RecordingError(f"{count} columns are called {name!r}: rename one")
        return self._take(rest)

    def _take(self, taken: list[Column]) -> list[Column]:
        gone = {column.sql for column in taken}
        self.columns = [column for column in self.columns if column.sql not in gone]
        return taken


def _interleaving_notes(time: list[Column], naming: list[Column], rest: list[Column]) -> list[str]:
    """Rows that keep repeating a time are probably several series that nothing tells apart."""
    keys = list(zip(*(column.sample for column in time + naming), strict=True))
    if len(set(keys)) > len(keys) / 2:
        return []
    return [
        f"times repeat: if {column.name!r} tells series apart, add --room-column {column.name!r}"
        for column in rest
        if len(set(zip(keys, column.sample, strict=True))) == len(keys)
        and (_holds_words(column) or len(set(column.sample)) <= len(keys) / 2)
    ][:1]


def _first(columns: list[Column]) -> Column | None:
    return columns[0] if columns else None


def _path(column: Column) -> str:
    return "/".join([*column.rooms, column.name])


def _mostly(column: Column, test: Callable[[str], object]) -> bool:
    cells = [cell for cell in column.sample[:20] if cell]
    return sum(bool(test(cell)) for cell in cells) > len(cells) / 2


def _holds_words(column: Column) -> bool:
    return not _mostly(column, re.compile(r"[-+\d., eE]+").fullmatch)


def _holds_dates(column: Column) -> bool:
    return column.kind.endswith("time") or _mostly(column, _DATE.match)
