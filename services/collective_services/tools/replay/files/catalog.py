"""What the labels and texts of a file's readings stand for, by the sensor's rules."""

import re
from collections import Counter
from typing import Any

import numpy as np
import orjson

from collective_ai.runtime.frames.frame import UNIT_CHARS_MAX, RowKind, literal_code
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import SEPARATOR, room_segment
from collective_services.sensor.formats.values import typed_value
from collective_services.sensor.naming.rooms import checked_name, child_room
from collective_services.sensor.refusals import Refusal
from collective_services.tools.replay.files.columns.layout import Layout
from collective_services.tools.replay.files.headers import clean, split_unit


class SeriesCatalog:
    """A row's `index_sql` indexes `series`, which indexes `names` or is -1 for a refused name."""

    def __init__(self, room: str, layout: Layout, labels: list[str], units: list[str]) -> None:
        self.index_sql = f"enum_code(label::labels)::BIGINT * {len(layout.values)} + slot"
        self.units: dict[str, str] = {}
        self.refusals: list[str] = []
        numbers: dict[str, int] = {}
        series = []
        fields = _fields(layout)
        for label, label_unit in zip(labels, units, strict=True):
            for rooms, field, unit in fields:
                try:
                    name = _name(room, label, rooms, field, layout)
                except Refusal as refusal:
                    self.refusals.append(str(refusal))
                    series.append(-1)
                    continue
                series.append(numbers.setdefault(name, len(numbers)))
                if unit := clean(label_unit) or unit:
                    self.units[name] = unit[:UNIT_CHARS_MAX]
        self.series = np.array(series, np.int32)
        self.names = Names.of(numbers)

    def path(self, index: int) -> str:
        """The series of an `index_sql` as people write it, or "" if its name is refused."""
        series = self.series[index]
        return self.names[series].replace(SEPARATOR, "/") if series >= 0 else ""


def value_of(text: str, literals: dict[float, Any]) -> tuple[float, RowKind] | None:
    """A cell that is not plainly a number, as a frame holds it; None if the sensor refuses it."""
    try:
        value, row_kind = typed_value(_literal(clean(text)))
    except Refusal:
        return None
    if row_kind is RowKind.NUMBER:
        return value, row_kind
    code = literal_code(value)
    literals[code] = value
    return code, row_kind


def _literal(text: str) -> Any:
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return orjson.loads(text) if text.startswith("[") else text
    except orjson.JSONDecodeError:
        return text


def _fields(layout: Layout) -> list[tuple[str, str, str]]:
    """Each value column's child room, event type and unit."""
    headers = [
        ("/".join(map(room_segment, column.rooms)), re.sub(r"\s*[\r\n\t]\s*", " ", column.name))
        for column in layout.values
    ]
    # In `cpu (user)` beside `cpu (system)`, the brackets hold part of the name.
    uses = Counter((rooms, split_unit(header)[0]) for rooms, header in headers)
    return [
        (rooms, *split_unit(header))
        if uses[rooms, split_unit(header)[0]] == 1
        else (rooms, header, "")
        for rooms, header in headers
    ]


def _name(room: str, label: str, nested: str, field: str, layout: Layout) -> str:
    parts = [clean(part) for part in label.split(SEPARATOR)]
    if layout.event and len(layout.values) == 1:
        field = parts.pop()
    for at, key in enumerate(layout.keys, len(layout.rooms)):
        # A bare number says nothing, and an empty cell would give no room at all.
        is_plain = parts[at] and key.holds_words and parts[at] not in (".", "..")
        parts[at] = room_segment(parts[at] if is_plain else f"{key.name.lstrip('# ')}={parts[at]}")
    relative = "/".join(filter(None, [*parts, nested]))
    return checked_name(child_room(room, relative) if relative else room, field)
