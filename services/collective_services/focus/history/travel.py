"""Questions about the past, answered by replaying the segments that hold the answer."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import NamedTuple

from collective_services.focus.history.groups import Groups, Membership
from collective_services.focus.history.records import Change, Series, Snapshot, is_intact, unseal
from collective_services.focus.history.segments import Segment, needed_for


class Forgotten(Exception):
    """The stream has dropped what a question needs."""


class Damaged(Exception):
    """A record that a question needs is altered or missing."""

    def __init__(self, number: int) -> None:
        super().__init__(f"record {number} is altered or missing: run `collective history verify`")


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
    live: list[Membership]
    read: Callable[[Segment], AsyncIterator[bytes]]  # a segment's messages

    async def at(self, time: float) -> list[Membership]:
        needed = needed_for(time, self.segments)
        if not needed and self.segments:
            return self.live
        if self.last and not self._reaches(time):
            raise Forgotten("the history no longer reaches back to that time")
        groups = Groups()
        for segment in needed:
            async for entry in self._entries(segment):
                if segment is needed[0] if entry["change"] == "snapshot" else entry["time"] <= time:
                    groups.apply(entry)
        return [each for each in groups if each.since <= time]

    async def stays_of(self, series: Series, limit: int) -> list[Stay]:
        """A series' present memberships, then those that ended last."""
        stays = [Stay(each) for each in self.live if (each.room, each.event_type) == series]
        for segment in reversed(self.segments):
            if len(stays) < limit and segment.may_end(series):
                stays += reversed(await self._ended_in(segment, series))
        return stays[:limit]

    def _reaches(self, time: float) -> bool:
        return any(each.first == 1 or each.earliest <= time for each in self.segments[:1])

    async def _ended_in(self, segment: Segment, series: Series) -> list[Stay]:
        groups, stays = Groups(), []
        async for entry in self._entries(segment):
            for each in groups.apply(entry):
                if entry["change"] != "snapshot" and (each.room, each.event_type) == series:
                    stays.append(Stay(each, max(entry["time"], each.since), entry["cause"]))
        return stays

    async def _entries(self, segment: Segment) -> AsyncIterator[Change | Snapshot]:
        number = segment.first
        end = next((each.first for each in self.segments if each.first > number), self.last + 1)
        async for message in self.read(segment):
            for line in message.splitlines():
                if not is_intact(line):
                    raise Damaged(number)
                link, entry = unseal(line)
                if link["number"] != number:
                    raise Damaged(number)
                number += 1
                yield entry
        if number != end:
            raise Damaged(number)
