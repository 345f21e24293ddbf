"""Readings in Collective's own JSON. This is the full parser; `scanner` is its fast path."""

from collective_ai.runtime.names import room_segment
from collective_services.sensor.formats.batches import Fields, read_batch
from collective_services.sensor.formats.gateways.presets import VQT, Shape, is_vqt
from collective_services.sensor.formats.gateways.reader import GatewayReader
from collective_services.sensor.formats.quality import is_good
from collective_services.sensor.formats.times import TIME_KEYS, parse_time
from collective_services.sensor.formats.values import (
    invalid_value,
    load_json_or_word,
    typed_value,
)
from collective_services.sensor.naming.rooms import SubjectPath, checked_name, child_room
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector

_KEYS_OF_ONE_VALUE = frozenset(["value", "room", "event_type", "unit", "quality"])
_VQT_READER = GatewayReader(Shape(VQT))


def read_readings(rows: RowCollector, path: SubjectPath, payload: bytes) -> None:
    document = load_json_or_word(payload)
    if isinstance(document, dict):
        _read_object(rows, path, document, rows.arrival)
    elif isinstance(document, list) and (not document or dict in map(type, document)):
        read_batch(rows, document, lambda fields: _read_object(rows, path, fields, rows.arrival))
    else:
        _read_one_value(rows, path, {"value": document}, rows.arrival)


def take_time(
    rows: RowCollector, fields: Fields, room: str, event_type: str, default: float
) -> float:
    """An object's time. Every key that can hold one is removed from `fields`."""
    settings = rows.settings.rooms_for(room, event_type)
    times = {key.lower(): fields.pop(key) for key in list(fields) if key.lower() in TIME_KEYS}
    given = fields.pop(settings.time_key, None) if settings.time_key else None
    for key in (settings.time_key or "", *TIME_KEYS):
        if given is None:
            given = times.get(key.lower())
    return default if given is None else parse_time(given, settings.timezone, rows.arrival)


def _read_object(rows: RowCollector, path: SubjectPath, fields: Fields, ts: float) -> None:
    if "value" in fields:
        _read_one_value(rows, path, fields, ts)
    elif "q" in fields and is_vqt(fields) and rows.settings.rooms_for(path.room).time_key != "t":
        _VQT_READER.read_items(rows, path, [fields])
    else:
        _read_each_field(rows, path.room_with(fields), fields, ts)


def _read_one_value(rows: RowCollector, path: SubjectPath, fields: Fields, ts: float) -> None:
    room, event_type = path.series(fields)
    ts = take_time(rows, fields, room, event_type, ts)
    if ignored := len(fields.keys() - _KEYS_OF_ONE_VALUE):
        rows.skipped["ignored_key"] += ignored
    good = is_good(fields.get("quality"))
    if fields["value"] is None and good:
        return
    value, row_kind = typed_value(fields["value"]) if good else invalid_value(fields["value"])
    rows.add(checked_name(room, event_type), ts, value, row_kind, fields.get("unit"))


def _read_each_field(rows: RowCollector, room: str, fields: Fields, ts: float) -> None:
    ts = take_time(rows, fields, room, "", ts)
    for key, value in fields.items():
        if value is None or key == "room":
            continue
        try:
            if isinstance(value, dict):
                _read_object(
                    rows, SubjectPath(child_room(room, room_segment(key)), room, key), value, ts
                )
            elif key == "values" and type(value) is list and any(map(is_vqt, value)):
                _VQT_READER.read_items(rows, SubjectPath(room, *room.rpartition("/")[::2]), value)
            else:
                rows.add(checked_name(room, key), ts, *typed_value(value))
        except Refusal as refusal:
            rows.refuse(refusal, f"field {short_repr(key)}")
