"""Open incidents, operators' rules and `experience` that go with their room from peer to peer.

The peer agent fetches them with `export_room`, and checks what arrives with each one's `parse_`
function before it commits. It then puts them into the log for `IncidentHandoff` to apply.
"""

from typing import Any

from pydantic import TypeAdapter

from collective_ai.runtime.names import in_subtree
from collective_services.focus.actions.handoff import export_rules, import_rules
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.log import HandoffEvent
from collective_services.focus.notify.announcer import Announcer, GroupingChange
from collective_services.focus.tracking.experience import Experience
from collective_services.focus.tracking.lifecycle import Lifecycle
from collective_services.focus.tracking.tracker import IncidentTracker
from collective_services.focus.views import view_of

_INCIDENTS = TypeAdapter(list[Incident])


def parse_incidents(items: list[Any], room: str) -> list[Incident]:
    """Raises ValueError unless each is an open incident of the room that can be shown."""
    try:
        incidents = _INCIDENTS.validate_python(items)
        for incident in incidents:
            view_of(incident, 1)
    except (ValueError, LookupError, ArithmeticError, OSError) as error:
        raise ValueError(f"an incident is invalid ({type(error).__name__})") from error
    if not all(_belongs(incident, room) for incident in incidents):
        raise ValueError(f"an incident is invalid: it is not an open one of {room}")
    return incidents


class IncidentHandoff:
    """An entry may come twice, so an incident remembers the handoff that brought it."""

    def __init__(
        self,
        store: IncidentStore,
        rules: OperatorRules,
        experience: Experience,
        tracker: IncidentTracker,
        lifecycle: Lifecycle,
        announcer: Announcer,
    ) -> None:
        self._store = store
        self._rules = rules
        self._experience = experience
        self._tracker = tracker
        self._lifecycle = lifecycle
        self._announcer = announcer

    def export_room(self, room: str, now: float) -> dict[str, list[Any]]:
        """An incident that reaches beyond the room stays, and loses the members that leave."""
        within = [each for each in self._store.open.values() if in_subtree(each.room, room)]
        return {
            "incidents": _INCIDENTS.dump_python(sorted(within, key=by_age), mode="json"),
            "rules": export_rules(self._rules, room, now),
            "experience": self._experience.export(room),
        }

    def leave(self, event: HandoffEvent) -> None:
        for incident in sorted(self._store.open.values(), key=by_age):
            if in_subtree(incident.room, event["room"]):
                self._lifecycle.note(incident, "handoff", f"It was handed to {event['peer']}.")
                time, arrival = incident.last_time, incident.last_arrival
                self._lifecycle.close(incident, "handed_over", time, arrival)
                continue
            for name, member in incident.members.items():
                if in_subtree(member.room, event["room"]):
                    self._tracker.retired(name, incident.last_arrival)

    def arrive(self, event: HandoffEvent, now: float) -> None:
        known = [*self._store.open.values(), *self._store.closed.values()]
        brought = [each.facts["handoff"] for each in known if "handoff" in each.facts]
        # Rules come first, so that a silenced incident never pages here.
        import_rules(self._rules, event.get("rules", []), event["room"])
        self._experience.adopt(event.get("experience", []), event["room"], now)
        for incident in parse_incidents(event.get("incidents", []), event["room"]):
            source = {"id": event["id"], "peer": event["peer"], "was": incident.incident_id}
            if source not in brought:
                incident.facts["handoff"] = source
                self._adopt(incident, event)

    def _adopt(self, incident: Incident, event: HandoffEvent) -> None:
        store = self._store
        earlier = store.get(incident.incident_id)
        if earlier and earlier.ending == "handed_over":  # The same incident has come back.
            incident.revision = max(incident.revision, earlier.revision)
            store.forget(earlier)
        elif earlier:
            incident.incident_id = store.new_id(incident.incident_id)
        incident.serial, incident.announced_room = store.next_serial, None
        incident.storm_id = None  # The storm stays with the peer.
        # The peer resolves its alert, so the next review tells this site's receivers.
        incident.alerted_arrival, incident.delivery = None, {}
        self._tracker.label(incident)
        store.add(incident)
        for name in incident.members:
            store.follow(name, incident)
        self._lifecycle.note(incident, "handoff", f"It came from {event['peer']} with its room.")
        series, time = list(incident.members), incident.last_time
        cause = f"It came from {event['peer']} in handoff {event['id']}."
        self._announcer.grouping(GroupingChange("form", incident.incident_id, series, time, cause))
        self._announcer.incident(incident)


def _belongs(incident: Incident, room: str) -> bool:
    rooms = [incident.room, *(member.room for member in incident.members.values())]
    is_whole = incident.is_open and incident.lead in incident.members
    return is_whole and all(in_subtree(each, room) for each in rooms)
