"""Commands, which Collective's own services append to the input stream."""

from typing import Annotated, Any, Literal, NotRequired

import orjson
from pydantic import Field, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails
from typing_extensions import TypedDict

from collective_ai.runtime.forecasting.relations import CURVE_TERMS, DELAY_MAX
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.live_rooms import decode_rooms
from collective_ai.runtime.names import SEPARATOR, series_name
from collective_ai.runtime.protocol.commands import (
    COMMAND_BYTES_MAX,
    Command,
    MemberResponse,
    SafeInt,
)
from collective_ai.runtime.state.migrations import Incompatible, migrate
from collective_services.sensor.formats.values import check_nesting, load_json
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector


class _HandoffCommand(TypedDict):
    command: Literal["handoff"]
    step: str
    id: str
    order: SafeInt
    parcels: NotRequired[list[tuple[SafeInt, str, str]]]
    taken: NotRequired[dict[str, SafeInt]]
    repeat: NotRequired[bool]


_COMMAND: TypeAdapter[Any] = TypeAdapter(
    Annotated[Command | _HandoffCommand, Field(discriminator="command")]
)


def read_command(rows: RowCollector, payload: bytes) -> None:
    if len(payload) > COMMAND_BYTES_MAX:
        raise Refusal("too_large", f"a command is at most {COMMAND_BYTES_MAX} bytes")
    match load_json(payload):
        case {
            "room": str(room),
            "event_type": str(event_type),
            "literal": {"command": str()} as literal,
        } as message if SEPARATOR not in room + event_type:
            check_nesting(literal)
            literal = _migrated(literal, message.get("format", 1))
            _check_command(literal)
            rows.add(series_name(room, event_type), rows.arrival, literal, RowKind.COMMAND)
        case _:
            raise Refusal("malformed", "a command has a room, an event_type and a literal")


def _migrated(literal: dict[str, Any], stored_format: Any) -> dict[str, Any]:
    try:
        return migrate("commands", literal, stored_format)
    except (Incompatible, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal("malformed", "the command does not fit its format") from error


def _check_command(literal: dict[str, Any]) -> None:
    """The cores trust a command's fields, and one that raised would stop its partition."""
    try:
        # As JSON, because strict validation of Python objects refuses a list for a tuple.
        _COMMAND.validate_json(orjson.dumps(literal), strict=True)
    except ValidationError as error:
        raise Refusal("malformed", _describe(error.errors()[0])) from None
    if literal["command"] == "set_rooms":
        try:
            decode_rooms(literal["rooms"])
        except ValueError:
            raise Refusal("malformed", "set_rooms: the rules are not valid") from None
    for relation in literal["relations"] if literal["command"] == "divide" else ():
        members = relation["members"]
        if any(len(member["weights"]) != len(members) for member in members):
            raise Refusal("malformed", "divide: each member needs one weight for each member")
        responses = [member["response"] for member in members if "response" in member]
        if not all(_can_run(each, len(members), relation["cadence_seconds"]) for each in responses):
            raise Refusal("malformed", "divide: a response is out of range")


def _can_run(response: MemberResponse, members: int, cadence_seconds: float) -> bool:
    """A kernel checks no index."""
    return (
        0 <= response["driver"] < members
        and 0 <= response["delay"] <= DELAY_MAX
        and 0 < response["rate"] <= 1
        and len(response["curve"]) == CURVE_TERMS
        and cadence_seconds > 0
    )


def _describe(error: ErrorDetails) -> str:
    if error["type"] == "union_tag_invalid":
        return f"there is no command {short_repr(error['input']['command'])}"
    keys = [part for part in error["loc"] if isinstance(part, str)]
    if error["type"] == "missing" and isinstance(error["input"], dict):
        return f"{'.'.join(keys[:-1])} needs {keys[-1]}"
    return f"{'.'.join(keys)} cannot be {short_repr(error['input'])}"
