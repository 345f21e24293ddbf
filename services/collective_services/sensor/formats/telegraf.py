"""Telegraf's metrics, and their JSON form. `line` reads the other form."""

import math
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

from collective_ai.runtime.frames.frame import RowKind
from collective_services.sensor.formats.readings import Fields, read_batch
from collective_services.sensor.formats.times import parse_time
from collective_services.sensor.formats.values import is_good, load_json, typed_value
from collective_services.sensor.naming.labels import Namer
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal, shown
from collective_services.sensor.rows import Rows

ROOMS_CACHED = 100_000
CACHED_CHARS_MAX = 1024  # a longer measurement and tags are named anew each time
# The OPC UA input repeats the last good value, and says so here.
QUALITY_FIELD = "Quality"

Pairs = tuple[tuple[str, str], ...]


class Tokens(NamedTuple):
    """A subject's tokens by position: those that its source spells out, and the others."""

    fixed: Pairs
    varying: Pairs


class Measurements:
    """Names the room of a measurement and its tags. Each field is an event type in it."""

    def __init__(self, namer: Namer) -> None:
        self._namer = namer
        self._cached_room = lru_cache(maxsize=ROOMS_CACHED)(self.room)

    def cached_room(self, tokens: Tokens, measurement: str, tags: Pairs) -> str:
        short = len(measurement) + sum(map(len, chain(*tags))) + len(tags) < CACHED_CHARS_MAX
        return (self._cached_room if short else self.room)(tokens, measurement, tags)

    def room(self, tokens: Tokens, measurement: str, tags: Pairs) -> str:
        if not measurement:
            raise Refusal("bad_name", "the measurement has no name")
        labels = dict(tags)
        if "measurement" in labels:
            labels["measurement tag"] = labels["measurement"]
        labels["measurement"] = measurement
        default = "{host}/{measurement}" if labels.get("host") else "{measurement}"
        return self._namer.room(labels, default, dict(tokens.varying), dict(tokens.fixed))


def add_fields(rows: Rows, room: str, ts: float, fields: dict[str, Any]) -> None:
    good = QUALITY_FIELD not in fields or is_good(fields.pop(QUALITY_FIELD))
    for key, given in fields.items():
        if given is None:
            continue
        try:
            value, row_kind = typed_value(given)
            if not good:
                value, row_kind = value if row_kind is RowKind.NUMBER else math.nan, RowKind.INVALID
            rows.add(checked_name(room, key), ts, value, row_kind)
        except Refusal as refusal:
            rows.refuse(refusal, f"field {shown(key)}")


def read_telegraf_json(
    rows: Rows, measurements: Measurements, tokens: Tokens, payload: bytes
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
