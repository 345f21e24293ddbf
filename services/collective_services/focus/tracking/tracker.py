"""Puts each gap into exactly one incident, and follows what its series does afterwards."""

import math
from typing import Literal

from collective_ai.runtime.labels import labels_of, shared_labels
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.events import (
    STANDSTILL_KINDS,
    CompanyEvent,
    DepartureEvent,
    GapEvent,
)
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.display import display_of
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import (
    Incident,
    IncidentMember,
    family_of,
)
from collective_services.focus.incidents.severity import incident_severity
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.notify.alerts import exported
from collective_services.focus.notify.announcer import Announcer, GroupingChange
from collective_services.focus.paging import symptoms
from collective_services.focus.paging.pager import Pager
from collective_services.focus.rooms import common_room
from collective_services.focus.tracking import members
from collective_services.focus.tracking.bursts import is_breach_gap, note_onset, pattern_of
from collective_services.focus.tracking.changes import ChangeNotes
from collective_services.focus.tracking.grouping import DepartingSeries, Grouper
from collective_services.focus.tracking.lifecycle import Lifecycle
from collective_services.focus.tracking.timeliness import (
    is_about,
    must_stay_apart,
    note_timeliness,
    offline_sentence,
    timeliness_of,
)

MEMBER_GAP_IDS_MAX = 10
FRESH_BAND_READINGS = 20  # For this long, the band at a member's gap still describes its series.


class IncidentTracker:
    def __init__(
        self,
        settings: Settings,
        store: IncidentStore,
        grouper: Grouper,
        pager: Pager,
        rules: OperatorRules,
        lifecycle: Lifecycle,
        announcer: Announcer,
        changes: ChangeNotes,
    ) -> None:
        self._settings = settings
        self._store = store
        self._grouper = grouper
        self._pager = pager
        self._rules = rules
        self._lifecycle = lifecycle
        self._announcer = announcer
        self._changes = changes

    def gap(self, event: GapEvent) -> Incident:
        gap, cadence = event["gap"], members.cadence_of(event)
        name = series_name(gap["room"], gap["event_type"])
        muting = self._rules.muting_gap(event)
        incident = shifted_in = None
        if self._store.following(name):
            self._end_outages(name, event)
            shifted_in = self._shifted_in(name, event)
            incident = shifted_in or self._still_departed_in(name, event)
        incident = incident or self._join(name, event, muting.action_id if muting else None)
        severity = incident_severity(incident)
        members.count_gap(incident, event)
        timeliness = timeliness_of(event, cadence)
        note_timeliness(incident, timeliness)
        if timeliness == "buffered" and incident.family != "absence" and incident.paged is None:
            self._lifecycle.note(incident, "offline", offline_sentence(event))
        member = incident.members.get(name)
        if members.is_onset(member, event):
            pattern = pattern_of(event, is_muted=muting is not None)
            note_onset(incident, pattern, event, cadence)
        if member:
            member.gap_ids = [*member.gap_ids, gap["gap_id"]][-MEMBER_GAP_IDS_MAX:]
        if member and not shifted_in:
            if member.is_explained:  # What excused an earlier gap may not excuse this one.
                room = self._settings.rooms_for(member.room, member.event_type, member.label_text)
                member.is_explained = symptoms.is_explained(event, room)
            members.apply_gap(incident, name, member, event)
            self._weigh(incident, name)
            if muting and muting.action == "retire":
                incident.move(member, "retired")
            if incident.alerted_arrival is None and (
                incident.lead == name or len(member.gap_ids) == 1
            ):
                self.label(incident)
            if len(member.gap_ids) == 1:
                self._lifecycle.joined(incident, member)
        self._lifecycle.advance(incident, is_small_change=incident_severity(incident) == severity)
        return incident

    def departure(self, event: DepartureEvent) -> None:
        name = series_name(event["room"], event["event_type"])
        incidents = [each for each in self._store.following(name) if is_about(event, each)]
        latest = {i.family: i for i in incidents if i.members[name].state == "departed"}
        is_back = False
        for incident in incidents:
            member = incident.members[name]
            transition = members.transition_for(member, event)
            if member.state == "shifted" and transition in ("settled", "returned"):
                # In the band that it left, it is back from that shift and from all later ones.
                is_back |= members.is_in_old_band(member, event["actual"])
                transition = "returned" if is_back else transition
            if incident.paged is not None and symptoms.has_space_back(member, event["actual"]):
                transition = "returned"
            was_departed = member.state == "departed"
            if not (
                incident.move(member, transition) or (was_departed and transition == "ongoing")
            ):
                continue
            member.last_time = max(member.last_time, event["time"])
            members.note_news(incident, event["time"], event["arrival"])
            if transition in ("ongoing", "settled"):
                note_timeliness(incident, timeliness_of(event, member.cadence_seconds))
            if member.state == "recovered":
                members.note_back(incident, member, event.get("back_time", event["time"]))
            if incident.closed_by and member.state == "recovered":
                self._rules.complete_shape(incident.closed_by, name, member)
            if was_departed and transition in ("ongoing", "settled"):
                incident.confirmed = True
                incident.peak_delta = max(incident.peak_delta, event["delta"])
                member.level = event["actual"]
                # Later on, a season may have carried the series across its band.
                is_fresh = member.readings <= FRESH_BAND_READINGS
                member.straddles |= is_fresh and members.is_across_band(member, event["actual"])
                members.note_swing(member, event["actual"])
                if latest[incident.family] is incident:  # News is of its latest failure.
                    self._weigh(incident, name, event["delta"])
            self._lifecycle.advance(incident, is_small_change=True)

    def company(self, event: CompanyEvent) -> None:
        name = series_name(event["room"], event["event_type"])
        for incident in reversed(self._store.following(name)):
            if incident.is_open and incident.family == "value" and not incident.is_late:
                members.note_news(incident, event["time"], event["arrival"])
                self._pager.add_company(incident, name, event["series"])
                self._lifecycle.advance(incident, is_small_change=True)
                return

    def retired(self, name: str, arrival: float) -> None:
        """An incident that this ends has lasted until now, and not only until its last news."""
        for incident in self._store.following(name):
            if incident.move(incident.members[name], "retired"):
                if incident.is_open and incident.natural_ending():
                    members.note_news(incident, incident.time_at(arrival), arrival)
                self._lifecycle.advance(incident, is_small_change=True)

    def no_longer_expected(self, name: str) -> None:
        """After an undo, weigh again what was held back as expected."""
        for incident in self._store.following(name):
            if incident.is_open and any(note.source == "expected" for note in incident.notes):
                self._weigh(incident, name, incident.members[name].lasting_delta)
                self._lifecycle.advance(incident)

    def review_expected(self, arrival: float) -> None:
        """Weigh the shifts that have outlasted what was marked as expected. They send no news."""
        watched = (each for each in self._store.open.values() if each.expected_until is not None)
        for incident in sorted(watched, key=by_age):
            time = incident.time_at(arrival)
            if time <= (incident.expected_until or 0):
                continue
            incident.expected_until = None
            members.note_news(incident, time, arrival)
            for name, member in incident.members.items():
                if member.state == "shifted":
                    member.last_time = time
                    self._weigh(incident, name, member.own_delta)
            self._lifecycle.page_if_due(incident)
            self._lifecycle.advance(incident)

    def _end_outages(self, name: str, event: GapEvent) -> None:
        """A wrong value shows that its series reports again. `recovered` waits for a right one."""
        if family_of(event["gap"]["kind"]) != "value":
            return
        for incident in self._store.following(name):
            member = incident.members[name]
            is_outage = incident.family != "value" and not member.requested
            if is_outage and member.state == "departed" and event["time"] >= member.last_time:
                incident.move(member, "recovered")
                member.last_time = event["time"]
                members.note_back(incident, member, event["time"])
                members.note_news(incident, event["time"], event["arrival"])
                self._lifecycle.advance(incident, is_small_change=True)

    def _shifted_in(self, name: str, event: GapEvent) -> Incident | None:
        """The incident in which a series shifted, if this gap returns, drifts on or stays there."""
        for incident in reversed(self._store.following(name)):
            member = incident.members[name]
            is_back = event["returning"] or members.is_in_old_band(member, event["gap"]["actual"])
            is_back &= event["gap"]["kind"] not in STANDSTILL_KINDS
            is_held = member.holds and incident.paged is not None
            stays = (
                event["gap"]["kind"] in STANDSTILL_KINDS and event["gap"]["actual"] == member.level
            )
            goes_on = is_held and (stays or event["gap"]["kind"] == "drift")
            is_shifted = (
                incident.is_open and member.state == "shifted" and is_about(event, incident)
            )
            if is_shifted and (is_back or goes_on) and not event["requested"]:
                return incident
        return None

    def _still_departed_in(self, name: str, event: GapEvent) -> Incident | None:
        """The incident in which a series is still departed in the same way."""
        family = family_of(event["gap"]["kind"])
        for incident in reversed(self._store.following(name)):
            member = incident.members[name]
            is_departed = member.state == "departed" and not members.is_new_failure(
                incident, member, event
            )
            is_departed = is_departed and not self._hides(incident, event)
            if incident.is_open and incident.family == family and is_departed:
                return incident
        return None

    def _join(self, name: str, event: GapEvent, muted_by: str | None) -> Incident:
        gap, time = event["gap"], event["time"]
        cadence = members.cadence_of(event)
        room, event_type = gap["room"], gap["event_type"]
        family, coalition_id = family_of(gap["kind"]), event.get("coalition_id")
        label_text = event.get("label_text", "")
        settings = self._settings.rooms_for(room, event_type, label_text)
        is_explained = symptoms.is_explained(event, settings)
        # What cannot page must neither lead an incident that can, nor keep it open.
        never_pages = (is_explained or settings.priority == "never") and not event["requested"]
        apart = muted_by or ("never" if never_pages else None)
        departure = DepartingSeries(room, event_type, family, apart, time, cadence, coalition_id)

        def joinable(incident_id: str) -> Incident | None:
            found = self._store.open.get(incident_id)
            if not found or self._hides(found, event):
                return None
            fits = name in found.members or self._lifecycle.fits(
                found, room, event_type, label_text
            )
            return found if fits else None

        incident, share, reason = self._grouper.place(
            departure, joinable, lambda: self._open(name, event)
        )
        if name in incident.members:
            return incident
        incident.room = common_room(incident.room, room)
        incident.opened = min(incident.opened, time)
        if incident.series_labels:
            own = labels_of(room, label_text)
            incident.series_labels = shared_labels(incident.series_labels, own)
        if len(incident.members) >= self._settings.focus.members_max // 2:
            incident.unfollowed += 1
            return incident
        display = display_of(self._settings.rooms, room, event_type, label_text)
        unit = display.unit or event["unit"]
        unit = f"{unit or ''} per second".lstrip() if event["is_rate"] else unit
        holds = settings.on_shift == "hold"
        cause = f"It had the {gap['kind']} gap {gap['gap_id']}, {reason}."
        step: Literal["join", "form"] = "join" if incident.members else "form"
        self._announcer.grouping(GroupingChange(step, incident.incident_id, [name], time, cause))
        where = (room, event_type, gap["kind"], time, time)
        member = IncidentMember(*where, cadence, unit, holds, share, label_text=label_text)
        member.in_coalition, member.is_rate = coalition_id is not None, event["is_rate"]
        member.is_explained, member.scale = is_explained, display.scale
        if (display.name, display.room_name) != (event_type, room):
            member.given_name, member.given_room_name = display.name, display.room_name
        incident.add(name, member)
        self._pager.join(incident, name)
        self._changes.joined(incident, member)
        self._store.follow(name, incident)
        return incident

    def _open(self, name: str, event: GapEvent) -> Incident:
        gap = event["gap"]
        incident = Incident(
            incident_id=self._store.new_id(gap["gap_id"]),
            serial=self._store.next_serial,
            room=gap["room"],
            family=family_of(gap["kind"]),
            timezone=self._settings.rooms_for(gap["room"]).timezone,
            opened=event["time"],
            last_time=event["time"],
            last_arrival=event["arrival"],
            lead=name,
            series_labels=labels_of(gap["room"], event.get("label_text", "")),
            is_late=event.get("late", False),
            timeliness=timeliness_of(event, members.cadence_of(event)),
        )
        self._store.add(incident)
        return incident

    def label(self, incident: Incident) -> None:
        """Give an incident the labels that its members share, and its lead's room's and runbook."""
        lead = incident.members[incident.lead]
        room = self._settings.rooms_for(lead.room, lead.event_type, lead.label_text)
        own = sorted(exported(incident.series_labels).items()) if incident.series_labels else ()
        # The room's come first, since a short message may show only the first few.
        incident.labels = {**room.labels, **dict(own), **room.labels}
        incident.runbook_url = str(room.runbook_url) if room.runbook_url else None

    def _weigh(self, incident: Incident, name: str, delta_now: float = 0.0) -> None:
        member = incident.members[name]
        if incident.family == "value" and not member.requested and symptoms.is_free_space(member):
            others = self._store.following(name)
            if any(each.is_open and each.family == "projection" for each in others):
                return  # Its projection has paged for this loss.
        readings = self._rules.expected_readings(name, member)
        if readings or name == incident.lead:
            sentence = "This was marked as expected before." if readings else None
            self._lifecycle.note(incident, "expected", sentence)
        if member.state == "shifted" and 0 < readings < math.inf:
            until = member.first_time + readings * member.cadence_seconds
            incident.expected_until = min(incident.expected_until or until, until)
        self._pager.weigh(incident, name, delta_now, is_expected=readings > 0)

    def _hides(self, incident: Incident, event: GapEvent) -> bool:
        """Whether a gap must stay out of an incident, so that it is heard or held back alone."""
        gap, arrival = event["gap"], event["arrival"]
        if must_stay_apart(incident, event, members.cadence_of(event)):
            return True
        has_alerted = incident.alerted_arrival is not None or incident.storm_id is not None
        is_death = gap["kind"] == "silent" and gap["actual"] is False
        if is_death and has_alerted and incident.room.startswith(f"{gap['room']}/"):
            return True  # The page for one device says nothing of its whole node.
        if not is_breach_gap(event):
            return False
        is_muted = self._rules.muting_gap(event)
        if is_muted and not self._rules.mutes(incident, arrival):
            return True
        member = incident.members.get(series_name(gap["room"], gap["event_type"]))
        if gap["kind"] != "limit":
            return bool(incident.storm_id) and not (member and member.requested)
        if incident.acknowledged_by:
            return True
        return has_alerted and not (member and members.is_chatter(member, event["time"]))
