"""Takes a batch of messages through the scanner's stages."""

from collections import Counter
from contextlib import suppress
from dataclasses import replace

import numpy as np
import orjson
from numpy.typing import DTypeLike

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Mask, Records
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_services.sensor.formats.native.readings import RESERVED_KEYS
from collective_services.sensor.formats.scanner.iso_times import read_iso_times
from collective_services.sensor.formats.scanner.plans import Plans
from collective_services.sensor.formats.scanner.readings import (
    NAME_BYTES_MAX,
    ROW,
    Readings,
    follow_plans,
)
from collective_services.sensor.formats.scanner.shapes import (
    ITEM,
    SUBJECT_SLOTS,
    Split,
    key_filter,
    split,
)
from collective_services.sensor.formats.scanner.subjects import SubjectRooms
from collective_services.sensor.formats.scanner.text import Joiner, Text
from collective_services.sensor.formats.scanner.tokens import SLOT
from collective_services.sensor.formats.scanner.words import NULL, REFUSED, Words
from collective_services.sensor.formats.values import load_json_or_word
from collective_services.sensor.limits import MESSAGE_BYTES_MAX, ROWS_MAX
from collective_services.sensor.refusals import Refusal
from collective_services.sensor.rows import Decoded, is_timely, positions_of

_KEYS_IN_SHAPES = key_filter(RESERVED_KEYS)
_ITEM_BYTES_MIN, _SLOT_BYTES_MIN = len('{"":1},'), 2


class Scanner:
    def __init__(self, settings: Settings, rooms: SubjectRooms) -> None:
        self._rooms, self._plans = rooms, Plans(settings)
        self._buffers: dict[str, Records] = {}
        rules = settings.rooms.values()
        self._local_is_utc = all(rule.timezone == "UTC" for rule in rules)
        keys = {key for rule in rules for key in (rule.time_key, *rule.control_fields) if key}
        self._joiner = Joiner(keys)  # A plan holds for every room, so it knows no key of a rule.

    def scan(self, messages: Messages) -> tuple[list[Decoded], Mask]:
        """The rows of the plain messages, and which those are.

        The kernels know one way to write JSON. A payload that has a NaN, say, or is a bare word,
        is written again in that way, and tried once more.
        """
        is_plain, is_unsplit = np.zeros((2, len(messages)), np.bool_)
        decoded = self._scan(messages, np.arange(len(messages)), is_plain, is_unsplit)
        if len(again := is_unsplit.nonzero()[0]):
            rest = messages if len(again) == len(messages) else messages.select(again)
            rest = replace(rest, payloads=[*map(_rewritten, rest.payloads)])
            decoded += self._scan(rest, again, is_plain, is_unsplit)
        return decoded, is_plain

    def _scan(
        self, messages: Messages, places: Ints, is_plain: Mask, is_unsplit: Mask
    ) -> list[Decoded]:
        """Writes to the two masks at `places`."""
        rooms, has_room = self._rooms.joined(messages.subjects)
        if has_room and not all(has_room):
            chosen = np.flatnonzero(has_room)
            messages, places = messages.select(chosen), places[chosen]
        if not len(messages):
            return []
        text = self._joiner.join(messages.payloads, rooms)
        is_split = np.empty(len(messages), np.bool_)
        items, slots, shapes = self._split(text, is_split)
        is_unsplit[places] = ~is_split
        if not is_split.any():
            return []
        decoded = self._read(messages, text.data, items, slots, shapes, is_split)
        is_plain[places] = is_split
        return [decoded]

    def _split(self, text: Text, is_split: Mask) -> tuple[Records, Records, Names]:
        count, size = len(text.ends), len(text.data)
        items_max = count + size // _ITEM_BYTES_MIN + 1
        slots_max = (SUBJECT_SLOTS + 1) * count + size // _SLOT_BYTES_MIN
        out = Split(
            self._buffer("items", items_max, ITEM),
            self._buffer("slots", slots_max, SLOT),
            self._buffer("shapes", size + 1, np.uint8),
            self._buffer("shape offsets", items_max + 1, np.int64),
        )
        items, shapes = split(*text, _KEYS_IN_SHAPES, out, is_split)
        offsets = out.offsets[: shapes + 1]
        return out.items[:items], out.slots, Names.hashed(out.shapes[: offsets[-1]], offsets)

    def _read(
        self,
        messages: Messages,
        text: Bytes,
        items: Records,
        slots: Records,
        shapes: Names,
        is_plain: Mask,
    ) -> Decoded:
        """Narrows `is_plain`, which says at first which messages were split."""
        numbers, known = self._plans.numbers(shapes), self._plans
        plans, message_of_item = known.plans[numbers], items["message"]
        steps = plans["steps"].take(items["shape"])
        is_plain[message_of_item[steps == 0]] = False
        out, arrivals = self._readings(int(steps.sum())), np.ascontiguousarray(messages.arrivals)
        follow_plans(text, items, slots, plans, known.steps, known.pieces, arrivals, out, is_plain)
        frame, message_of_row = self._frame(text, slots, out, arrivals), out.rows["message"]
        is_refused = ~is_timely(frame.ts, frame.arrival) | (frame.row_kind == REFUSED)
        is_plain[message_of_row[is_refused]] = False
        if len(frame) > ROWS_MAX:
            is_plain &= np.bincount(message_of_row, minlength=len(messages)) <= ROWS_MAX
        if not is_plain.all() or frame.row_kind.max() == NULL:
            is_kept = is_plain[message_of_row] & (frame.row_kind != NULL)
            frame, message_of_row = frame.select(is_kept), message_of_row[is_kept]
        frame.names, frame.series = frame.names.distinct(frame.series)
        counts = np.bincount(message_of_row, minlength=len(messages))
        frame.position = positions_of(messages.sequences, counts)
        skipped: Counter[str] = Counter()
        if plans["ignored_keys"].any():
            ignored = plans["ignored_keys"].take(items["shape"])[is_plain[message_of_item]]
            skipped["ignored_key"] = int(ignored.sum())
        return Decoded(frame, [], +skipped)

    def _frame(self, text: Bytes, slots: Records, out: Readings, arrivals: Floats) -> Frame:
        """Every reading, under a name of its own and with no position yet."""
        rows, count = out.rows, len(out.rows)
        if np.isnan(out.ts).any():
            read_iso_times(text, slots, rows, self._local_is_utc, out.ts)
        frame = Frame(
            Names.hashed(out.names[: out.offsets[-1]], out.offsets),
            out.ts,
            out.value,
            arrivals.take(rows["message"]),
            np.empty(count, np.int64),
            np.arange(count, dtype=np.int32),
            np.zeros(count, np.uint8),
        )
        words = Words(text, slots)
        words.type_values(frame, rows["value"])
        words.mark_invalid(frame, rows["quality"])
        words.set_units(frame, rows["unit"])
        return frame

    def _readings(self, count: int) -> Readings:
        return Readings(
            self._buffer("rows", count, ROW),
            np.empty(count),
            np.empty(count),
            self._buffer("names", count * NAME_BYTES_MAX, np.uint8),
            self._buffer("name offsets", count + 1, np.int64),
        )

    def _buffer(self, name: str, length: int, dtype: DTypeLike) -> Records:
        """Sized for the worst case, and reused because new memory costs a page fault per page."""
        if name not in self._buffers or len(self._buffers[name]) < length:
            self._buffers[name] = np.empty(length + length // 2, dtype)
        return self._buffers[name][:length]


def _rewritten(payload: bytes) -> bytes:
    with suppress(Refusal, orjson.JSONEncodeError):
        if len(payload) <= MESSAGE_BYTES_MAX:
            return orjson.dumps(load_json_or_word(payload))
    return b""
