"""Each predictor's tallies by room, and its worst misses, within limits."""

from bisect import insort
from dataclasses import dataclass, field
from typing import Any

import orjson

from collective_ai.core.outcome import Outcome
from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.protocol.events import OutcomesEvent
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.focus.predictors.tally import Tally, as_row
from collective_services.focus.rooms import lineage, parent_of

#: Past this, a new predictor takes the place of one that has been idle this long, or has no record.
PREDICTORS_MAX, IDLE_SECONDS_MIN = 5_000, WEEK_SECONDS
#: Rooms of one predictor, and of all. Past half of either, a new room counts under its parent.
ROOMS_MAX, ALL_ROOMS_MAX = 128, 100_000
WORST_MAX, WORST_BYTES_MAX = 10, 1024


@dataclass(slots=True)
class TrackRecord:
    updated: float = 0.0  # an arrival time
    rooms: dict[str, Tally] = field(default_factory=dict)
    worst: list[Outcome] = field(default_factory=list)  # the worst first

    def within(self, subtree: str) -> dict[str, Tally]:
        return {room: tally for room, tally in self.rooms.items() if in_subtree(room, subtree)}


class TrackRecords:
    def __init__(self, state: bytes | None) -> None:
        self.by_predictor = {  # the longest idle first
            predictor: TrackRecord(updated, {room: Tally(*row) for room, row in rooms}, worst)
            for predictor, updated, rooms, worst in orjson.loads(state or b"[]")
        }
        self.untracked = 0  # outcomes of predictors that had no place, since this was loaded
        self._room_count = sum(len(each.rooms) for each in self.by_predictor.values())
        self._saved = state

    def add(self, event: OutcomesEvent) -> None:
        self._saved, records = None, self.by_predictor
        for outcome in event["outcomes"]:
            if outcome["outcome"] == "refused":
                continue
            record = records.pop(outcome["predictor"], None) or self._new(event["arrival"])
            if record is None:
                self.untracked += 1
                continue
            records[outcome["predictor"]], record.updated = record, event["arrival"]
            tally = record.rooms.get(outcome["room"]) or self._tally_for(record, outcome["room"])
            tally.add(outcome, event["band_width"])
            if outcome["hit"] is False:
                _keep_if_worst(record.worst, outcome)

    def put(self, predictor: str, room: str, tally: Tally, now: float) -> None:
        """Take over a tally that was kept elsewhere, if there is a place for it."""
        if (record := self.by_predictor.pop(predictor, None) or self._new(now)) is None:
            return
        self._saved, self.by_predictor[predictor], record.updated = None, record, now
        is_new = room not in record.rooms
        if not is_new or (len(record.rooms) < ROOMS_MAX and self._room_count < ALL_ROOMS_MAX):
            record.rooms[room] = tally
            self._room_count += is_new

    def save(self) -> bytes:
        self._saved = self._saved or orjson.dumps(
            [
                (predictor, each.updated, _rows(each.rooms), each.worst)
                for predictor, each in self.by_predictor.items()
            ]
        )
        return self._saved

    def _new(self, now: float) -> TrackRecord | None:
        if len(self.by_predictor) >= PREDICTORS_MAX:
            predictor, idlest = next(iter(self.by_predictor.items()))
            if now - idlest.updated < IDLE_SECONDS_MIN:
                return None
            self._room_count -= len(self.by_predictor.pop(predictor).rooms)
        return TrackRecord()

    def _tally_for(self, record: TrackRecord, room: str) -> Tally:
        used = max(len(record.rooms) / ROOMS_MAX, self._room_count / ALL_ROOMS_MAX)
        if used >= 1:
            room = next((each for each in lineage(room) if each in record.rooms), "")
        elif used >= 0.5:
            room = parent_of(room) or room
        if room not in record.rooms:
            record.rooms[room] = Tally()
            self._room_count += 1
        return record.rooms[room]


def _rows(rooms: dict[str, Tally]) -> list[tuple[str, Any]]:
    return [(room, as_row(tally)) for room, tally in rooms.items()]


def _rank(miss: Outcome) -> float:
    """By its gap's focus score, the highest first."""
    return -miss["confidence"] * (miss["delta"] or 0.0)


def _keep_if_worst(worst: list[Outcome], miss: Outcome) -> None:
    if len(worst) < WORST_MAX or _rank(miss) < _rank(worst[-1]):
        if miss["context"] and len(orjson.dumps(miss["context"])) > WORST_BYTES_MAX:
            miss = {**miss, "context": None}
        insort(worst, miss, key=_rank)
        del worst[WORST_MAX:]
