"""Operators' verdicts, and how far they move the threshold of each series.

A member's *shift* is subtracted from its sizes, so it is the logarithm of a factor on its series'
threshold. Each verdict counts as far as the member is like the departure that was judged: `noise`
speaks for those that are no larger and no longer, and `real` for those that are no smaller. The
shift is computed from the verdicts that stand, so an undo takes one back exactly.
"""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import orjson
from pydantic import TypeAdapter

from collective_ai.runtime.forecasting.forecast import TINY
from collective_ai.runtime.names import SEPARATOR, split_name
from collective_ai.runtime.protocol.commands import KnownFault
from collective_services.focus.incidents.incident import (
    Family,
    Incident,
    IncidentMember,
    Verdict,
    family_of,
)
from collective_services.focus.rooms import parent_of

VERDICTS_MAX = 10_000  # Past this, the oldest is forgotten.
SERIES_PER_VERDICT = 20  # Its strongest members.
LATEST_VERDICTS = 32  # How many of a series' own, and of its siblings', count.
#: Likeness falls to 1/e where the logarithm of the ratio of two swings, or durations, is this.
SWING_WIDTH, READINGS_WIDTH = 0.5, 1.5
READINGS_SLACK = 4.0  # Departures of a few readings are all as long as one another.
OPPOSITE_LIKENESS = 0.25  # of a rise to a fall
#: Nothing is raised until `noise` outweighs `real` by this much: a miss costs more than a page.
NOISE_DOUBT = 0.3
NOISE_STEP, REAL_STEP, SIBLING_STEP = 3.0, 0.3, 0.08
REAL_MIN = 0.5  # From this `count_real`, a departure is taken to be like one that was real.
SIBLING_VOTES_MAX = 4
SIBLING_REAL = 0.25  # of a vote. A fault in one series says little of the next.
#: A threshold rises tenfold at most, so a gross fault still pages, and falls to about a quarter.
SHIFT_MAX, SHIFT_MIN = 2.3, -1.4
#: Size alone counts for little, so a lowered threshold also adds this much evidence for each unit.
FAVOUR_EVIDENCE = 3.0
#: A move is like a known fault from this share of its swing, and like noise up to this multiple.
LIKE_SHARE, NOISE_MARGIN = 0.8, 1.25


@dataclass
class JudgedDeparture:
    family: Family
    swing: float
    readings: float
    time: float
    threshold: float  # the swing that was just a gap; 0 unless it was a `deviation`

    @classmethod
    def of(cls, member: IncidentMember) -> Self:
        edge, threshold = member.upper if member.swing > 0 else member.lower, 0.0
        if member.kind == "deviation" and edge is not None and isinstance(member.predicted, float):
            threshold = abs(edge - member.predicted)
        family = family_of(member.kind)
        return cls(family, member.swing, member.readings_off, member.first_time, threshold)

    def likeness(self, member: IncidentMember, verdict: Verdict) -> float:
        if self.family != family_of(member.kind):
            return 0.0
        larger = math.log(abs(member.swing) + TINY) - math.log(abs(self.swing) + TINY)
        longer = math.log((member.readings_off + READINGS_SLACK) / (self.readings + READINGS_SLACK))
        if verdict == "noise":
            distance = math.hypot(max(larger, 0) / SWING_WIDTH, max(longer, 0) / READINGS_WIDTH)
        else:
            distance = min(larger, 0) / SWING_WIDTH
        return math.exp(-(distance**2)) * (
            OPPOSITE_LIKENESS if member.swing * self.swing < 0 else 1
        )


@dataclass
class Judgement:
    action_id: str
    incident_id: str
    verdict: Verdict
    departures: dict[str, JudgedDeparture]  # by series name, strongest first
    shortfall: float  # the evidence that the incident lacked for a page


_STORED = TypeAdapter(list[Judgement])


class Verdicts:
    """Only the latest verdict on an incident stands."""

    def __init__(self, state: bytes | None) -> None:
        self._by_action: dict[str, Judgement] = {}
        self._by_key: dict[str, list[Judgement]] = {}  # see `_keys`
        for judgement in _STORED.validate_json(state or b"[]"):
            self._index(judgement)
        self._encoded = state

    def add(self, action_id: str, incident: Incident, verdict: Verdict) -> None:
        """A failed limit or prediction is the user's own rule, and teaches nothing."""
        learned = ((n, m) for n, m in incident.members.items() if not m.requested)
        strongest = heapq.nlargest(SERIES_PER_VERDICT, learned, key=lambda item: item[1].strength)
        departures = {name: JudgedDeparture.of(member) for name, member in strongest}
        shortfall = 0.0 if incident.paged is not None else incident.evidence.shortfall
        self.put(Judgement(action_id, incident.incident_id, verdict, departures, shortfall))

    def put(self, judgement: Judgement) -> None:
        self.undo(judgement.action_id)
        self._index(judgement)
        if len(self._by_action) > VERDICTS_MAX:
            self.undo(next(iter(self._by_action)))
        self._encoded = None

    def undo(self, action_id: str) -> None:
        if judgement := self._by_action.pop(action_id, None):
            for key in _keys(judgement):
                self._by_key[key].remove(judgement)
                if not self._by_key[key]:
                    del self._by_key[key]
            self._encoded = None

    def latest(self) -> list[Judgement]:
        """On each incident."""
        return list({each.incident_id: each for each in self._by_action.values()}.values())

    def of(self, incident_id: str) -> Verdict | None:
        judgements = self._by_key.get(f"incident {incident_id}")
        return judgements[-1].verdict if judgements else None

    def shift(self, name: str, member: IncidentMember) -> float:
        """Above 0 if its like was judged to be noise, and below if real."""
        if not self._by_action:
            return 0.0
        shift = self._own_shift(name, member) + SIBLING_STEP * self._sibling_votes(name)
        return min(max(shift, SHIFT_MIN), SHIFT_MAX)

    def count_real(self, name: str, member: IncidentMember) -> float:
        """How many departures like this one were judged to be real, and so are no precedents."""
        judged = (each for each in self._standing(f"series {name}") if each.verdict == "real")
        return sum(each.departures[name].likeness(member, "real") for each in judged)

    def series_of(self, action_id: str) -> list[str]:
        judgement = self._by_action.get(action_id)
        return list(judgement.departures) if judgement else []

    def known_faults(self, name: str) -> list[KnownFault]:
        """The rise and the fall that the detector must not learn as habits of a series."""
        faults = (self._known_fault(name, sign) for sign in (1, -1))
        return [each for each in faults if each]

    def save(self) -> bytes:
        self._encoded = self._encoded or orjson.dumps(list(self._by_action.values()))
        return self._encoded

    def _known_fault(self, name: str, sign: int) -> KnownFault | None:
        """Only an incident's strongest member is surely at fault, and only beyond any `noise`."""
        noise, real = 0.0, []
        for each in self._standing(f"series {name}"):
            departure = each.departures[name]
            if each.verdict == "noise":
                noise = max(noise, NOISE_MARGIN * sign * departure.swing)
            elif name == next(iter(each.departures)) and departure.threshold:
                real.append(departure)
        if not (real := [each for each in real if sign * each.swing > noise]):
            return None
        least = min(max(LIKE_SHARE * abs(each.swing), each.threshold, noise) for each in real)
        since, threshold = min(each.time for each in real), min(each.threshold for each in real)
        return KnownFault(since=since, least=sign * least, threshold=threshold)

    def _own_shift(self, name: str, member: IncidentMember) -> float:
        noise = shortfall = 0.0  # `noise` is net of `real`
        for each in self._standing(f"series {name}"):
            likeness = each.departures[name].likeness(member, each.verdict)
            if each.verdict == "noise":
                noise += likeness
            else:  # A real incident does not show that each of its members is at fault.
                noise -= likeness / len(each.departures)
                shortfall = max(shortfall, likeness * each.shortfall)
        if noise >= 0:
            return NOISE_STEP * max(noise - NOISE_DOUBT, 0)
        # After a missed fault, the threshold falls as far as it takes for its like to page.
        return REAL_STEP * noise - shortfall / FAVOUR_EVIDENCE

    def _sibling_votes(self, name: str) -> float:
        """The siblings' `noise` verdicts less their `real` ones."""
        verdicts = {
            each.action_id: each.verdict
            for key in _sibling_keys(name)
            for each in self._standing(key)
            if name not in each.departures
        }
        votes = sum(1 if verdict == "noise" else -SIBLING_REAL for verdict in verdicts.values())
        return min(max(votes, -SIBLING_VOTES_MAX), SIBLING_VOTES_MAX)

    def _index(self, judgement: Judgement) -> None:
        self._by_action[judgement.action_id] = judgement
        for key in _keys(judgement):
            self._by_key.setdefault(key, []).append(judgement)

    def _standing(self, key: str) -> Iterator[Judgement]:
        for each in self._by_key.get(key, [])[-LATEST_VERDICTS:]:
            if self._by_key[f"incident {each.incident_id}"][-1] is each:
                yield each


def _keys(judgement: Judgement) -> set[str]:
    keys = {
        key for name in judgement.departures for key in (f"series {name}", *_sibling_keys(name))
    }
    return keys | {f"incident {judgement.incident_id}"}


def _sibling_keys(name: str) -> tuple[str, str]:
    """Siblings are the others of a room, and the same event type in the rooms beside it."""
    room, event_type = split_name(name)
    return f"room {room}", f"beside {parent_of(room)}{SEPARATOR}{event_type}"
