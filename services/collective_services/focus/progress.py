"""How far each of the comparator's partitions has got, from their progress events."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import orjson

from collective_ai.runtime.protocol.events import ProgressEvent
from collective_ai.runtime.settings.rooms import RoomSettings, declared_members, without_tunings


class PartitionProgress:
    def __init__(self, state: bytes | None) -> None:
        self.partitions: dict[int, ProgressEvent] = dict(orjson.loads(state)) if state else {}
        #: For the replay of one room: the others' series by priority, which share its budget.
        self.series_elsewhere: Counter[str] = Counter()
        self._sum_up()

    def note(self, progress: ProgressEvent) -> None:
        # The runtime says which of how many partitions this is; a replay has only one.
        placed: dict[str, Any] = dict(progress)
        count = placed.get("partitions", 1)
        self.partitions = {key: each for key, each in self.partitions.items() if key < count}
        self.partitions[placed.get("partition", 0)] = progress
        self._sum_up()

    @property
    def totals(self) -> dict[str, int]:
        totals: Counter[str] = Counter()
        for each in self.partitions.values():
            totals.update(each["totals"])
        return dict(totals)

    @property
    def unjudged(self) -> int:
        """The readings that were received, and did not pass through every check."""
        totals = self.totals
        return sum(totals.get(reason, 0) for reason in ("late", "repeated", "while_off"))

    @property
    def flooding_rooms(self) -> list[str]:
        return sorted(
            {room for each in self.partitions.values() if (room := each["flooding_room"])}
        )

    def unmatched_rules(self, rooms: Mapping[str, RoomSettings]) -> list[str]:
        """Of the keys of `rooms`, those that no series matches. None until there are series."""
        bits = self._unmatched_bits()
        return [key for place, key in enumerate(without_tunings(rooms)) if bits >> place & 1]

    def absent_members(self, rooms: Mapping[str, RoomSettings]) -> list[tuple[str, str]]:
        """Each rule that has series, with each member of its `together` that is none of them."""
        bits, unmatched = self._unmatched_bits(), self.unmatched_rules(rooms)
        members = enumerate(declared_members(rooms), len(without_tunings(rooms)))
        return [each for place, each in members if bits >> place & 1 and each[0] not in unmatched]

    def save(self) -> bytes:
        return orjson.dumps(sorted(self.partitions.items()))

    def _unmatched_bits(self) -> int:
        bits = -1 if self.series else 0
        for each in self.partitions.values():
            bits &= int(each.get("unmatched_rules", "0"), 16)
        return bits

    def _sum_up(self) -> None:
        latest = self.partitions.values()
        self.series = sum(each["series"] for each in latest)
        self.series_by_priority = self.series_elsewhere.copy()
        for each in latest:
            self.series_by_priority.update(each.get("priorities", {"normal": each["series"]}))
        self.readings = sum(each["readings"] for each in latest)
        # Every reading that arrived before this has been judged. Focus uses it as its clock, so
        # that a backlog does not count as time without news.
        self.judged_until = min((each["arrival"] for each in latest), default=0.0)
