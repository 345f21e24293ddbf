"""Values that are no numbers. Each distinct one is converted once, as any reader does it."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from collective_ai.runtime.arrays import Bytes, Mask, Records, Rows
from collective_ai.runtime.frames.frame import (
    UNIT_CHARS_MAX,
    Frame,
    RowKind,
    literal_code,
    unit_code_of,
)
from collective_ai.runtime.frames.name_table import Names
from collective_services.sensor.formats.quality import is_good
from collective_services.sensor.formats.scanner.readings import NO_SLOT
from collective_services.sensor.formats.values import typed_value
from collective_services.sensor.limits import STATE_CHARS_MAX
from collective_services.sensor.refusals import Refusal

WORDS_CACHED = 4096
#: In place of a row's kind.
NULL, REFUSED = 254, 255


class Words:
    def __init__(self, text: Bytes, slots: Records) -> None:
        self._text, self._slots = text, slots

    def type_values(self, frame: Frame, slots: Rows) -> None:
        if not len(rows := np.isnan(frame.value).nonzero()[0]):
            return
        words, indexes = self._distinct(slots[rows])
        typed = [(_typed if len(word) > STATE_CHARS_MAX else _cached)(word) for word in words]
        values, row_kinds, _ = zip(*typed, strict=True)
        frame.value[rows] = np.array(values)[indexes]
        frame.row_kind[rows] = np.array(row_kinds, np.uint8)[indexes]
        frame.literals = {code: literal for code, _, literal in typed if literal is not None}

    def mark_invalid(self, frame: Frame, slots: Rows) -> None:
        """After `type_values`, as `values.invalid_value` does."""
        if not len(rows := (slots != NO_SLOT).nonzero()[0]):
            return
        words, indexes = self._distinct(slots[rows])
        is_bad: Mask = np.array([not is_good(orjson.loads(word)) for word in words])[indexes]
        bad = rows[is_bad & (frame.row_kind[rows] != REFUSED)]
        frame.value[bad[frame.row_kind[bad] != RowKind.NUMBER]] = math.nan
        frame.row_kind[bad] = RowKind.INVALID

    def set_units(self, frame: Frame, slots: Rows) -> None:
        if not len(rows := (slots != NO_SLOT).nonzero()[0]):
            return
        words, indexes = self._distinct(slots[rows])
        given = map(orjson.loads, words)
        units = [each[:UNIT_CHARS_MAX] if isinstance(each, str) else "" for each in given]
        codes = [*map(unit_code_of, units)]
        frame.unit_code = np.zeros(len(frame), np.uint32)
        frame.unit_code[rows] = np.array(codes, np.uint32)[indexes]
        frame.units = {code: unit for code, unit in zip(codes, units, strict=True) if code}

    def _distinct(self, wanted: Rows) -> tuple[list[str], Rows]:
        """Those slots' JSON, once each, and where each one went."""
        slots = self._slots
        quotes = slots["is_text"][wanted]
        starts = slots["start"][wanted] - quotes
        lengths = slots["end"][wanted] + quotes - starts
        offsets = np.zeros(len(wanted) + 1, np.int64)
        lengths.cumsum(out=offsets[1:])
        places = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
        words, indexes = Names.hashed(self._text.take(places), offsets).distinct()
        return list(words), indexes


def _typed(word: str) -> tuple[float, int, Any]:
    """The row's value and kind, and its literal if it has one."""
    if (given := orjson.loads(word)) is None:
        return math.nan, NULL, None
    try:
        value, row_kind = typed_value(given)
    except Refusal:
        return math.nan, REFUSED, None
    if row_kind is RowKind.NUMBER:
        return value, row_kind.value, None
    return literal_code(value), row_kind.value, value


_cached = lru_cache(maxsize=WORDS_CACHED)(_typed)
