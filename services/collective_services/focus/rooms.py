"""Paths in the room tree, such as `plant/line1/pump`."""

from collections.abc import Iterator


def common_room(first: str, second: str) -> str:
    """The deepest room that holds both."""
    while first and not (second == first or second.startswith(first + "/")):
        first = parent_of(first)
    return first


def parent_of(room: str) -> str:
    return room.rpartition("/")[0]


def lineage(room: str) -> Iterator[str]:
    """A room, then each of its ancestors."""
    while room:
        yield room
        room = parent_of(room)
