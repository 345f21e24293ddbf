"""Calls as subjects and JSON, in the formats that any NATS client could send."""

import math
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import orjson

from collective_ai.core.address import RoomAddress
from collective_ai.core.arguments import require_number, require_text

BATCH_READINGS = 4096
_FLOATS = (float, np.floating)
_SEQUENCES = (tuple, list)

Room: TypeAlias = str | RoomAddress
Time: TypeAlias = float | datetime
Reading: TypeAlias = dict[str, Any] | tuple[str, Any] | tuple[str, Any, Time]


def room_path(room: Room) -> str:
    path = str(room) if isinstance(room, RoomAddress) else room
    require_text("room", path)
    if {"", ".", ".."} & set(path.split("/")):
        raise ValueError(f"room must be names joined by '/', not {path!r}")
    return path


def encode(fields: object) -> bytes:
    try:
        return orjson.dumps(fields, option=orjson.OPT_SERIALIZE_NUMPY)
    except TypeError as error:
        raise ValueError(f"cannot be sent as JSON: {error}") from None


def sendable(value: Any) -> Any:
    """NaN and infinity are quoted, since JSON would have a null for them, and a null is skipped."""
    if isinstance(value, _FLOATS):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        raise ValueError(f"a value is a number, boolean, string or list, not {value!r}")
    return value


def time_field(timestamp: Time | None) -> dict[str, Time]:
    if timestamp is None:
        return {}
    is_moment = isinstance(timestamp, datetime)
    return {"ts": timestamp if is_moment else require_number("timestamp", timestamp)}


def batches(
    readings: Iterable[Reading], last_segment: str, bytes_max: int
) -> Iterator[tuple[str, bytes]]:
    """Payloads for a room's subject, each with a token to add to that subject, or "".

    An event type that equals the subject's last token stands for that token, so readings named
    after their own room go in a message of their own, one token deeper.
    """
    items = map(_item, readings)
    while batch := list(islice(items, BATCH_READINGS)):
        if same_named := [item for item in batch if _repeats_room_name(item, last_segment)]:
            batch = [item for item in batch if not _repeats_room_name(item, last_segment)]
            yield from ((last_segment, part) for part in encoded_within(same_named, bytes_max))
        yield from (("", part) for part in encoded_within(batch, bytes_max))


def _item(reading: Reading) -> dict[str, Any]:
    # A `match` statement here would triple the cost of sending.
    if isinstance(reading, dict):
        if isinstance(name := reading.get("event_type"), str) and name and "value" in reading:
            sent = sendable(value := reading["value"])
            return reading if sent is value else {**reading, "value": sent}
    elif isinstance(reading, _SEQUENCES) and 2 <= len(reading) <= 3:
        name = reading[0]
        if isinstance(name, str) and name:
            item = {"event_type": name, "value": sendable(reading[1])}
            return item | time_field(reading[2]) if len(reading) == 3 else item
    raise ValueError(
        "a reading is (event_type, value), (event_type, value, timestamp), or a dict with"
        f" event_type and value, not {reading!r}"
    )


def _repeats_room_name(item: dict[str, Any], last_segment: str) -> bool:
    return item["event_type"] == last_segment and not item.get("room")


def encoded_within(items: list[dict[str, Any]], bytes_max: int) -> Iterator[bytes]:
    payload = encode(items)
    if len(payload) > bytes_max and len(items) > 1:
        yield from encoded_within(items[: len(items) // 2], bytes_max)
        yield from encoded_within(items[len(items) // 2 :], bytes_max)
    elif items:
        yield payload
