"""Questions about the past, answered by replaying the segments that hold the answer."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

from collective_services.focus.history.groups import Groups, Membership
from collective_services.focus.history.records import (
    Change,
    Series,
    Snapshot,
    dissolution_of,
    is_intact,
    line_with,
    mention_of,
    unseal,
)
from collective_services.focus.history.segments import Segment, needed_for


class Forgotten(Exception):
    """The stream has dropped what a question needs."""


class Damaged(Exception):
    """A record that a question needs is altered or missing."""

    def __init__(self, segment: Segment) -> None:
        which = f"record {segment.first} or a later one"
        super().__init__(f"{which} is altered or missing: run `collective history verify`")


class Stay(NamedTuple):
    """A membership, with its end if it has had one."""

    membership: Membership
    until: float | None = None
    end_cause: str | None = None


@dataclass(frozen=True)
class Past:
    """The chain as it was at one moment."""

    segments: list[Segment]  # those that the stream holds whole
    last: int  # the number of the newest record
    live: Groups
    read: Callable[[Segment], AsyncIterator[bytes]]  # a segment's messages

    async def at(self, time: float) -> Groups:
        needed = needed_for(time, self.segments)
        if not needed and self.segments:
            return self.live
        if self.last and not self._reaches(time):
            raise Forgotten("the history no longer reaches back to that time")
        groups = Groups()
        for segment in needed:
            async for message in self._checked(segment):
                for line in message.splitlines():
                    entry = _entry_of(line, segment)
                    if entry["change"] != "snapshot":
                        if entry["time"] <= time:
                            groups.apply(entry)
                    elif segment is needed[0]:
                        groups.add(row for row in entry["memberships"] if row[4] <= time)
        return groups

    async def stays_of(self, series: Series, limit: int) -> list[Stay]:
        """A series' present memberships, then those that ended last."""
        stays = [Stay(each) for each in self.live.of_series(series)]
        for segment in reversed(self.segments):
            if len(stays) < limit and segment.may_end(series):
                stays += reversed(await self._ended_in(segment, series))
        return stays[:limit]

    def _reaches(self, time: float) -> bool:
        return any(each.first == 1 or each.earliest <= time for each in self.segments[:1])

    async def _ended_in(self, segment: Segment, series: Series) -> list[Stay]:
        """Parses only the records that name the series, or dissolve a group that it is in."""
        groups, stays, name = Groups(), [], mention_of(series)
        signs = [name]
        async for message in self._checked(segment):
            start = 0
            while found := line_with(signs, message, start):
                line, start = found
                entry = _entry_of(line, segment)
                for each in groups.apply(entry):
                    if entry["change"] != "snapshot" and (each.room, each.event_type) == series:
                        stays.append(Stay(each, max(entry["time"], each.since), entry["cause"]))
                joined = groups.of_series(series)
                signs = [name, *(dissolution_of(each.kind, each.group_id) for each in joined)]
        return stays

    async def _checked(self, segment: Segment) -> AsyncIterator[bytes]:
        checksum = 0
        async for message in self.read(segment):
            checksum = crc32(message, checksum)
            yield message
        if checksum != segment.checksum:
            raise Damaged(segment)


def _entry_of(line: bytes, segment: Segment) -> Change | Snapshot:
    if not is_intact(line):
        raise Damaged(segment)
    return unseal(line)[1]
