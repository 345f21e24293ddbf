"""Applies operators' actions to incidents and series, and undoes them."""

import math

from collective_ai.runtime.names import in_subtree, series_name, split_name
from collective_ai.runtime.protocol.commands import (
    AcceptLevel,
    Command,
    Feedback,
    Retire,
    WatchBreach,
    WatchFaults,
)
from collective_ai.runtime.protocol.events import GapEvent
from collective_services.focus.actions.action import Action, ExpectedShape
from collective_services.focus.actions.notes import NOTES_MAX
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import INCIDENT_ENDINGS, Incident
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.incidents.wording import moment
from collective_services.focus.log import ActionEvent, UndoEvent
from collective_services.focus.notify.announcer import Announcer
from collective_services.focus.notify.outbox import COMPARATOR, Outbox
from collective_services.focus.paging.verdicts import Verdicts
from collective_services.focus.tracking.lifecycle import Lifecycle
from collective_services.focus.tracking.tracker import IncidentTracker
from collective_services.focus.tracking.tunings import Tunings

_PAST_TENSE = {
    "acknowledge": "acknowledged it",
    "expect": "marked it as expected",
    "accept": "accepted the new level",
    "dismiss": "dismissed it",
    "verdict": "judged it to be {verdict}",
}
# Feedback to the coalition that found a `relation` gap: 1 if it was useful, -1 if it was not.
_VOTES = {"acknowledge": 1, "expect": -1, "dismiss": -1}


class ActionHandler:
    def __init__(
        self,
        store: IncidentStore,
        rules: OperatorRules,
        outbox: Outbox,
        verdicts: Verdicts,
        tunings: Tunings,
        tracker: IncidentTracker,
        lifecycle: Lifecycle,
        announcer: Announcer,
    ) -> None:
        self._store = store
        self._rules = rules
        self._outbox = outbox
        self._verdicts = verdicts
        self._tunings = tunings
        self._tracker = tracker
        self._lifecycle = lifecycle
        self._announcer = announcer

    def act(self, event: ActionEvent) -> None:
        """All but a repeat is recorded, with the reason if it cannot be carried out."""
        if event["action_id"] in self._rules.actions:
            return
        action = Action(**{key: value for key, value in event.items() if key != "type"})  # type: ignore[arg-type]
        incident = self._store.get(action.incident_id or "")
        if incident:
            action.room = incident.room
        targets = self._targets(action)
        closes_more = action.action in INCIDENT_ENDINGS and any(each.is_open for each in targets)
        if not closes_more and (standing := self._rules.repeated_by(action)):
            self._rules.renew(standing, action)
            return
        if action.action == "expect":
            action.shapes = {
                name: ExpectedShape.of(member, each.time_at(action.time))
                for each in targets
                for name, member in each.members.items()
            }
        action.refused = self._refusal(action, targets)
        if action.refused:
            action.shapes = {}
        self._rules.add(action)
        if action.refused:
            return
        if action.action == "retire":
            self._retire(action)
        if action.action == "tune":
            self._tunings.refresh(action.room or "", action.action_id)
        for target in targets:
            self._act_on(target, action)

    def undo(self, event: UndoEvent) -> None:
        action = self._rules.actions.get(event["action_id"])
        if not action or action.is_void:
            return
        action.undone_by, expected = event.get("by"), list(action.shapes)
        self._rules.undo(action, event["time"])
        if action.action == "retire":
            self._unretire(action, event["time"])
        if action.action == "tune":
            self._tunings.refresh(action.room or "", f"{action.action_id}-undo")
        judged = self._verdicts.series_of(action.action_id)
        self._verdicts.undo(action.action_id)
        self._watch_faults(judged, f"{action.action_id}-undo")
        for incident in self._targets(action):
            self._undo_on(incident, action, event["time"])
        for name in expected:
            self._tracker.no_longer_expected(name)

    def retire_newcomer(self, event: GapEvent) -> None:
        """The comparator retired only the series that it knew, so tell it of a later one."""
        gap = event["gap"]
        action = self._rules.muting_gap(event)
        if action and action.action == "retire":
            command = Retire(command="retire", issued_at=action.time)
            self._command(gap["gap_id"], gap["room"], gap["event_type"], command)

    def _targets(self, action: Action) -> list[Incident]:
        """An action on the incident that a storm's alert names is on the whole storm.

        A verdict is not: it already reaches a series' siblings, and one storm is one lesson.
        A note acts on nothing.
        """
        incident = self._store.get(action.incident_id or "")
        if not incident or action.action == "note":
            return []
        return [incident] if action.verdict else self._store.sharing_alert(incident)

    def _undo_on(self, incident: Incident, action: Action, time: float) -> None:
        if action.action in ("accept", "dismiss") and incident.closed_by != action.action_id:
            return  # It had closed before the rest of its storm.
        self._lifecycle.note(incident, action.action_id, None)
        key = f"{_key(action, incident)}-undo"
        self._vote(incident, key, -_VOTES.get(action.action, 0), time)
        if action.verdict:
            incident.verdict = self._verdicts.of(incident.incident_id)
        if action.action_id in incident.acknowledged_by:
            incident.acknowledged_by.remove(action.action_id)
        if incident.closed_by == action.action_id:
            self._lifecycle.reopen(incident, action.action_id, time)
        else:
            self._announcer.incident(incident)

    def _refusal(self, action: Action, targets: list[Incident]) -> str | None:
        if action.action in _PAST_TENSE and not targets:
            return f"there is no incident {action.incident_id}"
        notes = self._rules.notes_on(action.incident_id or "") if action.action == "note" else []
        if len(notes) >= NOTES_MAX:
            return f"the incident has {NOTES_MAX} notes already: undo some"
        if action.action in ("accept", "dismiss") and not any(each.is_open for each in targets):
            return f"the incident is already closed as {targets[0].outcome}"
        if action.action == "accept" and targets[0].family != "value":
            return "silent or invalid series have no level to accept: dismiss or retire them"
        if action.action == "tune" and (refusal := self._tunings.refusal(action)):
            return refusal
        if not self._rules.free_capacity(len(action.subjects), action.time):
            return "there are too many silences, retirements and expected shapes: undo some"
        return None

    def _act_on(self, incident: Incident, action: Action) -> None:
        if action.action in ("accept", "dismiss") and not incident.is_open:
            return
        self._lifecycle.note(incident, action.action_id, _sentence(action, incident.timezone))
        self._vote(incident, _key(action, incident), _VOTES.get(action.action, 0), action.time)
        time = incident.time_at(action.time)
        if action.verdict:
            self._verdicts.add(action.action_id, incident, action.verdict)
            self._watch_faults(self._verdicts.series_of(action.action_id), action.action_id)
            incident.verdict = action.verdict
        if action.action == "acknowledge":
            incident.acknowledged_by.append(action.action_id)
        if action.action == "accept":
            self._accept_levels(incident, action, time)
        if incident.is_open and action.action in INCIDENT_ENDINGS:
            self._watch_breaches(incident, action)
            self._lifecycle.close(incident, action.action, time, action.time, by=action.action_id)
        else:
            self._announcer.incident(incident)

    def _accept_levels(self, incident: Incident, action: Action, time: float) -> None:
        command = AcceptLevel(command="accept_level", until=time)
        for index, member in enumerate(incident.members.values()):
            if member.state in ("departed", "shifted"):
                if member.breach_time is None:  # A breach lasts until its series says otherwise.
                    incident.move(member, "settled")
                member.was_accepted = True
                key = f"{_key(action, incident)}-{index}"
                self._command(key, member.room, member.event_type, command)

    def _watch_breaches(self, incident: Incident, action: Action) -> None:
        command = WatchBreach(command="watch_breach")
        for index, member in enumerate(incident.members.values()):
            if member.breach_time is not None and not incident.is_late:
                key = f"{_key(action, incident)}-{index}-watch"
                self._command(key, member.room, member.event_type, command)

    def _watch_faults(self, names: list[str], key: str) -> None:
        for index, name in enumerate(names):
            command = WatchFaults(command="watch_faults", faults=self._verdicts.known_faults(name))
            self._command(f"{key}-{index}-faults", *split_name(name), command)

    def _vote(self, incident: Incident, key: str, vote: int, time: float) -> None:
        command = Feedback(command="feedback", vote=vote, issued_at=time)
        for index, member in enumerate(incident.members.values()):
            if vote and member.kind == "relation":
                self._command(f"{key}-{index}", member.room, member.event_type, command)

    def _retire(self, action: Action) -> None:
        room = action.room or ""
        command = Retire(command="retire", issued_at=action.time)
        self._command(action.action_id, room, action.event_type, command)
        if action.event_type:
            self._tracker.retired(series_name(room, action.event_type), action.time)
            return
        for incident in sorted(self._store.open.values(), key=by_age):
            for name, member in incident.members.items():
                if in_subtree(member.room, room):
                    self._tracker.retired(name, action.time)

    def _unretire(self, action: Action, time: float) -> None:
        """The comparator has one mark for each series, so what other rules retire must keep it."""
        room, key = action.room or "", f"{action.action_id}-undo"
        above = self._rules.muting(room, action.event_type or "", time)
        if above and above.action == "retire":
            return
        self._command(key, room, action.event_type, Retire(command="unretire", issued_at=time))
        again = Retire(command="retire", issued_at=math.nextafter(time, math.inf))
        for each in [] if action.event_type else self._rules.retirements_under(room):
            self._command(f"{key}-{each.action_id}", each.room or "", each.event_type, again)

    def _command(self, key: str, room: str, event_type: str | None, command: Command) -> None:
        body = {"room": room, "event_type": event_type or "", "command": command}
        self._outbox.post(COMPARATOR, key, body)


def _key(action: Action, incident: Incident) -> str:
    """Names the commands that an action causes for one incident."""
    return f"{action.action_id}-{incident.serial}"


def _sentence(action: Action, timezone: str) -> str:
    who, did = action.by or "an operator", _PAST_TENSE[action.action].format(verdict=action.verdict)
    comment = f': "{action.comment}"' if action.comment else ""
    return f"At {moment(action.time, timezone)}, {who} {did}{comment}."
