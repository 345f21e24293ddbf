"""Applies operators' actions to incidents and series, and undoes them."""

from collective_ai.runtime.names import in_subtree, series_name
from collective_ai.runtime.protocol.commands import AcceptLevel, Command, Feedback, Retire
from collective_services.focus.actions.action import Action, ExpectedShape
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.incidents.wording import moment
from collective_services.focus.log import ActionEvent, UndoEvent
from collective_services.focus.notify.announcer import Announcer
from collective_services.focus.notify.outbox import COMPARATOR, Outbox
from collective_services.focus.tracking.lifecycle import Lifecycle
from collective_services.focus.tracking.tracker import IncidentTracker

_PAST_TENSE = {
    "acknowledge": "acknowledged it",
    "expect": "marked it as expected",
    "accept": "accepted the new level",
    "dismiss": "dismissed it",
}
# Feedback to the coalition that found a `relation` gap: 1 if it was useful, -1 if it was not.
_VOTES = {"acknowledge": 1, "expect": -1, "dismiss": -1}


class ActionHandler:
    def __init__(
        self,
        store: IncidentStore,
        rules: OperatorRules,
        outbox: Outbox,
        tracker: IncidentTracker,
        lifecycle: Lifecycle,
        announcer: Announcer,
    ) -> None:
        self._store = store
        self._rules = rules
        self._outbox = outbox
        self._tracker = tracker
        self._lifecycle = lifecycle
        self._announcer = announcer

    def act(self, event: ActionEvent) -> None:
        """Every action is recorded, with the reason if it cannot be carried out."""
        if event["action_id"] in self._rules.actions:
            return
        action = Action(**{key: value for key, value in event.items() if key != "type"})  # type: ignore[arg-type]
        incident = self._store.get(action.incident_id or "")
        if incident:
            action.room = incident.room
        if incident and action.action == "expect":
            action.shapes = {
                name: ExpectedShape.of(member) for name, member in incident.members.items()
            }
        action.refused = self._refusal(action, incident)
        if action.refused:
            action.shapes = {}
        self._rules.add(action)
        if not action.refused and incident:
            self._act_on(incident, action)
        elif not action.refused and action.action == "retire":
            self._retire(action)

    def undo(self, event: UndoEvent) -> None:
        action = self._rules.actions.get(event["action_id"])
        if not action or action.refused or action.undone is not None:
            return
        self._rules.undo(action, event["time"])
        if action.action == "retire" and action.room:
            command = Retire(command="unretire", issued_at=event["time"])
            self._command(f"{action.action_id}-undo", action.room, action.event_type, command)
        if incident := self._store.get(action.incident_id or ""):
            self._lifecycle.note(incident, action.action_id, None)
            self._vote(
                incident, f"{action.action_id}-undo", -_VOTES.get(action.action, 0), event["time"]
            )
            if action.action_id in incident.acknowledged_by:
                incident.acknowledged_by.remove(action.action_id)
            if incident.closed_by == action.action_id:
                self._lifecycle.reopen(incident, action.action_id, event["time"])
            else:
                self._announcer.incident(incident)

    def _refusal(self, action: Action, incident: Incident | None) -> str | None:
        if action.action in _PAST_TENSE and not incident:
            return f"there is no incident {action.incident_id}"
        if incident and not incident.is_open and action.action in ("accept", "dismiss"):
            return f"the incident is already closed as {incident.outcome}"
        if incident and action.action == "accept" and incident.family != "value":
            return "silent or invalid series have no level to accept: dismiss or retire them"
        if not self._rules.free_capacity(len(action.subjects), action.time):
            return "there are too many silences, retirements and expected shapes: undo some"
        return None

    def _act_on(self, incident: Incident, action: Action) -> None:
        self._lifecycle.note(incident, action.action_id, _sentence(action, incident.timezone))
        self._vote(incident, action.action_id, _VOTES.get(action.action, 0), action.time)
        time = incident.time_at(action.time)
        if action.action == "acknowledge":
            incident.acknowledged_by.append(action.action_id)
        if action.action == "accept":
            self._accept_levels(incident, action, time)
        if incident.is_open and action.action != "acknowledge":
            self._lifecycle.close(incident, action.action, time, action.time, by=action.action_id)
        else:
            self._announcer.incident(incident)

    def _accept_levels(self, incident: Incident, action: Action, time: float) -> None:
        command = AcceptLevel(command="accept_level", until=time)
        for index, member in enumerate(incident.members.values()):
            if member.state in ("departed", "shifted"):
                incident.move(member, "settled")
                key = f"{action.action_id}-{index}"
                self._command(key, member.room, member.event_type, command)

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
            self._tracker.retired(series_name(room, action.event_type))
            return
        for incident in sorted(self._store.open.values(), key=by_age):
            for name, member in incident.members.items():
                if in_subtree(member.room, room):
                    self._tracker.retired(name)

    def _command(self, key: str, room: str, event_type: str | None, command: Command) -> None:
        body = {"room": room, "event_type": event_type or "", "command": command}
        self._outbox.post(COMPARATOR, key, body)


def _sentence(action: Action, timezone: str) -> str:
    who, did = action.by or "an operator", _PAST_TENSE[action.action]
    comment = f': "{action.comment}"' if action.comment else ""
    return f"At {moment(action.time, timezone)}, {who} {did}{comment}."
