"""InfluxDB line protocol: `measurement,tag=value field=1.5,other="text" 1760000000000000000`."""

import re
from functools import partial
from typing import Any

from collective_services.sensor.formats.telegraf import (
    CACHED_CHARS_MAX,
    QUALITY_FIELD,
    Measurements,
    SubjectTokens,
    add_fields,
)
from collective_services.sensor.formats.times import epoch_seconds
from collective_services.sensor.formats.values import typed_value
from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector

# Every repeat is possessive, so that no input makes these backtrack.
_KEY = r"(?:[^\\ ,=\n]++|\\[^\n])++"
_STRING = r'"(?:[^\\"]++|\\.)*+"'
_FIELD = rf'({_KEY})=({_STRING}|[^ ,"\r\n]++)'
_LINE = re.compile(
    r"[ \t]*+(?:#[^\n]*+"
    r"|((?:[^\\ \n]++|\\[^\n])++) ++"  # the measurement and its tags
    rf"{_FIELD}((?:,{_KEY}=(?:{_STRING}|[^ ,\"\r\n]++))*+)"  # the first field, and any more
    r"(?: ++(-?[0-9]{1,19}+))?+"
    r"|)[ \t\r]*+(?:\n|\Z)"
    r"|([^\n]++)\n?",  # anything else
    re.DOTALL,
)
_MORE_FIELDS = re.compile("," + _FIELD, re.DOTALL)
_SERIES = re.compile(rf"((?:[^\\,]++|\\.)++)((?:,{_KEY}=(?:[^\\,]++|\\.)++)*+)")
_TAG = re.compile(rf",({_KEY})=((?:[^\\,]++|\\.)++)")

_unescape_key = partial(re.compile(r"\\([ ,=])").sub, r"\1")
_unescape_string = partial(re.compile(r'\\(["\\])').sub, r"\1")
_BOOLEANS = dict.fromkeys(["t", "T", "true", "True", "TRUE"], True)
_BOOLEANS |= dict.fromkeys(["f", "F", "false", "False", "FALSE"], False)


class LineReader:
    def __init__(self, measurements: Measurements) -> None:
        self.measurements = measurements
        self._cached_room = cached_names(self._room)
        self._cached_name = cached_names(self._name)

    def read(self, rows: RowCollector, tokens: SubjectTokens, payload: bytes) -> None:
        text = payload.decode(errors="replace")
        for series, key, value, more, time, other in _LINE.findall(text):
            try:
                if other:
                    raise Refusal("malformed", "it is not line protocol")
                if not series:
                    continue
                ts = epoch_seconds(float(time)) if time else rows.arrival
                short = len(series) < CACHED_CHARS_MAX
                if short and not more and key != QUALITY_FIELD:
                    name = self._cached_name((tokens, series, key))
                    rows.add(name, ts, *typed_value(_value(value)))
                else:
                    room = (self._cached_room if short else self._room)((tokens, series))
                    add_fields(rows, room, ts, _fields(key, value, more))
            except Refusal as refusal:
                rows.refuse(refusal, f"line {short_repr(other or series)}")

    def _name(self, field: tuple[SubjectTokens, str, str]) -> str:
        """The whole name is cached for a line of one field, where naming is most of the cost."""
        return checked_name(self._room(field[:2]), _unescape_key(field[2]))

    def _room(self, tokens_and_series: tuple[SubjectTokens, str]) -> str:
        tokens, series = tokens_and_series
        parts = _SERIES.fullmatch(series)
        if parts is None:
            raise Refusal("malformed", "a tag is written as key=value")
        tags = tuple((_unescape_key(k), _unescape_key(v)) for k, v in _TAG.findall(parts[2]))
        return self.measurements.room(tokens, _unescape_key(parts[1]), tags)


def _fields(key: str, value: str, more: str) -> dict[str, Any]:
    fields = {_unescape_key(key) if "\\" in key else key: _value(value)}
    for key, value in _MORE_FIELDS.findall(more) if more else ():
        fields[_unescape_key(key) if "\\" in key else key] = _value(value)
    return fields


def _value(text: str) -> float | bool | str:
    if text[0] == '"':
        return _unescape_string(text[1:-1])
    if text in _BOOLEANS:
        return _BOOLEANS[text]
    try:
        return float(text[:-1] if text[-1] in "iu" else text)
    except ValueError:
        raise Refusal(
            "bad_value", f"{short_repr(text)} is not a number, boolean or string"
        ) from None
