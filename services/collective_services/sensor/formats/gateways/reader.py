"""Reads JSON in which the id, value, time and quality lie where `FieldPaths` says."""

from itertools import repeat
from typing import Any, NamedTuple

from collective_ai.runtime.names import room_segment, split_name
from collective_ai.runtime.settings.sources import FieldPaths
from collective_services.sensor.formats.gateways.paths import (
    ABSENT,
    Keys,
    Parents,
    alternatives,
    find,
    find_nearest,
    groups,
)
from collective_services.sensor.formats.gateways.presets import Shape
from collective_services.sensor.formats.quality import is_good
from collective_services.sensor.formats.times import parse_time
from collective_services.sensor.formats.values import invalid_value, load_json, typed_value
from collective_services.sensor.naming.rooms import SubjectPath, checked_name, child_room
from collective_services.sensor.naming.tags import tag_name
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector


class _Shared(NamedTuple):
    """What the objects around some items say of them all."""

    id: Any = None
    time: Any = None
    quality: Any = None
    unit: Any = None


class GatewayReader:
    def __init__(self, shape: Shape, changes: FieldPaths | None = None) -> None:
        changed = changes.model_dump(exclude_unset=True) if changes else {}
        fields: FieldPaths = shape.fields.model_copy(update=changed)
        self._fields, self._quality_codes = fields, fields.quality_codes
        self._is_metadata, self._needs_id = shape.is_metadata, shape.needs_id or "id" in changed
        self._items = alternatives(fields.items) or ((),)
        self._devices = [alternatives(path) for path in fields.device]
        self._id, self._value, self._time, self._quality, self._unit = map(
            alternatives, (fields.id, fields.value, fields.time, fields.quality, fields.unit)
        )

    def read(self, rows: RowCollector, path: SubjectPath, payload: bytes) -> None:
        document = load_json(payload)
        if isinstance(document, dict) and self._is_metadata(path.last, document):
            rows.skipped["metadata"] += 1
            return
        for keys in self._items:
            if found := list(groups(document, keys)):
                for group in found:
                    self._read_group(rows, path, *group)
                return
        raise Refusal("malformed", f"the payload has no items at {self._fields.items!r}")

    def read_items(self, rows: RowCollector, path: SubjectPath, items: list[Any]) -> None:
        self._read_group(rows, path, (), (), [(None, item) for item in items])

    def _read_group(
        self,
        rows: RowCollector,
        path: SubjectPath,
        parents: Parents,
        names: Keys,
        items: list[tuple[str | None, Any]],
    ) -> None:
        devices = [find_nearest(paths, parents) for paths in self._devices]
        below = _below(path, [*devices, *names])
        inherited = (self._id, self._time, self._quality, self._unit) if parents else ()
        shared = _Shared(*[find_nearest(paths, parents) for paths in inherited])
        for index, (key, item) in enumerate(items):
            try:
                own = [*map(find, self._devices, repeat(item), devices)] if devices else devices
                where = below if own == devices else _below(path, [*own, *names])
                self._read_item(rows, where, shared, key, item)
            except Refusal as refusal:
                rows.refuse(refusal, f"item {short_repr(key or index)}")

    def _read_item(
        self, rows: RowCollector, path: SubjectPath, shared: _Shared, key: str | None, item: Any
    ) -> None:
        """An item that is no object is its own value."""
        given = find(self._value, item, ABSENT) if type(item) is dict else item
        good = is_good(find(self._quality, item, shared.quality), self._quality_codes)
        if given is ABSENT and good:
            raise Refusal("malformed", f"there is no value at {self._fields.value!r}")
        if given is None and good:
            rows.skipped["no_value"] += 1
            return
        tag = find(self._id, item, shared.id) if key is None else key
        if tag is None and self._id and self._needs_id:
            raise Refusal("bad_name", f"there is no id at {self._fields.id!r}")
        name = _name(path, tag)
        ts = _time(rows, name, find(self._time, item, shared.time))
        given = None if given is ABSENT else given
        value, row_kind = typed_value(given) if good else invalid_value(given)
        rows.add(name, ts, value, row_kind, find(self._unit, item, shared.unit))


def _below(path: SubjectPath, devices: list[Any]) -> SubjectPath:
    """A device that the subject ends with is not repeated."""
    for device in devices:
        if device is not None and (name := _text(device)) != path.last:
            path = SubjectPath(child_room(path.room, room_segment(name)), path.room, name)
    return path


def _name(path: SubjectPath, tag: Any) -> str:
    if tag is None or tag == "" or (tag == path.last and path.parent):
        return checked_name(path.parent, path.last)
    return tag_name((path.room, _text(tag)))


def _text(name: Any) -> str:
    if type(name) is not str and type(name) is not int:
        raise Refusal("bad_name", f"the name {short_repr(name)} is not a string")
    return str(name)


def _time(rows: RowCollector, name: str, given: Any) -> float:
    if given is None:
        return rows.arrival
    is_local = type(given) is str and not given.endswith("Z")
    timezone = rows.settings.rooms_for(*split_name(name)).timezone if is_local else "UTC"
    return parse_time(given, timezone, rows.arrival)
