"""What each shape means, as `native.readings` reads it with a placeholder in every slot."""

import re
from itertools import count
from typing import Any

import numpy as np
import orjson

from collective_ai.runtime.arrays import Rows, grown
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.sensor.formats.batches import Fields
from collective_services.sensor.formats.gateways.presets import VQT_KEYS
from collective_services.sensor.formats.native.readings import ObjectReader, as_fields, pop_time
from collective_services.sensor.formats.scanner.readings import (
    FIRST_SLOT_PIECE,
    NAME_BYTES_MAX,
    NO_SLOT,
    PLAN,
    STEP,
)
from collective_services.sensor.formats.scanner.shapes import (
    LAST_SLOT,
    LAST_TOKEN_MARK,
    MARK,
    PARENT_SLOT,
    ROOM_SLOT,
    SUBJECT_SLOTS,
)
from collective_services.sensor.naming.rooms import SubjectPath
from collective_services.sensor.rows import RowCollector

#: Past this many steps, names' pieces and bytes of shapes together, all plans are made anew.
ENTRIES_MAX = 5_000_000

# A slot's placeholder is the character of its number in Unicode's last two planes, for private use.
_FIRST_PLACEHOLDER, _SLOTS_MAX = 0xF0000, 2**17
_PLACEHOLDER = re.compile("[\U000f0000-\U0010ffff]")
_MARKS = re.compile(f"[{chr(MARK)}{chr(LAST_TOKEN_MARK)}]")
_SUBJECT = SubjectPath(*(chr(_FIRST_PLACEHOLDER + n) for n in (ROOM_SLOT, PARENT_SLOT, LAST_SLOT)))

_Step = tuple[str, int, int, int, int]  # a name, and the slots of its value, time, quality and unit


class Plans:
    """A cache by shape. A plan has a step for each reading, or none if the shape does not tell."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._clear()

    def numbers(self, shapes: Names) -> Rows:
        """Each shape's index in `plans`."""
        if self._step_count + self._piece_count + self._shape_bytes > ENTRIES_MAX:
            self._clear()
        distinct, indexes = shapes.distinct()
        found = [self._numbers.get(shape) or self._add(shape) for shape in distinct]
        return np.array(found, np.int32)[indexes]

    def _clear(self) -> None:
        self.plans, self.steps = np.zeros(0, PLAN), np.zeros(0, STEP)
        self.pieces = np.zeros(0, np.int32)
        self._numbers: dict[str, int] = {}
        self._step_count = self._piece_count = self._shape_bytes = 0

    def _add(self, shape: str) -> int:
        rows = RowCollector(self._settings)
        steps, first = _Tracer(rows).trace(shape), self._step_count
        self.steps = grown(self.steps, first + len(steps))
        for name, *slots in steps:
            pieces, start = _pieces(name), self._piece_count
            end = self._piece_count = start + len(pieces)
            self.pieces = grown(self.pieces, end)
            self.pieces[start:end], self.steps[self._step_count] = pieces, (start, end, *slots)
            self._step_count += 1
        number = self._numbers[shape] = len(self._numbers) + 1
        self.plans, self._shape_bytes = (
            grown(self.plans, number + 1),
            self._shape_bytes + len(shape),
        )
        self.plans[number] = first, len(steps), rows.skipped["ignored_key"]
        return number


class _UntoldError(Exception):
    """What the item gives, or what is refused of it, depends on more than its plan could hold."""


class _Tracer(ObjectReader):
    """Notes the slots from which each reading comes. In place of a time it passes a slot."""

    def __init__(self, rows: RowCollector) -> None:
        super().__init__(rows)
        self._steps: list[_Step] = []
        self._times: set[int] = set()

    def trace(self, shape: str) -> list[_Step]:
        try:
            self.read(_SUBJECT, as_fields(_with_placeholders(shape)), NO_SLOT)
        except _UntoldError:
            return []
        # A time that no reading takes would go unchecked.
        is_whole = self._times <= {step[2] for step in self._steps} and not self._rows.rejects
        return self._steps if is_whole else []

    def read(self, path: SubjectPath, fields: Fields, ts: float) -> None:
        may_repeat_key = "event_type" in fields and path is not _SUBJECT
        if may_repeat_key or fields.keys() >= VQT_KEYS or len(path.room) > NAME_BYTES_MAX:
            raise _UntoldError
        if any(type(fields.get(key)) is dict for key in ("room", "event_type")):
            raise _UntoldError
        before = len(self._steps)
        super().read(path, fields, ts)
        if len(self._steps) == before:  # No name would show whether its room is sound.
            raise _UntoldError

    def _time(self, fields: Fields, room: str, event_type: str, default: float) -> float:
        if (slot := _slot(pop_time(fields))) == NO_SLOT:
            return default
        self._times.add(slot)
        return slot

    def _add_value(
        self, room: str, event_type: str, ts: float, given: Any, quality: Any, unit: Any
    ) -> None:
        name = series_name(room, event_type)
        self._steps.append((name, _slot(given), int(ts), _slot(quality), _slot(unit)))

    def _add_field(self, room: str, key: str, ts: float, given: Any) -> None:
        self._add_value(room, key, ts, given, None, None)


def _with_placeholders(shape: str) -> Any:
    slots = count(SUBJECT_SLOTS)

    def placeholder(mark: re.Match[str]) -> str:
        own = chr(_FIRST_PLACEHOLDER + next(slots))
        return f'"{own if ord(mark[0]) == MARK else _SUBJECT.last}"'

    if len(shape) > _SLOTS_MAX - SUBJECT_SLOTS or _PLACEHOLDER.search(shape):
        raise _UntoldError
    try:
        return orjson.loads(_MARKS.sub(placeholder, shape))
    except orjson.JSONDecodeError:  # It is nested too deeply.
        raise _UntoldError from None


def _slot(given: Any) -> int:
    if given is None:
        return NO_SLOT
    if type(given) is not str or given == _SUBJECT.last:
        raise _UntoldError
    return ord(given) - _FIRST_PLACEHOLDER


def _pieces(name: str) -> list[int]:
    pieces: list[int] = []
    for character in name:
        slot = ord(character) - _FIRST_PLACEHOLDER
        pieces += character.encode() if slot < 0 else [FIRST_SLOT_PIECE + slot]
    return pieces
