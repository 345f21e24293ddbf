"""The incidents that focus remembers, their indexes, and their stored form."""

import hashlib
import heapq
from bisect import insort
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

import orjson
from pydantic import TypeAdapter

from collective_ai.runtime.state.json_parts import ITEMS_PER_PART, dump_dict
from collective_ai.runtime.state.strict import load_json
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.storm import Storm

INCIDENTS_PER_BLOCK = 128  # A save encodes only the blocks that changed.
_BLOCK = TypeAdapter(list[Incident])
_STORMS = TypeAdapter(dict[str, Storm])
_KEY = "incidents/"

by_age = attrgetter("serial")


def rank(incident: Incident) -> tuple[bool, bool, float, int]:
    """Sorts the queue: pages first, then the unacknowledged, then by score and by age."""
    known = bool(incident.acknowledged_by) or incident.withheld
    return incident.paged is None, known, -incident.focus_score, incident.serial


class IncidentStore:
    """Call `touch` after changing an incident, or the next save writes its old form."""

    def __init__(self, state: Mapping[str, bytes]) -> None:
        self.open: dict[str, Incident] = {}
        self.closed: OrderedDict[str, Incident] = OrderedDict()  # in order of closing
        self.storms = _STORMS.validate_json(state.get("storms", b"{}"))
        self.member_count = 0
        self.next_serial: int = orjson.loads(state.get("next_serial", b"0"))
        self._by_series: dict[str, list[Incident]] = {}
        self._blocks: dict[int, dict[int, Incident]] = {}
        self._encoded = {
            int(key.removeprefix(_KEY)): data for key, data in state.items() if key.startswith(_KEY)
        }
        stored = [
            each for data in self._encoded.values() for each in load_json(_BLOCK, data, "incident")
        ]
        for incident in sorted(stored, key=attrgetter("closed_rank")):
            self._restore(incident)

    def get(self, incident_id: str) -> Incident | None:
        return self.open.get(incident_id) or self.closed.get(incident_id)

    def queue(self, limit: int, among: Iterable[Incident] | None = None) -> list[Incident]:
        """The open incidents, highest ranked first."""
        return heapq.nsmallest(limit, self.open.values() if among is None else among, key=rank)

    def following(self, series: str) -> list[Incident]:
        """The incidents that a series' events still update, oldest first.

        One that an operator closed is among them, so that an undo finds it up to date.
        """
        return list(self._by_series.get(series, ()))

    def sharing_alert(self, incident: Incident) -> list[Incident]:
        """The incident and, if a storm's alert carries its id, the storm's others, oldest first."""
        if incident.storm_id != incident.incident_id:
            return [incident]
        known = (*self.open.values(), *self.closed.values())
        return sorted((each for each in known if each.storm_id == incident.storm_id), key=by_age)

    def new_id(self, gap_id: str) -> str:
        """An id that follows from the first gap, so that a replay gives the same one."""
        incident_id = _digest(gap_id)
        while self.get(incident_id):
            incident_id = _digest(incident_id)
        return incident_id

    def add(self, incident: Incident) -> None:
        self.next_serial += 1
        self.open[incident.incident_id] = incident
        self._block_of(incident)[incident.serial] = incident

    def follow(self, series: str, incident: Incident) -> None:
        """Index a new member."""
        self.member_count += 1
        insort(self._by_series.setdefault(series, []), incident, key=by_age)

    def touch(self, incident: Incident) -> None:
        self._encoded.pop(incident.serial // INCIDENTS_PER_BLOCK, None)

    def close(self, incident: Incident) -> None:
        newest = next(reversed(self.closed.values()), None)
        incident.closed_rank = newest.closed_rank + 1 if newest else 1
        self.closed[incident.incident_id] = self.open.pop(incident.incident_id)
        if not incident.closed_by:
            self._unfollow(incident)

    def reopen(self, incident: Incident) -> None:
        self.open[incident.incident_id] = self.closed.pop(incident.incident_id)

    def forget_oldest(self) -> None:
        self.forget(next(iter(self.closed.values())))

    def forget(self, incident: Incident) -> None:
        """Drop a closed incident."""
        del self.closed[incident.incident_id]
        if incident.closed_by:
            self._unfollow(incident)
        self.member_count -= len(incident.members)
        self.touch(incident)
        block = self._block_of(incident)
        del block[incident.serial]
        if not block:
            del self._blocks[incident.serial // INCIDENTS_PER_BLOCK]

    def save(self) -> dict[str, bytes]:
        for number in self._blocks.keys() - self._encoded.keys():
            self._encoded[number] = _encode(sorted(self._blocks[number].values(), key=by_age))
        blocks = {f"{_KEY}{number}": data for number, data in self._encoded.items()}
        return {
            "next_serial": orjson.dumps(self.next_serial),
            "storms": orjson.dumps(self.storms),
            **blocks,
        }

    def _restore(self, incident: Incident) -> None:
        (self.open if incident.is_open else self.closed)[incident.incident_id] = incident
        self._block_of(incident)[incident.serial] = incident
        if incident.is_open or incident.closed_by:
            for series in incident.members:
                self.follow(series, incident)
        else:
            self.member_count += len(incident.members)

    def _block_of(self, incident: Incident) -> dict[int, Incident]:
        return self._blocks.setdefault(incident.serial // INCIDENTS_PER_BLOCK, {})

    def _unfollow(self, incident: Incident) -> None:
        for series in incident.members:
            others = [each for each in self._by_series.pop(series) if each is not incident]
            if others:
                self._by_series[series] = others


def _encode(incidents: list[Incident]) -> bytes:
    """Wide incidents are encoded in parts, so that the API is answered meanwhile."""
    if sum(len(each.members) for each in incidents) <= ITEMS_PER_PART:
        return orjson.dumps(incidents)
    return orjson.dumps(
        [replace(each, members=orjson.Fragment(dump_dict(each.members))) for each in incidents]  # type: ignore[arg-type]
    )


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8, person=b"incident").hexdigest()
