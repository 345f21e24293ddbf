"""Where gaps have been lately: the newest gaps, and a gap rate for each room."""

import heapq
import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple

import orjson

from collective_ai.runtime.protocol.events import Gap
from collective_ai.runtime.state.strict import from_row
from collective_services.focus.rooms import lineage, parent_of

GAPS_PER_BLOCK = 512  # A full block never changes, so it is encoded once.
RATE_SECONDS = 3600.0  # A gap's part in a rate fades by 1/e in this time.
ROOMS_MAX = 100_000
_KEY = "gaps/"


class RecentGap(NamedTuple):
    time: float
    incident_id: str | None  # None for a prediction that may not page
    gap: Gap


class RecentGaps:
    """At least the newest `limit` gaps, and less than a block more."""

    def __init__(self, limit: int, state: Mapping[str, bytes]) -> None:
        self._blocks_max = math.ceil(limit / GAPS_PER_BLOCK) + 1
        self._encoded = {
            int(key.removeprefix(_KEY)): data for key, data in state.items() if key.startswith(_KEY)
        }
        self._blocks = {
            number: [from_row(RecentGap, each) for each in orjson.loads(data)]
            for number, data in sorted(self._encoded.items())
        } or {0: []}

    def add(self, recent: RecentGap) -> None:
        number = next(reversed(self._blocks))
        if len(self._blocks[number]) == GAPS_PER_BLOCK:
            number += 1
            self._blocks[number] = []
            while len(self._blocks) > self._blocks_max:
                oldest = next(iter(self._blocks))
                del self._blocks[oldest]
                self._encoded.pop(oldest, None)
        self._blocks[number].append(recent)
        self._encoded.pop(number, None)

    def newest_first(self) -> Iterator[RecentGap]:
        for block in reversed(self._blocks.values()):
            yield from reversed(block)

    def save(self) -> dict[str, bytes]:
        for number in self._blocks.keys() - self._encoded.keys():
            self._encoded[number] = orjson.dumps(self._blocks[number], default=tuple)
        return {f"{_KEY}{number}": data for number, data in self._encoded.items()}


class RoomRates:
    """Gaps an hour in each subtree. Past the limit, the quietest rooms are forgotten.

    A room's `log_rate` is ln(sum of exp(t / RATE_SECONDS)) over its gaps' times t. It needs no
    clock, takes gaps in any order, and sorts rooms as their rates do at any moment.
    """

    def __init__(self, state: bytes | None) -> None:
        # By parent, then by room.
        self._log_rates: dict[str, dict[str, float]] = orjson.loads(state or b"{}")
        self._count = sum(map(len, self._log_rates.values()))

    def add(self, room: str, time: float) -> None:
        log_rate = time / RATE_SECONDS
        for each, parent in pairwise((*lineage(room), "")):
            siblings = self._log_rates.setdefault(parent, {})
            if (before := siblings.get(each)) is None:
                self._count += 1
                siblings[each] = log_rate
            elif before > log_rate:
                siblings[each] = before + math.log1p(math.exp(log_rate - before))
            else:
                siblings[each] = log_rate + math.log1p(math.exp(before - log_rate))
        if self._count > ROOMS_MAX:
            self._forget_quietest()

    def per_hour(self, room: str, now: float) -> float:
        if not room:
            return sum(self.per_hour(each, now) for each in self._log_rates.get("", ()))
        log_rate = self._log_rates.get(parent_of(room), {}).get(room, -math.inf)
        return math.exp(log_rate - now / RATE_SECONDS) * 3600 / RATE_SECONDS

    def child_count(self, room: str) -> int:
        return len(self._log_rates.get(room, ()))

    def busiest_children(self, room: str, limit: int) -> list[str]:
        children = self._log_rates.get(room, {})
        return heapq.nlargest(limit, children, key=children.__getitem__)

    def save(self) -> bytes:
        return orjson.dumps(self._log_rates)

    def _forget_quietest(self) -> None:
        # Children are dropped before their parent: its rate is no lower, and its name is shorter.
        rooms = (
            (log_rate, -len(room), room)
            for each in self._log_rates.values()
            for room, log_rate in each.items()
        )
        for _, _, room in sorted(rooms)[: ROOMS_MAX // 4]:
            parent = parent_of(room)
            del self._log_rates[parent][room]
            self._count -= 1
            if not self._log_rates[parent]:
                del self._log_rates[parent]
