"""Paths in the room tree, such as `plant/line1/pump`."""

from functools import lru_cache


def common_room(first: str, second: str) -> str:
    """The deepest room that holds both."""
    while first and not (second == first or second.startswith(first + "/")):
        first = parent_of(first)
    return first


def parent_of(room: str) -> str:
    return room.rpartition("/")[0]


@lru_cache(maxsize=1024)
def lineage(room: str) -> tuple[str, ...]:
    """A room, then each of its ancestors."""
    rooms = []
    while room:
        rooms.append(room)
        room = parent_of(room)
    return tuple(rooms)
