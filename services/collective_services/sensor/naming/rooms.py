"""Which series a subject and a payload name. A payload can only go deeper than its subject."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from collective_ai.runtime.names import (
    SUBJECT_BYTES_MAX,
    fits_subject,
    from_token,
    room_of,
    series_name,
)
from collective_services.sensor.limits import NAME_CHARS_MAX, ROOM_DEPTH_MAX
from collective_services.sensor.refusals import Refusal, short_repr

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_NOT_SEGMENTS = frozenset(["", ".", ".."])


class SubjectPath(NamedTuple):
    """A subject, or the path of a nested object, whose last token may be an event type."""

    room: str  # if every token is a segment
    parent: str  # if the last token is the event type
    last: str

    @classmethod
    def of(cls, tokens: Sequence[str]) -> "SubjectPath":
        if "*" in tokens or ">" in tokens:
            raise Refusal("bad_name", "a subject that is published to cannot hold a wildcard")
        room = room_of(list(tokens))
        return cls(room, room.rpartition("/")[0], from_token(tokens[-1]) if tokens else "")

    def series(self, fields: dict[str, Any]) -> tuple[str, str]:
        """The room and event type of an object that holds one value."""
        event_type = fields.get("event_type")
        if event_type is None:
            event_type = self.last
        elif not isinstance(event_type, str):
            raise Refusal("bad_name", f"the event type {short_repr(event_type)} is not a string")
        # Under a payload's `room` the last token stays a segment, or that room could be a sibling.
        if event_type == self.last and fields.get("room") in (None, ""):
            return self.parent, event_type
        return self.room_with(fields), event_type

    def room_with(self, fields: dict[str, Any]) -> str:
        relative = fields.get("room")
        if relative is None or relative == "":
            return self.room
        if type(relative) not in (str, int):
            raise Refusal("bad_name", f"the room {short_repr(relative)} is not a string")
        return child_room(self.room, str(relative))


def child_room(room: str, relative: str) -> str:
    child = f"{room}/{relative}" if room else relative
    _check_room(child)
    return child


def checked_name(room: str, event_type: str) -> str:
    _check_room(room)
    if not event_type or _CONTROL.search(event_type):
        raise Refusal(
            "bad_name",
            f"the event type {short_repr(event_type)} is empty or has a control character",
        )
    if len(room) + len(event_type) > NAME_CHARS_MAX:
        raise _too_long(f"{room}/{event_type}")
    if not fits_subject(room, event_type):
        raise Refusal(
            "bad_name",
            f"the name {short_repr(f'{room}/{event_type}')} is over {SUBJECT_BYTES_MAX} bytes as a "
            "subject, in which whitespace is percent-encoded",
        )
    return series_name(room, event_type)


@lru_cache(maxsize=4096)
def _check_room(room: str) -> None:
    if not room:
        raise Refusal("no_room", "a reading needs a room: use readings.<room>.<event type>")
    if len(room) > NAME_CHARS_MAX:
        raise _too_long(room)
    segments = room.split("/")
    if len(segments) > ROOM_DEPTH_MAX:
        raise Refusal(
            "too_deep", f"the room {short_repr(room)} is over {ROOM_DEPTH_MAX} levels deep"
        )
    if not _NOT_SEGMENTS.isdisjoint(segments):
        raise Refusal(
            "bad_name",
            f"the room {short_repr(room)} has an empty, '.' or '..' segment: a payload's room is "
            "relative to its subject and cannot leave it",
        )
    if _CONTROL.search(room):
        raise Refusal("bad_name", f"the room {short_repr(room)} has a control character")


def _too_long(name: str) -> Refusal:
    return Refusal(
        "bad_name", f"the name {short_repr(name)} is over {NAME_CHARS_MAX} characters long"
    )
