"""Which series are in which groups. Live state and every replay are this one class."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from collective_services.focus.history.records import (
    ChangeRecord,
    Kind,
    Row,
    Series,
    SnapshotRecord,
)


class Membership(NamedTuple):
    kind: Kind
    group_id: str
    room: str
    event_type: str
    since: float
    cause: str


class Groups:
    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.members: dict[str, dict[Series, Membership]] = {}
        self.add(rows)

    def __iter__(self) -> Iterator[Membership]:
        for members in self.members.values():
            yield from members.values()

    def copy(self) -> "Groups":
        other = Groups()
        other.members = {key: members.copy() for key, members in self.members.items()}
        return other

    def without(self, other: "Groups") -> Iterator[Membership]:
        for key, members in self.members.items():
            known = other.members.get(key, ())
            yield from (each for series, each in members.items() if series not in known)

    def of_series(self, series: Series) -> list[Membership]:
        return [members[series] for members in self.members.values() if series in members]

    def apply(self, entry: ChangeRecord | SnapshotRecord) -> list[Membership]:
        """Take in a record, and return the memberships that it ends."""
        if entry["change"] == "snapshot":
            self.add(entry["memberships"])
            return []
        group_id = entry["group_id"]
        if entry["change"] == "dissolve":
            return self._end([group_id])
        if entry["change"] == "leave":
            return self._remove(group_id, entry["series"])
        ended = self._end(entry["absorbed"]) if entry["absorbed"] else []
        kind, time, cause = entry["kind"], entry["time"], entry["cause"]
        for room, event_type in entry["series"]:
            membership = Membership(kind, group_id, room, event_type, time, cause)
            self.members.setdefault(group_id, {})[room, event_type] = membership
        return ended

    def add(self, rows: Iterable[Row]) -> None:
        for each in map(Membership._make, rows):
            self.members.setdefault(each.group_id, {})[each.room, each.event_type] = each

    def _end(self, group_ids: list[str]) -> list[Membership]:
        return [each for key in group_ids for each in self.members.pop(key, {}).values()]

    def _remove(self, group_id: str, leaving: list[Series]) -> list[Membership]:
        members = self.members.get(group_id, {})
        ended = [members.pop((room, name)) for room, name in leaving if (room, name) in members]
        if not members:
            self.members.pop(group_id, None)
        return ended
