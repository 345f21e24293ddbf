"""Many messages' subjects as the rooms that they spell."""

from collections.abc import Callable

from collective_services.sensor.naming.cache import cached_names
from collective_services.sensor.naming.rooms import SubjectPath, checked_name
from collective_services.sensor.refusals import Refusal

# Tokens become segments, and whatever needs more thought becomes a backslash.
_UNUSUAL = b"/%*>\x7f" + bytes(range(1, 32))
_AS_ROOM = bytes.maketrans(b"." + _UNUSUAL, b"/" + b"\\" * len(_UNUSUAL))


class SubjectRooms:
    def __init__(self, root: str | None, path_of: Callable[[str], SubjectPath | None]) -> None:
        """`path_of` gives None for a subject of another format. `root` spares most subjects it."""
        self._root, self._path_of = root, path_of
        self._cached_room = cached_names(self._room)

    def joined(self, subjects: list[str]) -> tuple[bytes, list[bool] | None]:
        """Each room with a NUL after it, and which subjects have one unless all have."""
        if rooms := self._usual_rooms(subjects):
            return rooms, None
        each = [*map(self._cached_room, subjects)]
        return b"\0".join([*filter(None, each), b""]), [*map(bool, each)]

    def _usual_rooms(self, subjects: list[str]) -> bytes:
        """Empty unless every subject is under the root and has nothing unusual."""
        if self._root is None:
            return b""
        text = "\0".join(["", *subjects, ""]).encode(errors="replace")
        root = self._root.encode()
        rooms = text.replace(b"\0" + root, b"\0").translate(_AS_ROOM)[1:]
        has_roots = len(text) - len(rooms) - 1 == len(subjects) * len(root)
        is_usual = has_roots and b"\\" not in rooms and rooms.count(0) == len(subjects)
        return rooms if is_usual else b""

    def _room(self, subject: str) -> bytes:
        """Empty if the scanner cannot take the subject."""
        if room := self._usual_rooms([subject]):
            return room[:-1]
        try:
            if (path := self._path_of(subject)) is None:
                return b""
            checked_name(path.room, path.last)
        except Refusal:
            return b""
        is_plain = path.room.rpartition("/")[2] == path.last
        return path.room.encode(errors="replace") if is_plain else b""
