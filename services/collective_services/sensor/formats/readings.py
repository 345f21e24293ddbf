"""Collective's own form of reading, in full. `scanner` is the fast way through its plain part."""

import math
from collections.abc import Callable
from typing import Any

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.names import room_segment
from collective_services.sensor.formats.times import TIME_KEYS, parse_time
from collective_services.sensor.formats.values import is_good, load_json_or_word, typed_value
from collective_services.sensor.naming.rooms import Place, checked_name, child_room
from collective_services.sensor.refusals import Refusal, shown
from collective_services.sensor.rows import Rows

_BESIDE_VALUE = frozenset(["value", "room", "event_type", "unit", "quality"])

Fields = dict[str, Any]


def read_readings(rows: Rows, place: Place, payload: bytes) -> None:
    document = load_json_or_word(payload)
    if isinstance(document, dict):
        _object(rows, place, document, rows.arrival)
    elif isinstance(document, list) and (not document or dict in map(type, document)):
        read_batch(rows, document, lambda fields: _object(rows, place, fields, rows.arrival))
    else:
        _single(rows, place, {"value": document}, rows.arrival)


def read_batch(rows: Rows, items: list[Any], read: Callable[[Fields], None]) -> None:
    """Read each object of a batch; one that is refused costs the others nothing."""
    for index, item in enumerate(items):
        rows.item = index
        try:
            if not isinstance(item, dict):
                raise Refusal("malformed", f"a batch holds objects, not {shown(item)}")
            read(item)
        except Refusal as refusal:
            rows.refuse(refusal)


def take_time(rows: Rows, fields: Fields, room: str, event_type: str, otherwise: float) -> float:
    """An object's time. Every key that can hold one is removed from `fields`."""
    settings = rows.settings.rooms_for(room, event_type)
    times = {key.lower(): fields.pop(key) for key in list(fields) if key.lower() in TIME_KEYS}
    given = fields.pop(settings.time_key, None) if settings.time_key else None
    for key in (settings.time_key or "", *TIME_KEYS):
        if given is None:
            given = times.get(key.lower())
    return otherwise if given is None else parse_time(given, settings.timezone)


def _object(rows: Rows, place: Place, fields: Fields, ts: float) -> None:
    if "value" in fields:
        _single(rows, place, fields, ts)
    else:
        _wide(rows, place.room_with(fields), fields, ts)


def _single(rows: Rows, place: Place, fields: Fields, ts: float) -> None:
    room, event_type = place.series(fields)
    ts = take_time(rows, fields, room, event_type, ts)
    if ignored := len(fields.keys() - _BESIDE_VALUE):
        rows.skipped["ignored_key"] += ignored
    good = is_good(fields.get("quality"))
    if fields["value"] is None and good:
        return
    value, row_kind = (
        (math.nan, RowKind.NUMBER) if fields["value"] is None else typed_value(fields["value"])
    )
    if not good:
        value, row_kind = value if row_kind is RowKind.NUMBER else math.nan, RowKind.INVALID
    rows.add(checked_name(room, event_type), ts, value, row_kind, fields.get("unit"))


def _wide(rows: Rows, room: str, fields: Fields, ts: float) -> None:
    ts = take_time(rows, fields, room, "", ts)
    for key, value in fields.items():
        if value is None or key == "room":
            continue
        try:
            if isinstance(value, dict):
                _object(rows, Place(child_room(room, room_segment(key)), room, key), value, ts)
            else:
                rows.add(checked_name(room, key), ts, *typed_value(value))
        except Refusal as refusal:
            rows.refuse(refusal, f"field {shown(key)}")
