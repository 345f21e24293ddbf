"""Telegraf's metrics: how they are named, and their JSON format. `line` reads line protocol."""

from collections.abc import Callable
from itertools import chain
from typing import Any, NamedTuple

from collective_services.sensor.formats.batches import Fields, read_batch
from collective_services.sensor.formats.quality import is_good
from collective_services.sensor.formats.times import parse_time
from collective_services.sensor.formats.values import invalid_value, load_json, typed_value
from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector

CACHED_CHARS_MAX = 1024  # a longer measurement and tags are not cached
# When a read fails, Telegraf's OPC UA input repeats the last good value with a bad quality.
QUALITY_FIELD = "Quality"

Pairs = tuple[tuple[str, str], ...]


class SubjectTokens(NamedTuple):
    """A subject's tokens by position: literal in the source's pattern, or under a wildcard."""

    fixed: Pairs
    varying: Pairs


class Measurements:
    """Names the room of a measurement and its tags. Each field is an event type in it."""

    def __init__(self, namer: RoomNamer) -> None:
        self._namer = namer
        self._cached_room: Callable[[tuple[SubjectTokens, str, Pairs]], str]
        self._cached_room = cached_names(lambda key: self.room(*key))

    def cached_room(self, tokens: SubjectTokens, measurement: str, tags: Pairs) -> str:
        short = len(measurement) + sum(map(len, chain(*tags))) + len(tags) < CACHED_CHARS_MAX
        key = tokens, measurement, tags
        return self._cached_room(key) if short else self.room(*key)

    def room(self, tokens: SubjectTokens, measurement: str, tags: Pairs) -> str:
        if not measurement:
            raise Refusal("bad_name", "the measurement has no name")
        labels = dict(tags)
        if "measurement" in labels:
            labels["measurement tag"] = labels["measurement"]
        labels["measurement"] = measurement
        default = "{host}/{measurement}" if labels.get("host") else "{measurement}"
        return self._namer.room(labels, default, dict(tokens.varying), dict(tokens.fixed))


def add_fields(rows: RowCollector, room: str, ts: float, fields: dict[str, Any]) -> None:
    good = QUALITY_FIELD not in fields or is_good(fields.pop(QUALITY_FIELD))
    for key, given in fields.items():
        if given is None:
            continue
        try:
            value, row_kind = typed_value(given) if good else invalid_value(given)
            rows.add(checked_name(room, key), ts, value, row_kind)
        except Refusal as refusal:
            rows.refuse(refusal, f"field {short_repr(key)}")


def read_telegraf_json(
    rows: RowCollector, measurements: Measurements, tokens: SubjectTokens, payload: bytes
) -> None:
    def read(metric: Fields) -> None:
        name, tags, fields = metric.get("name"), metric.get("tags") or {}, metric.get("fields")
        if not (isinstance(name, str) and isinstance(tags, dict) and isinstance(fields, dict)):
            raise Refusal("malformed", "a Telegraf metric has a name, tags and fields")
        given = metric.get("timestamp")
        ts = rows.arrival if given is None else parse_time(given, "UTC")
        pairs = tuple((key, str(value)) for key, value in tags.items())
        add_fields(rows, measurements.cached_room(tokens, name, pairs), ts, fields)

    match load_json(payload):
        case {"metrics": list(metrics)}:
            read_batch(rows, metrics, read)
        case metric:
            read_batch(rows, [metric], read)
