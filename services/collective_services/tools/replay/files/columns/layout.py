"""Which columns hold the time, which name the series, and which hold values.

Wide and long files are one case: a row's room, key and event columns, if it has any, give a
label, and each value column under each label is a series.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.files.columns.time_columns import find_time
from collective_services.tools.replay.files.columns.time_spellings import respelled
from collective_services.tools.replay.files.headers import (
    EVENT_NAMES,
    clean,
    keyword,
    split_unit,
    words_of,
)
from collective_services.tools.replay.files.tables import Column, Table
from collective_services.tools.replay.options import FileOptions
from collective_services.tools.replay.recording import RecordingError

DA_GOOD = "192"
_GOOD = re.compile(f"(?i)good.*|{DA_GOOD}")
_COUNTER = re.compile(
    r"n[or]?|num(ber)?|id|idx|index|unnamed\d+|(row|line|rec(ord)?|scan|sample|seq(uence)?|entry)"
    r"(id|no|nr|num|number|index)?"
)
_NUMBERING = re.compile(r"(row|line|rec(ord)?|seq(uence)?|entry)(id|no|nr|num|number|index)|id")


@dataclass(frozen=True)
class Layout:
    time: list[Column]  # one, or a date and a time of day
    rooms: list[Column]
    event: Column | None
    values: list[Column]
    unit: Column | None
    quality: Column | None
    undecided: list[Column]  # in the file's order: those that may yet turn out to be keys
    before_time: list[Column]
    unused: list[Column]
    keys: list[Column] = field(default_factory=list)  # each gives one more level of rooms
    notes: list[str] = field(default_factory=list)


def layout_of(table: Table, options: FileOptions, settings: Settings, room: str) -> Layout:
    free = _FreeColumns(table.columns)
    time = free.named("--time-column", options.time_column)
    rooms = free.named("--room-column", options.room_column)
    events = free.named("--event-column", filter(None, [options.event_column]))
    values = free.named("--value-column", options.value_column)

    time = time or free.time(settings.rooms_for(room).time_key)
    before_time = table.columns[: min(map(table.columns.index, time))]
    time = time if options.time_format and "%" in options.time_format else respelled(time)
    rooms = rooms or free.called(["room"])
    has_value = any(keyword(column.name) == "value" for column in (*free.columns, *values))
    events = events or free.called(EVENT_NAMES if has_value else EVENT_NAMES[:1], words_only=True)
    if events:
        values = values or free.called(["value"])
    about_one_value = has_value or (bool(events) and len(values) == 1)
    unit = free.called(["unit"], words_only=True) if about_one_value else []
    quality = free.quality(is_long=bool(events)) if about_one_value else []
    undecided = {*unit, *(column for column in free.columns if not column.holds_dates)}
    values = values or free.rest(first=table.columns[0])
    if not options.value_column:
        _refuse_own_times(table.columns[len(before_time) :], values)
    if not values:
        raise RecordingError(f"there is no column of values: {free.listing}")

    # A mode or an on/off field must be known before the readings beside it are judged.
    controls = {name for rules in settings.rooms.values() for name in rules.control_fields}
    values.sort(key=lambda column: split_unit(column.name)[0] not in controls)
    undecided -= {column for column in values if split_unit(column.name)[0] in controls}
    return Layout(
        time,
        rooms,
        _first(events),
        values,
        _first(unit),
        _first(quality),
        undecided=[c for c in table.columns if c in undecided and not options.no_split],
        before_time=before_time,
        unused=[c for c in free.columns if any(c.sample) and not options.value_column],
    )


class _FreeColumns:
    """The columns that have no role yet. Each method takes the ones that it returns."""

    def __init__(self, columns: list[Column]) -> None:
        self.columns = list(columns)
        self.listing = "the columns are " + ", ".join(repr(column.name) for column in columns[:30])

    def named(self, option: str, names: Iterable[str]) -> list[Column]:
        taken = []
        for name in map(clean, names):
            exact = [column for column in self.columns if column.path == name]
            found = self._take(exact[:1]) or self.called([keyword(name)])
            if not found:
                raise RecordingError(f"{option} {name!r} is not in the file: {self.listing}")
            taken += found
        return taken

    def called(self, keywords: Iterable[str], words_only: bool = False) -> list[Column]:
        """The first column that one of these keywords names, if any."""
        for word in keywords:
            for column in self.columns:
                is_any = not words_only or word == EVENT_NAMES[0]
                if column.is_called(word) and (is_any or column.holds_words):
                    return self._take([column])
        return []

    def quality(self, is_long: bool) -> list[Column]:
        """Of words, or of OPC DA's codes. Other numbers may be a measurement."""
        named = (column for column in self.columns if column.is_called("quality"))
        found = [c for c in named if c.holds_words or c.mostly(DA_GOOD.__eq__)]
        if is_long:
            alike = (c for c in self.columns if keyword(c.name).endswith(("quality", "status")))
            found += [column for column in alike if column.mostly(_GOOD.fullmatch)]
        return self._take(found[:1])

    def time(self, time_key: str | None) -> list[Column]:
        if found := find_time(self.columns, time_key):
            return self._take(found)
        raise RecordingError(f"no column holds times: name one with --time-column ({self.listing})")

    def rest(self, first: Column) -> list[Column]:
        """Every column that has a name, and neither spells the time again nor counts the rows."""
        rest = [column for column in self.columns if column.name and not column.holds_dates]
        rest = [column for column in rest if not _counts_rows(column, column is first)] or rest
        for name, count in Counter(column.path for column in rest).most_common(1):
            if count > 1:
                raise RecordingError(f"{count} columns are called {name!r}: rename one")
        return self._take(rest)

    def _take(self, taken: list[Column]) -> list[Column]:
        gone = {column.sql for column in taken}
        self.columns = [column for column in self.columns if column.sql not in gone]
        return taken


def _refuse_own_times(columns: list[Column], values: list[Column]) -> None:
    """In `A time, A value, B time, B value`, B's readings would get A's times."""
    time, own = columns[0], words_of(columns[0].name)
    for at, column in enumerate(columns[2:-1], 2):
        if not column.holds_dates or column.sample == time.sample:
            continue
        if columns[at - 1] not in values or columns[at + 1] not in values:
            continue
        words = words_of(column.name)
        is_alike = words == own or (min(len(words), len(own)) > 1 and set(words) & set(own))
        if is_alike and len(columns) >= 2 * at:
            raise RecordingError(
                f"{columns[at + 1].name!r} seems to have times of its own, in {column.name!r}:"
                " read one pair at a time with --time-column and --value-column, or save each"
                " pair as a file"
            )


def _counts_rows(column: Column, is_first: bool) -> bool:
    """A meter may rise by one a row too, so the column must also be first or be named as one."""
    word = keyword(column.name)
    is_named = column.name == "#" or bool(_COUNTER.fullmatch(word))
    if not is_first and not is_named:
        return False
    cells = (cell.removesuffix(".0") for cell in column.sample)
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    steps = [after - before for before, after in pairwise(numbers)]
    if len(steps) < (1 if is_named else 4) or len(numbers) < 0.6 * len(column.sample):
        return False
    if column.name == "#" or _NUMBERING.fullmatch(word) or (is_first and is_named):
        # Rows may have been filtered or sorted since they were numbered.
        return len(set(numbers)) == len(numbers)
    return max(steps.count(1), steps.count(-1)) >= 0.9 * len(steps)


def _first(columns: list[Column]) -> Column | None:
    return columns[0] if columns else None
