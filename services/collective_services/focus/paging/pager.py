"""Gathers each incident's evidence, and compares it with the threshold."""

import math
from collections.abc import Mapping, Sequence

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.rooms import PRIORITIES, Priority
from collective_services.focus.incidents.evidence import Discount, Ground, PageEvidence
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.paging import evidence as measure
from collective_services.focus.paging import symptoms
from collective_services.focus.paging.budget import Budget
from collective_services.focus.paging.doubts import NARROW_MARGIN, DoubtfulPages, is_doubtful
from collective_services.focus.paging.evidence import Observation
from collective_services.focus.paging.lessons import Lessons
from collective_services.focus.paging.observer import Observer
from collective_services.focus.paging.precedents import Precedents
from collective_services.focus.paging.verdicts import REAL_MIN, Verdicts
from collective_services.focus.paging.weights import FITTED
from collective_services.focus.progress import PartitionProgress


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
        self._observer = Observer(settings, self.precedents, self.verdicts)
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
            self.add(incident, name, self._observer.observe(incident, name, delta_now))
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
            evidence.discount = self._observer.discount(name, member, seen)
        self.review_doubt(incident)

    def add_company(self, incident: Incident, name: str, series: float) -> None:
        """Strays count as far as the member that they went with is a witness itself."""
        member, evidence = incident.members[name], incident.evidence
        if not member.witness:
            return
        seen = self._observer.observe(incident, name, member.lasting_delta)
        evidence.company = max(evidence.company, series * member.witness)
        extent = measure.extent_of(self.weights, seen, series)
        evidence.extent = max(evidence.extent, extent)
        self.review_doubt(incident)

    def deserves_page(self, incident: Incident, time: float) -> bool:
        """Decide, and record the decision in `incident.evidence`."""
        evidence = incident.evidence
        evidence.value = self._value(evidence)
        evidence.threshold = self.threshold(
            evidence.priority, time, incident.members[incident.lead].age_readings
        )
        if not evidence.ground:
            ground = self._ground(incident)
            evidence.is_over_budget = (
                ground is not None
                and self._is_doubtful(incident)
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
        if self._is_doubtful(incident):
            self._doubtful.add(incident, time)

    def review_doubt(self, incident: Incident) -> None:
        """A page that has turned out to be beyond doubt gives its part of the budget back."""
        if incident.paged is not None and not self._is_doubtful(incident):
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
        value = measure.evidence_of(self.weights, strength, max(witnesses - 1, 0))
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

    def threshold(self, priority: Priority, time: float, age_readings: float = math.inf) -> float:
        chance_per_week = self.weights.chance_per_week
        return self._budget.threshold(
            priority, time, age_readings, len(self.precedents), chance_per_week
        )

    def _weigh_symptom(self, incident: Incident, name: str, delta_now: float) -> None:
        """At high priority, lasting harm is a ground by itself, unless it is known to be noise."""
        member = incident.members[name]
        room = self._settings.rooms_for(member.room, member.event_type, member.label_text)
        if incident.paged is None:
            symptoms.show_worst(incident, name, delta_now)
        if not symptoms.has_lasted(member, room):
            _note_discount(incident, name, "brief")
            return
        seen = self._observer.observe(incident, name, delta_now)
        if seen.is_routine:
            _note_discount(incident, name, "routine")
            return
        self.add(incident, name, seen)
        if member.priority == "high" and self.verdicts.shift(name, member) <= 0:
            incident.evidence.ground = incident.evidence.ground or "harm"

    def _is_doubtful(self, incident: Incident) -> bool:
        """An operator who judged its like to be real has settled the doubt."""
        name, lead = incident.lead, incident.members[incident.lead]
        if self.verdicts.shift(name, lead) < 0 and self.verdicts.count_real(name, lead) >= REAL_MIN:
            return False
        return is_doubtful(incident, self._value(incident.evidence))

    def _value(self, evidence: PageEvidence) -> float:
        others = evidence.witnesses - evidence.best_witness
        return measure.evidence_of(
            self.weights, evidence.strength, others, evidence.company, evidence.extent
        )

    def _ground(self, incident: Incident) -> Ground | None:
        evidence = incident.evidence
        if incident.requested:
            return "request"
        if not evidence.strength or evidence.value < evidence.threshold:
            return None
        if self.lessons.holds_back(incident):
            evidence.discount = "lesson"
            return None
        if measure.evidence_of(self.weights, evidence.by_size) >= evidence.threshold:
            is_still_off = incident.members[incident.lead].lasting_delta > 0
            return "duration" if evidence.is_over_budget and is_still_off else "size"
        if measure.evidence_of(self.weights, evidence.strength) < evidence.threshold:
            return "breadth"
        return "duration" if evidence.off_until > incident.opened else "size"


def _note_discount(incident: Incident, name: str, discount: Discount | None) -> None:
    if name == incident.lead:
        incident.evidence.discount = discount
