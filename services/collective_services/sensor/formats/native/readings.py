"""What a message in Collective's own JSON means. `scanner` learns that from here too."""

from typing import Any

from collective_ai.runtime.names import room_segment
from collective_ai.runtime.settings.rooms import DEFAULTS
from collective_services.sensor.formats.batches import Fields, read_batch
from collective_services.sensor.formats.gateways.presets import VQT, VQT_KEYS, Shape, is_vqt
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
#: The keys that mean more than a name, in lower case.
RESERVED_KEYS = frozenset([*_KEYS_OF_ONE_VALUE, *TIME_KEYS, *VQT_KEYS])
_VQT_READER = GatewayReader(Shape(VQT))


def read_readings(rows: RowCollector, path: SubjectPath, payload: bytes) -> None:
    document, reader = load_json_or_word(payload), ObjectReader(rows)
    if isinstance(document, list) and (not document or dict in map(type, document)):
        read_batch(rows, document, lambda fields: reader.read(path, fields, rows.arrival))
    else:
        reader.read(path, as_fields(document), rows.arrival)


def as_fields(item: Any) -> Fields:
    return item if isinstance(item, dict) else {"value": item}


class ObjectReader:
    """Finds an object's readings. Only `_time`, `_add_value` and `_add_field` convert values."""

    def __init__(self, rows: RowCollector) -> None:
        self._rows = rows

    def read(self, path: SubjectPath, fields: Fields, ts: float) -> None:
        """`ts` is for an object that gives no time."""
        rows = self._rows
        if "value" in fields:
            self._read_one_value(path, fields, ts)
        elif is_vqt(fields) and rows.settings.rooms_for(path.room).time_key != "t":
            _VQT_READER.read_items(rows, path, [fields])
        else:
            self._read_each_field(path.room_with(fields), fields, ts)

    def _read_one_value(self, path: SubjectPath, fields: Fields, ts: float) -> None:
        room, event_type = path.series(fields)
        ts = self._time(fields, room, event_type, ts)
        if ignored := len(fields.keys() - _KEYS_OF_ONE_VALUE):
            self._rows.skipped["ignored_key"] += ignored
        quality, unit = fields.get("quality"), fields.get("unit")
        self._add_value(room, event_type, ts, fields["value"], quality, unit)

    def _read_each_field(self, room: str, fields: Fields, ts: float) -> None:
        ts = self._time(fields, room, "", ts)
        for key, value in fields.items():
            if value is None or key == "room":
                continue
            try:
                if isinstance(value, dict):
                    path = SubjectPath(child_room(room, room_segment(key)), room, key)
                    self.read(path, value, ts)
                elif key == "values" and type(value) is list and any(map(is_vqt, value)):
                    path = SubjectPath(room, *room.rpartition("/")[::2])
                    _VQT_READER.read_items(self._rows, path, value)
                else:
                    self._add_field(room, key, ts, value)
            except Refusal as refusal:
                self._rows.refuse(refusal, f"field {short_repr(key)}")

    def _time(self, fields: Fields, room: str, event_type: str, default: float) -> float:
        return take_time(self._rows, fields, room, event_type, default)

    def _add_value(
        self, room: str, event_type: str, ts: float, given: Any, quality: Any, unit: Any
    ) -> None:
        good = is_good(quality)
        if given is not None or not good:
            value, row_kind = typed_value(given) if good else invalid_value(given)
            self._rows.add(checked_name(room, event_type), ts, value, row_kind, unit)

    def _add_field(self, room: str, key: str, ts: float, given: Any) -> None:
        self._rows.add(checked_name(room, key), ts, *typed_value(given))


def take_time(
    rows: RowCollector, fields: Fields, room: str, event_type: str, default: float
) -> float:
    settings = rows.settings.rooms_for(room, event_type) if rows.settings.rooms else DEFAULTS
    given = pop_time(fields, settings.time_key)
    return default if given is None else parse_time(given, settings.timezone, rows.arrival)


def pop_time(fields: Fields, time_key: str | None = None) -> Any:
    """An object's time as it is written. Every key that can hold one is removed from `fields`."""
    times = {key.lower(): fields.pop(key) for key in list(fields) if key.lower() in TIME_KEYS}
    given = fields.pop(time_key, None) if time_key else None
    for key in (time_key or "", *TIME_KEYS) if times else ():
        if given is None:
            given = times.get(key.lower())
    return given
