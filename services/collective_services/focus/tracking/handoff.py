"""Open incidents that leave for a peer with their room, or come from one."""

from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from collective_ai.runtime.names import in_subtree
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.log import HandoffEvent
from collective_services.focus.notify.announcer import Announcer, GroupingChange
from collective_services.focus.tracking.lifecycle import Lifecycle
from collective_services.focus.tracking.tracker import IncidentTracker
from collective_services.focus.views import view_of

_INCIDENT = TypeAdapter(Incident)


def open_within(store: IncidentStore, room: str) -> list[dict[str, Any]]:
    """An incident that reaches beyond the room stays, and loses the members that leave."""
    within = [each for each in store.open.values() if in_subtree(each.room, room)]
    return [_INCIDENT.dump_python(each, mode="json") for each in sorted(within, key=by_age)]


class IncidentHandoff:
    """An entry may come twice, so an incident remembers the handoff that brought it."""

    def __init__(
        self,
        store: IncidentStore,
        tracker: IncidentTracker,
        lifecycle: Lifecycle,
        announcer: Announcer,
    ) -> None:
        self._store = store
        self._tracker = tracker
        self._lifecycle = lifecycle
        self._announcer = announcer

    def leave(self, event: HandoffEvent) -> None:
        for incident in sorted(self._store.open.values(), key=by_age):
            if in_subtree(incident.room, event["room"]):
                self._lifecycle.note(incident, "handoff", f"It was handed to {event['peer']}.")
                time, arrival = incident.last_time, incident.last_arrival
                self._lifecycle.close(incident, "handed_over", time, arrival)
                continue
            for name, member in incident.members.items():
                if in_subtree(member.room, event["room"]):
                    self._tracker.retired(name)

    def arrive(self, event: HandoffEvent) -> None:
        known = [*self._store.open.values(), *self._store.closed.values()]
        brought = [each.facts["handoff"] for each in known if "handoff" in each.facts]
        for given in event.get("incidents", ()):
            with suppress(ValueError, LookupError, ArithmeticError):
                incident = _INCIDENT.validate_python(given)
                view_of(incident, 1)  # One that cannot be shown must not stop focus later.
                source = {"id": event["id"], "peer": event["peer"], "was": incident.incident_id}
                if source not in brought and _belongs(incident, event["room"]):
                    incident.facts["handoff"] = source
                    self._adopt(incident, event)

    def _adopt(self, incident: Incident, event: HandoffEvent) -> None:
        store = self._store
        if store.get(incident.incident_id):
            incident.incident_id = store.new_id(incident.incident_id)
        incident.serial, incident.announced_room = store.next_serial, None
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
