"""Payloads as JSON, and JSON values as the values of readings."""

import codecs
import math
import re
from typing import Any

import orjson

from collective_ai.runtime.frames.frame import RowKind
from collective_services.sensor.limits import NESTING_MAX, STATE_CHARS_MAX
from collective_services.sensor.refusals import Refusal, short_repr

_NUMBER = re.compile(
    r" *+[-+]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?) *+", re.I | re.ASCII
)
_STRING_OR_NOT_FINITE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity)', re.DOTALL)
_NUMBER_KIND = RowKind.NUMBER  # an enum lookup would double the cost of `typed_value`
_WORD = re.compile(r'[^\s{}\[\]",\x00-\x1f\x7f\ufffd]+')


def load_json(payload: bytes) -> Any:
    """JSON that may also hold bare `NaN` and `Infinity`, which are returned as strings."""
    try:
        return orjson.loads(payload)
    except orjson.JSONDecodeError:
        repaired = payload.removeprefix(codecs.BOM_UTF8)
    if b"NaN" in repaired or b"Infinity" in repaired:
        repaired = _STRING_OR_NOT_FINITE.sub(
            lambda at: b'"%s"' % at[1] if at[1] else at[0], repaired
        )
    try:
        return orjson.loads(repaired)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg:
            raise Refusal("too_deep", "the JSON is nested too deeply") from None
        raise Refusal("malformed", f"the payload is not valid JSON: {error}") from None


def load_json_or_word(payload: bytes) -> Any:
    try:
        return load_json(payload)
    except Refusal:
        word = payload.strip().decode(errors="replace")
        if not word:
            raise Refusal("malformed", "the payload is empty") from None
        if not _WORD.fullmatch(word):
            raise
        return word


def parse_number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) else None


def typed_value(value: object) -> tuple[Any, RowKind]:
    """A number, also a quoted one, as a float; anything else that is allowed, as a state."""
    if type(value) is float or type(value) is int:
        return float(value), _NUMBER_KIND
    if isinstance(value, bool):
        return value, RowKind.STATE
    if isinstance(value, str):
        if (number := parse_number(value)) is not None:
            return number, RowKind.NUMBER
        length = len(value)
    elif isinstance(value, list) and all(isinstance(item, int | float | str) for item in value):
        length = len(orjson.dumps(value))
    else:
        raise Refusal(
            "bad_value",
            f"{short_repr(value)} is not a number, boolean, string or flat list of those",
        )
    if length > STATE_CHARS_MAX:
        raise Refusal("too_large", f"a value of {length} characters is over {STATE_CHARS_MAX}")
    return value, RowKind.STATE


def invalid_value(given: object) -> tuple[float, RowKind]:
    """The value of a reading of bad quality: its number if it has one, or else NaN."""
    value, row_kind = typed_value(math.nan if given is None else given)
    return value if row_kind is RowKind.NUMBER else math.nan, RowKind.INVALID


def check_nesting(value: object) -> None:
    """Bound the depth of JSON that is passed on to later services unchanged."""
    level = [value]
    for _ in range(NESTING_MAX + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [
            v for each in containers for v in (each.values() if isinstance(each, dict) else each)
        ]
    raise Refusal("too_deep", f"the JSON is nested over {NESTING_MAX} levels deep")
