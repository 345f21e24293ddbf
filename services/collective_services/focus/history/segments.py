"""The chain is cut into segments, each of which begins with a snapshot and so can be read alone.

Focus keeps a small summary of each, by which a query finds the few that it must read.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import orjson

from collective_services.focus.history.records import Series

# With three of a filter's bits for a series, about one segment in 200 is read in vain.
FILTER_BYTES_PER_CHANGE, FILTER_BITS_PER_SERIES = 1, 3


@dataclass
class Segment:
    first: int  # the number of its first record
    changes_left: int
    leavers: bytearray  # a Bloom filter of the series whose memberships end in it
    earliest: float = math.inf  # of its changes, in event time
    latest: float = -math.inf
    stored_bytes: int = 0
    checksum: int = 0  # the CRC-32 of its lines: a query need not hash those that it skips

    @classmethod
    def begin(cls, first: int, changes: int) -> Self:
        return cls(first, changes, bytearray(changes * FILTER_BYTES_PER_CHANGE))

    @classmethod
    def load(cls, data: bytes) -> Self:
        fields = orjson.loads(data)
        return cls(**fields | {"leavers": bytearray.fromhex(fields["leavers"])})

    def save(self) -> bytes:
        return orjson.dumps(self, default=bytearray.hex)

    def note(self, time: float, leavers: Iterable[Series]) -> None:
        self.changes_left -= 1
        if time < self.earliest:
            self.earliest = time
        if time > self.latest:
            self.latest = time
        for series in leavers:
            for byte, bit in self._bits(series):
                self.leavers[byte] |= 1 << bit

    def may_end(self, series: Series) -> bool:
        return all(self.leavers[byte] >> bit & 1 for byte, bit in self._bits(series))

    def _bits(self, series: Series) -> Iterator[tuple[int, int]]:
        digest = int.from_bytes(blake2b(orjson.dumps(series), digest_size=16).digest())
        for _ in range(FILTER_BITS_PER_SERIES):
            digest, place = divmod(digest, 8 * len(self.leavers))
            yield divmod(place, 8)


def needed_for(time: float, segments: Sequence[Segment]) -> list[Segment]:
    """What to replay for the groups at a time; none if nothing has changed since.

    The first is the earliest with a later change, so all in its snapshot had happened by then. The
    rest hold what was recorded afterwards about earlier times, as when old readings are sent.
    """
    for index, segment in enumerate(segments):
        if segment.latest > time:
            return [segment, *(each for each in segments[index + 1 :] if each.earliest <= time)]
    return []
