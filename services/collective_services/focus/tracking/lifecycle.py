"""Decides after each change whether an incident pages, closes or expires, and announces it."""

import heapq

from collective_ai.runtime.settings.focus import FocusSettings
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import Incident, IncidentMember, StoryNote
from collective_services.focus.incidents.store import IncidentStore, by_age, rank
from collective_services.focus.notify.announcer import Announcer, GroupingChange
from collective_services.focus.paging.pager import Pager
from collective_services.focus.paging.why import page_reason
from collective_services.focus.progress import PartitionProgress
from collective_services.focus.tracking.bursts import find_bursts
from collective_services.focus.tracking.dispatch import AlertDispatcher

STALE_SECONDS, STALE_READINGS = 86_400.0, 100
NOTES_MAX = 20


class Lifecycle:
    def __init__(
        self,
        settings: FocusSettings,
        store: IncidentStore,
        rules: OperatorRules,
        pager: Pager,
        progress: PartitionProgress,
        announcer: Announcer,
        dispatcher: AlertDispatcher,
    ) -> None:
        self._settings = settings
        self._store = store
        self._rules = rules
        self._pager = pager
        self._progress = progress
        self._announcer = announcer
        self._dispatcher = dispatcher

    def advance(self, incident: Incident, *, is_small_change: bool = False) -> None:
        """After a change in its members, close or page an incident if due, and announce it."""
        if incident.is_open and incident.counts.get("shifted") and incident.evidence.is_held_back:
            self.page_if_due(incident)
        if not incident.is_open:
            self._store.touch(incident)
        elif ending := incident.natural_ending():
            self.close(incident, ending, incident.last_time, incident.last_arrival)
        else:
            was_withheld = incident.withheld
            pages = self._page(incident, incident.last_time)
            must_announce = pages or incident.withheld != was_withheld
            self._announce(incident, is_small_change=is_small_change and not must_announce)

    def review(self, arrival: float) -> None:
        """Apply the passing of time: page what was held back, and expire what is stale."""
        for incident in sorted(self._store.open.values(), key=by_age):
            time = incident.time_at(arrival)
            is_held_back = incident.withheld or (
                incident.evidence.is_waiting and incident.family == "absence"
            )
            if (is_held_back and self._page(incident, time)) or self._is_alert_due(incident):
                self._announce(incident)
            if _is_stale(incident, arrival):
                self.close(incident, "stale", time, arrival)
        self._page_storms(arrival)

    def page_if_due(self, incident: Incident) -> None:
        """Apply the rule to an incident that `advance` would close before it got that far."""
        self._page(incident, incident.last_time)

    def fits(self, incident: Incident, room: str, event_type: str, label_text: str) -> bool:
        return self._dispatcher.fits(incident, (room, event_type, label_text))

    def joined(self, incident: Incident, member: IncidentMember) -> None:
        self._dispatcher.joined(incident, member)

    def close(
        self, incident: Incident, ending: str, time: float, arrival: float, by: str | None = None
    ) -> None:
        incident.ending, incident.closed_by = ending, by
        incident.closed = max(time, incident.paged or time)
        incident.closed_arrival = arrival
        self._store.close(incident)
        self._pager.closed(incident)
        cause = f"It closed: {ending.replace('_', ' ')}" + (f", by action {by}." if by else ".")
        self._announcer.grouping(GroupingChange("dissolve", incident.incident_id, [], time, cause))
        self._announcer.incident(incident)
        self._dispatcher.closed(incident)

    def reopen(self, incident: Incident, action_id: str, arrival: float) -> None:
        """Undo an operator's closing. If the incident has ended meanwhile, it closes again."""
        self._store.reopen(incident)
        incident.ending = incident.closed = incident.closed_arrival = incident.closed_by = None
        self._dispatcher.reopened(incident)
        series, time = list(incident.members), incident.time_at(arrival)
        cause = f"Action {action_id}, which had closed it, was undone."
        self._announcer.grouping(GroupingChange("form", incident.incident_id, series, time, cause))
        self.advance(incident)

    def note(self, incident: Incident, source: str, text: str | None) -> None:
        """Put a sentence into the story in place of any from the same source."""
        if incident.notes:
            incident.notes = [note for note in incident.notes if note.source != source]
        if text:
            incident.notes = [*incident.notes, StoryNote(source, text)][-NOTES_MAX:]

    def keep_within_limits(self, arrival: float) -> None:
        store, limits = self._store, self._settings
        while True:
            is_crowded = store.member_count > limits.members_max
            if len(store.closed) > limits.closed_incidents_max or (is_crowded and store.closed):
                self._dispatcher.forgetting(next(iter(store.closed.values())))
                store.forget_oldest()
            elif is_crowded or len(store.open) > limits.open_incidents_max:
                self._evict_lowest_ranked(arrival)
            else:
                return

    def _evict_lowest_ranked(self, arrival: float) -> None:
        # A twentieth goes at once, so that the search is not repeated for each new incident.
        count = 1 + len(self._store.open) // 20
        for incident in heapq.nlargest(count, self._store.open.values(), key=rank):
            self.close(incident, "crowded_out", incident.last_time, arrival)

    def _page_storms(self, arrival: float) -> None:
        """Page like incidents that are each too weak alone, if together they are not."""
        free = (each for each in self._store.open.values() if each.alerted_arrival is None)
        for burst in find_bursts(each for each in free if not each.evidence.is_waiting):
            incidents = burst.incidents
            if not burst.is_storm(self._progress.series) or any(map(_deserved_page, incidents)):
                continue
            if self._pager.deserve_page_together(incidents):
                for incident in (each for each in incidents if each.evidence.strength):
                    incident.evidence.ground = "storm"
                    self._page(incident, incident.time_at(arrival))
                    self._announce(incident)

    def _page(self, incident: Incident, time: float) -> bool:
        """Apply the rule, and say whether the incident pages now."""
        if incident.paged is not None:
            return False
        if not (self._pager.deserves_page(incident, time) or incident.withheld):
            if incident.evidence.discount == "lesson":
                self.note(incident, "lesson", self._pager.lessons.note_for(incident))
            return False
        incident.withheld = self._dispatcher.is_silenced(incident)
        if not incident.withheld:
            incident.paged, incident.paged_room = time, incident.room
            incident.page_reason = page_reason(incident, time)
            self.note(incident, "lesson", self._pager.lessons.note_for(incident))
            self._pager.paged(incident, time)
        return not incident.withheld

    def _announce(self, incident: Incident, *, is_small_change: bool = False) -> None:
        alerts = self._is_alert_due(incident)
        self._announcer.incident(incident, is_small_change=is_small_change and not alerts)
        if alerts:
            self._dispatcher.take(incident)

    def _is_alert_due(self, incident: Incident) -> bool:
        if incident.paged is None or self._dispatcher.has_taken(incident):
            return False
        return incident.timeliness != "backfill" and not self._dispatcher.is_silenced(incident)


def _deserved_page(incident: Incident) -> bool:
    return incident.paged is not None or incident.evidence.ground is not None


def _is_stale(incident: Incident, arrival: float) -> bool:
    """An incident without news expires, unless it paged for something other than a prediction."""
    if arrival - incident.last_arrival < STALE_SECONDS:
        return False
    lead = incident.members[incident.lead]
    was_prediction = lead.requested and lead.kind not in ("limit", "projected")
    may_stand = lead.is_offline or not was_prediction
    stands = (incident.paged is not None or incident.withheld) and may_stand
    return not stands and arrival - incident.last_arrival > STALE_READINGS * lead.cadence_seconds
