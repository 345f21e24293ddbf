"""Puts change events into the stories of the incidents that follow them."""

from collective_services.focus.incidents.change_events import (
    ChangeEvent,
    ChangeEvents,
    follows,
    note_on,
)
from collective_services.focus.incidents.incident import Incident, IncidentMember
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.notify.announcer import Announcer
from collective_services.focus.tracking.lifecycle import Lifecycle


class ChangeNotes:
    def __init__(
        self, events: ChangeEvents, store: IncidentStore, lifecycle: Lifecycle, announcer: Announcer
    ) -> None:
        self._events, self._store = events, store
        self._lifecycle, self._announcer = lifecycle, announcer

    def add(self, change: ChangeEvent) -> None:
        """It may be reported after the incidents that follow it have opened."""
        if not self._events.add(change):
            return
        following = (each for each in self._store.open.values() if follows(each, change))
        for incident in sorted(following, key=by_age):
            if self._note(incident, change):
                self._announcer.incident(incident)

    def joined(self, incident: Incident, member: IncidentMember) -> None:
        for change in self._events.before(incident, member):
            self._note(incident, change)

    def _note(self, incident: Incident, change: ChangeEvent) -> bool:
        if note := note_on(incident, change):
            self._lifecycle.note(incident, note.source, note.text)
        return note is not None
