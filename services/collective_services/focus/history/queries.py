"""Queries about past groups. Each replays only the segments that it needs."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import NamedTuple
from zlib import crc32

from collective_services.focus.history.groups import Groups, Membership
from collective_services.focus.history.records import (
    ChangeRecord,
    Series,
    SnapshotRecord,
    dissolve_pattern,
    entries_of,
    find_line,
    is_intact,
    series_pattern,
    unseal,
)
from collective_services.focus.history.segments import Segment, needed_for


class HistoryExpired(Exception):
    """The stream has dropped what a query needs."""


class HistoryCorrupt(Exception):
    """A record that a query needs is altered or missing."""

    def __init__(self, segment: Segment) -> None:
        which = f"record {segment.first} or a later one"
        super().__init__(f"{which} is altered or missing: run `collective history verify`")


class MembershipSpan(NamedTuple):
    """A membership, with its end if it has had one."""

    membership: Membership
    until: float | None = None
    end_cause: str | None = None


@dataclass(frozen=True)
class HistoryReader:
    """Reads the chain as it stood when this object was made."""

    segments: list[Segment]  # those that the stream holds whole
    last: int  # the number of the newest record
    live: Groups
    read: Callable[[Segment], AsyncIterator[bytes]]  # a segment's messages

    async def at(self, time: float) -> Groups:
        needed = needed_for(time, self.segments)
        if not needed and self.segments:
            return self.live
        if self.last and not self._reaches(time):
            raise HistoryExpired("the history no longer reaches back to that time")
        groups = Groups()
        for segment in needed:
            async for message in self._checked(segment):
                try:
                    _replay(message, groups, time, with_snapshot=segment is needed[0])
                except (ValueError, LookupError, TypeError, AttributeError):
                    raise HistoryCorrupt(segment) from None  # Its checksum would fail too.
        return groups

    async def spans_of(self, series: Series, limit: int) -> list[MembershipSpan]:
        """A series' present memberships, then those that ended last."""
        spans = [MembershipSpan(each) for each in self.live.of_series(series)]
        for segment in reversed(self.segments):
            if len(spans) < limit and segment.may_end(series):
                spans += reversed(await self._ended_in(segment, series))
        return spans[:limit]

    def _reaches(self, time: float) -> bool:
        return any(each.first == 1 or each.earliest <= time for each in self.segments[:1])

    async def _ended_in(self, segment: Segment, series: Series) -> list[MembershipSpan]:
        """Parses only the records that name the series, or dissolve a group that it is in."""
        groups, spans, name = Groups(), [], series_pattern(series)
        patterns = [name]
        async for message in self._checked(segment):
            start = 0
            while found := find_line(patterns, message, start):
                line, start = found
                entry = _entry_of(line, segment)
                for each in groups.apply(entry):
                    if entry["change"] != "snapshot" and (each.room, each.event_type) == series:
                        spans.append(
                            MembershipSpan(each, max(entry["time"], each.since), entry["cause"])
                        )
                joined = groups.of_series(series)
                patterns = [name, *(dissolve_pattern(each.kind, each.group_id) for each in joined)]
        return spans

    async def _checked(self, segment: Segment) -> AsyncIterator[bytes]:
        checksum = 0
        async for message in self.read(segment):
            checksum = crc32(message, checksum)
            yield message
        if checksum != segment.checksum:
            raise HistoryCorrupt(segment)


def _replay(message: bytes, groups: Groups, time: float, *, with_snapshot: bool) -> None:
    for entry in entries_of(message):
        if entry["change"] != "snapshot":
            if entry["time"] <= time:
                groups.apply(entry)
        elif with_snapshot:
            groups.add(row for row in entry["memberships"] if row[4] <= time)


def _entry_of(line: bytes, segment: Segment) -> ChangeRecord | SnapshotRecord:
    if not is_intact(line):
        raise HistoryCorrupt(segment)
    return unseal(line)[1]
