"""Gathers each incident's evidence, and compares it with the threshold."""

import math
from collections.abc import Mapping, Sequence

from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.rooms import PRIORITIES, Priority
from collective_services.focus.incidents.evidence import Discount, Ground, PageEvidence
from collective_services.focus.incidents.incident import Incident, IncidentMember
from collective_services.focus.paging import evidence as measure
from collective_services.focus.paging import symptoms
from collective_services.focus.paging.budget import Budget
from collective_services.focus.paging.doubts import NARROW_MARGIN, DoubtfulPages, is_doubtful
from collective_services.focus.paging.evidence import Observation, size_of
from collective_services.focus.paging.lessons import Lessons
from collective_services.focus.paging.precedents import Precedents
from collective_services.focus.paging.verdicts import FAVOUR_EVIDENCE, Verdicts
from collective_services.focus.paging.weights import FITTED
from collective_services.focus.progress import PartitionProgress

#: A broken relation counts only by lasting, and at most at this size: its band is narrow. It is no
#: witness, since it follows from the readings of the other members.
RELATION_SIZE_MAX = 0.6
SILENCE_WAIT_READINGS = 5  # The comparator waits at least this long before a `silent` gap.


class Pager:
    """Its methods run only on gaps and on news of departures, never on ordinary readings."""

    def __init__(
        self, settings: Settings, progress: PartitionProgress, state: Mapping[str, bytes]
    ) -> None:
        self.weights = FITTED
        self.precedents = Precedents(state.get("precedents"))
        self.verdicts = Verdicts(state.get("verdicts"))
        self.lessons = Lessons(settings, state.get("lessons"))
        self._budget = Budget(settings.focus, progress, state.get("budget"))
        self._doubtful = DoubtfulPages(
            settings.focus.false_pages_per_week, self.verdicts.of, state.get("doubtful_pages")
        )
        self._settings = settings

    def join(self, incident: Incident, name: str) -> None:
        """Take in a new member, before its first gap is weighed."""
        member, evidence = incident.members[name], incident.evidence
        room = self._settings.rooms_for(member.room, member.event_type, member.label_text)
        member.priority = room.priority
        member.echoes, member.earlier_departures = self.precedents.echoes(name, member.first_time)
        self.precedents.add(name, member)
        if len(incident.members) == 1:
            evidence.priority, evidence.wait_seconds = room.priority, room.page_after_seconds
        if room.priority != evidence.priority:
            evidence.priority = min(evidence.priority, room.priority, key=PRIORITIES.index)
        evidence.wait_seconds = min(evidence.wait_seconds, room.page_after_seconds)

    def weigh(
        self, incident: Incident, name: str, delta_now: float = 0.0, *, is_expected: bool = False
    ) -> None:
        """Take in a member's gap or, given `delta_now`, news that it is still off."""
        member, evidence = incident.members[name], incident.evidence
        incident.requested |= member.requested
        evidence.off_until = max(evidence.off_until, member.last_time)
        member.readings_off = member.readings
        self.precedents.update(name, member)
        if is_expected or member.returning:
            _note_discount(incident, name, "expected" if is_expected else "returning")
        elif member.is_explained:
            _note_discount(incident, name, "explained")
        elif symptoms.is_brief_load(member):
            _note_discount(incident, name, "brief")
        elif symptoms.is_few_events(member) and not symptoms.is_symptom(member):
            _note_discount(incident, name, "few_events")
        elif symptoms.has_space_left(member):
            _note_discount(incident, name, "space_left")
        elif member.priority != "never" and symptoms.is_symptom(member):
            self._weigh_symptom(incident, name, delta_now)
        elif member.priority != "never":
            self.add(incident, name, self._observe(incident, name, delta_now))
        member.lasting_delta = delta_now

    def add(self, incident: Incident, name: str, seen: Observation) -> None:
        """Evidence never falls, so the order of its parts does not matter."""
        member, evidence = incident.members[name], incident.evidence
        by_size, by_duration, witness = measure.weigh(self.weights, seen)
        evidence.by_size = max(evidence.by_size, by_size)
        evidence.strength = max(evidence.strength, by_size + by_duration)
        evidence.witnesses += max(witness - member.witness, 0)
        member.witness = max(witness, member.witness)
        evidence.best_witness = max(evidence.best_witness, witness)
        evidence.is_lasting |= seen.held_size > 0 and seen.readings >= measure.LASTING_READINGS
        if name == incident.lead:
            evidence.discount = self._discount(name, member, seen)
        self.review_doubt(incident)

    def add_company(self, incident: Incident, name: str, series: float) -> None:
        """Strays count as far as the member that they went with is a witness itself."""
        company = series * incident.members[name].witness
        incident.evidence.company = max(incident.evidence.company, company)
        self.review_doubt(incident)

    def deserves_page(self, incident: Incident, time: float) -> bool:
        """Decide, and record the decision in `incident.evidence`."""
        evidence = incident.evidence
        evidence.value = self._value(evidence)
        evidence.threshold = self.threshold(evidence.priority, time)
        if not evidence.ground:
            ground = self._ground(incident)
            evidence.is_over_budget = (
                ground is not None
                and is_doubtful(incident, self._value(incident.evidence))
                and not self._doubtful.has_room_for(incident, time)
            )
            evidence.ground = None if evidence.is_over_budget else ground
        # A silence sends no news while it lasts, but ends with the first reading.
        off_until = time if incident.family == "absence" else evidence.off_until
        has_lasted = (
            evidence.ground == "harm"
            or max(off_until - incident.opened, 0) >= evidence.wait_seconds
        )
        evidence.is_waiting = evidence.ground is not None and not has_lasted
        return evidence.ground is not None and has_lasted

    def paged(self, incident: Incident, time: float) -> None:
        if is_doubtful(incident, self._value(incident.evidence)):
            self._doubtful.add(incident, time)

    def review_doubt(self, incident: Incident) -> None:
        """A page that has turned out to be beyond doubt gives its part of the budget back."""
        if incident.paged is not None and not is_doubtful(incident, self._value(incident.evidence)):
            self._doubtful.clear(incident)

    def deserve_page_together(self, incidents: Sequence[Incident]) -> bool:
        """Whether incidents with one cause would page if they were one, across their rooms."""
        parts = [
            (each.evidence, each.family)
            for each in incidents
            if each.evidence.strength
            and each.evidence.off_until - each.opened >= each.evidence.wait_seconds
        ]
        if not parts:
            return False
        # A silent room is no witness in its own incident, but it is one among other rooms.
        witnesses = sum(
            max(e.witnesses, family == "absence") * (1 if e.is_lasting else measure.REMOTE_WITNESS)
            for e, family in parts
        )
        strength = max(each.strength for each, _ in parts)
        value = measure.evidence_of(self.weights, strength, max(witnesses - 1, 0), 0)
        return value >= min(each.threshold for each, _ in parts)

    def closed(self, incident: Incident) -> None:
        """Learn from an incident that is over."""
        evidence = incident.evidence
        if incident.paged is not None:
            for name, member in incident.members.items():
                self.precedents.mark_paged(name, member)
        value = self._value(evidence)
        if (
            evidence.strength
            and not incident.requested
            and value < evidence.threshold + NARROW_MARGIN
        ):
            age_seconds = incident.members[incident.lead].age_seconds
            value = min(value, evidence.threshold)
            self._budget.missed(evidence.priority, value, incident.last_time, age_seconds)

    def save(self) -> dict[str, bytes]:
        return {
            "precedents": self.precedents.save(),
            "verdicts": self.verdicts.save(),
            "lessons": self.lessons.save(),
            "budget": self._budget.save(),
            "doubtful_pages": self._doubtful.save(),
        }

    def threshold(self, priority: Priority, time: float) -> float:
        chance_per_week = self.weights.chance_per_week
        return self._budget.threshold(priority, time, len(self.precedents), chance_per_week)

    def _weigh_symptom(self, incident: Incident, name: str, delta_now: float) -> None:
        """At high priority, lasting harm is a ground by itself, unless it is known to be noise."""
        member = incident.members[name]
        room = self._settings.rooms_for(member.room, member.event_type, member.label_text)
        if incident.paged is None:
            symptoms.show_worst(incident, name, delta_now)
        if not symptoms.has_lasted(member, room):
            _note_discount(incident, name, "brief")
            return
        seen = self._observe(incident, name, delta_now)
        if seen.is_routine:
            _note_discount(incident, name, "routine")
            return
        self.add(incident, name, seen)
        if member.priority == "high" and self.verdicts.shift(name, member) <= 0:
            incident.evidence.ground = incident.evidence.ground or "harm"

    def _value(self, evidence: PageEvidence) -> float:
        others = evidence.witnesses - evidence.best_witness
        return measure.evidence_of(self.weights, evidence.strength, others, evidence.company)

    def _ground(self, incident: Incident) -> Ground | None:
        evidence = incident.evidence
        if incident.requested:
            return "request"
        if not evidence.strength or evidence.value < evidence.threshold:
            return None
        if self.lessons.holds_back(incident):
            evidence.discount = "lesson"
            return None
        if measure.evidence_of(self.weights, evidence.by_size, 0, 0) >= evidence.threshold:
            return "size"
        if measure.evidence_of(self.weights, evidence.strength, 0, 0) < evidence.threshold:
            return "breadth"
        return "duration" if evidence.off_until > incident.opened else "size"

    def _observe(self, incident: Incident, name: str, delta_now: float) -> Observation:
        member = incident.members[name]
        shift, precedents = self.verdicts.shift(name, member), self.precedents.count(name, member)
        real = self.verdicts.count_real(name, member) if precedents else 0
        size, held_size, held_readings = _sizes(member, delta_now)
        if (
            member.kind == "relation"
            and delta_now
            and self._settings.relation_pages(*split_name(name))
        ):
            held_size, held_readings = min(size_of(delta_now), RELATION_SIZE_MAX), member.readings

        def adjusted(size: float) -> float:
            return max(size - shift, 0) / self._settings.focus.page_bar if size else 0.0

        first, is_silent = next(iter(incident.members.values())), member.kind == "silent"
        is_remote = member.room != first.room
        # The series of one room fall silent together whenever their sender pauses.
        is_witness = member.is_off_alone and (member is first or is_remote or not is_silent)
        return Observation(
            size=adjusted(size),
            held_size=adjusted(held_size),
            held_readings=held_readings,
            readings=member.readings,
            is_gradual=member.kind in ("drift", "volatility") and not _is_outage(member),
            is_outage=_is_outage(member),
            is_silent=is_silent,
            is_remote=is_remote,
            share=member.share * is_witness,
            age_readings=member.age_readings,
            age_seconds=member.age_seconds,
            precedents=max(precedents - real, 0),
            is_routine=precedents > 0 and real < 1 / 2 and self.precedents.is_routine(name, member),
            favour=math.exp(FAVOUR_EVIDENCE * max(-shift, 0)),
        )

    def _discount(self, name: str, member: IncidentMember, seen: Observation) -> Discount | None:
        discounts: dict[Discount, bool] = {
            "verdicts": self.verdicts.shift(name, member) > 0,
            "routine": seen.is_routine,
            "precedent": seen.precedents >= 1,
            "youth": seen.age_readings < measure.TRUST_READINGS
            or seen.age_seconds < measure.YOUTH_SECONDS,
        }
        return next((discount for discount, applies in discounts.items() if applies), None)


def _note_discount(incident: Incident, name: str, discount: Discount | None) -> None:
    if name == incident.lead:
        incident.evidence.discount = discount


def _is_outage(member: IncidentMember) -> bool:
    return member.kind in ("silent", "invalid") or member.stands_still


def _sizes(member: IncidentMember, delta_now: float) -> tuple[float, float, float]:
    """Its greatest size, the size that it has held, and for how many readings."""
    if member.kind == "invalid":
        delta = 1 - 1 / member.readings
    elif _is_outage(member):  # It is off by how long it has been so.
        delta = max(member.delta, delta_now)
    else:
        delta = member.own_delta
    size, now = size_of(delta), size_of(delta_now)
    if member.kind == "silent":  # A hole may be found only at its end, with no news before.
        return size, size, max(member.readings, SILENCE_WAIT_READINGS * math.expm1(size))
    # It can go much further out without a second gap. News comes each time its age doubles.
    is_abrupt = member.kind not in ("relation", "invalid", "drift", "volatility")
    lately = is_abrupt * min(size_of(member.lasting_delta), now)
    peak = max(size, is_abrupt * now)
    if lately**2 / 2 > min(size, now) ** 2:
        return peak, lately, member.readings / 2
    return peak, min(size, now), member.readings
