"""What Collective's own services append to the input stream."""

from functools import cache
from types import UnionType
from typing import Any, Literal, TypedDict, get_args, get_origin, get_type_hints, is_typeddict

import numpy as np

from collective_ai.runtime.frames.codec import unpack
from collective_ai.runtime.frames.frame import ROW_BITS, Frame, RowKind
from collective_ai.runtime.names import SEPARATOR, series_name
from collective_ai.runtime.protocol.commands import COMMAND_BYTES_MAX, Command
from collective_services.sensor.formats.values import check_nesting, load_json, typed_value
from collective_services.sensor.limits import NAME_CHARS_MAX
from collective_services.sensor.refusals import Refusal, shown
from collective_services.sensor.rows import Rows


class _HandoffStep(TypedDict):
    command: Literal["handoff"]
    step: str
    id: str
    order: int


_SHAPES = {
    name: shape
    for shape in (*get_args(Command), _HandoffStep)
    for name in get_args(get_type_hints(shape)["command"])
}
_PARCELS = list[tuple[int, str, str]]
# A backtest's error that was not finite comes as null, and the predictor answers with a rejection.
_MAY_BE_NULL = ("error", "incumbent_error")
_fields_of = cache(get_type_hints)
_NAME_BYTES_MAX = 4 * NAME_CHARS_MAX + len(SEPARATOR)  # UTF-8 takes up to four a character


def read_command(rows: Rows, payload: bytes) -> None:
    if len(payload) > COMMAND_BYTES_MAX:
        raise Refusal("too_large", f"a command is at most {COMMAND_BYTES_MAX} bytes")
    match load_json(payload):
        case {
            "room": str(room),
            "event_type": str(event_type),
            "literal": {"command": str()} as literal,
        } if SEPARATOR not in room + event_type:
            check_nesting(literal)
            _check_command(literal)
            rows.add(series_name(room, event_type), rows.arrival, literal, RowKind.COMMAND)
        case _:
            raise Refusal("malformed", "a command has a room, an event_type and a literal")


def _check_command(literal: dict[str, Any]) -> None:
    """The cores trust a command's fields, and one that raised would stop its partition."""
    name = literal["command"]
    if name not in _SHAPES:
        raise Refusal("malformed", f"there is no command {shown(name)}")
    _require(literal, _SHAPES[name], name)
    _require(literal.get("parcels", []), _PARCELS, f"{name}.parcels")
    for relation in literal["relations"] if name == "divide" else ():
        if any(
            len(member["weights"]) != len(relation["members"]) for member in relation["members"]
        ):
            raise Refusal("malformed", "divide: each member needs one weight for each member")


def _require(value: Any, hint: Any, where: str) -> None:
    """Refuse JSON that does not fit a type. Keys that the type does not name are let through."""
    kind, parts = get_origin(hint), get_args(hint)
    if is_typeddict(hint) and isinstance(value, dict):
        if missing := hint.__required_keys__ - value.keys():
            raise Refusal("malformed", f"{where} needs {', '.join(sorted(missing))}")
        for key, field in _fields_of(hint).items():
            if key in value and not (key in _MAY_BE_NULL and value[key] is None):
                _require(value[key], field, f"{where}.{key}")
    elif kind is list and isinstance(value, list):
        for item in value:
            _require(item, parts[0], where)
    elif kind is tuple and isinstance(value, list) and len(value) == len(parts):
        for item, part in zip(value, parts, strict=True):
            _require(item, part, where)
    elif not _fits(value, hint):
        raise Refusal("malformed", f"{where} cannot be {shown(value)}")


def _fits(value: Any, hint: Any) -> bool:
    kind = get_origin(hint)
    if kind is Literal:
        return value in get_args(hint)
    if kind is UnionType:
        return any(_fits(value, part) for part in get_args(hint))
    if type(value) is int:
        return hint is float or (hint is int and abs(value) < 2**53)
    return type(value) is (kind or hint)


def read_packed(payload: bytes, sequence: int, arrival: float) -> Frame:
    """A frame that HTTP ingest has already checked and stored."""
    try:
        frame = unpack(payload)
        _check(frame)
    except (ValueError, TypeError) as error:
        raise Refusal("malformed", f"not a sound packed frame: {error}") from None
    frame.traces = {}
    frame.arrival[:] = arrival
    frame.position = (sequence << ROW_BITS) + np.arange(len(frame))
    return frame


def _check(frame: Frame) -> None:
    """Kernels do not check their indexes, and no later service checks anything."""
    text, offsets = frame.names.text, frame.names.offsets
    lengths = np.diff(offsets)
    if (lengths <= 0).any():
        raise ValueError("its names are out of place")
    if (lengths > _NAME_BYTES_MAX).any():
        raise ValueError("a name is too long")
    text.tobytes().decode()
    if (text[offsets[:-1]] >> 6 == 0b10).any():
        raise ValueError("a name begins inside a character")
    if ((frame.series < 0) | (frame.series >= len(frame.names))).any():
        raise ValueError("a row has no name")
    if (frame.row_kind > RowKind.STALE).any() or not np.isfinite(frame.ts).all():
        raise ValueError("a row is not a reading")
    if not frame.literals.keys() >= set(frame.value[frame.row_kind == RowKind.STATE].tolist()):
        raise ValueError("a state is missing")
    for literal in frame.literals.values():
        typed_value(literal)
    if not isinstance(frame.units, dict) or {*map(type, frame.units.values())} - {str}:
        raise ValueError("a unit is not a string")
