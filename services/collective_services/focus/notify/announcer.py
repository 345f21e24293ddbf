"""Turns changes into publications and alerts."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import orjson

from collective_ai.core.outcome import Outcome
from collective_ai.runtime.protocol.events import Gap, NoticeEvent
from collective_ai.runtime.protocol.publications import Publication, PublicStream
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import iso
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.notify.deliveries import Deliveries
from collective_services.focus.notify.outbox import Outbox
from collective_services.focus.views import Change, IncidentMessage, view_of

MESSAGE_MEMBERS_MAX = 1_000
MESSAGE_GAP_IDS_MAX = 5_000
MESSAGE_BYTES_MAX = 900_000  # NATS takes 1 MiB by default, headers included.
# A message lists all n members, so small changes are batched: until n / 4 wait, or the next tick.
MEMBERS_PER_SMALL_CHANGE = 4


class GroupingChange(NamedTuple):
    """A change in which series are grouped with which."""

    change: Literal["form", "join", "dissolve"]
    incident_id: str
    series: list[str]  # that formed or joined; none when it dissolves
    time: float
    cause: str  # a sentence


class Announcer:
    """Collects one step's publications. Each of `watchers` sees every grouping change."""

    def __init__(self, settings: Settings, store: IncidentStore, outbox: Outbox) -> None:
        self.cause = 0  # the index, in this step, of the entry being applied
        self.watchers: list[Callable[[GroupingChange], None]] = []
        self._subjects = settings.subjects
        self._store = store
        self.deliveries = Deliveries(settings, store, outbox)
        self._publications: list[Publication] = []
        self._deferred = {key: each for key, each in store.open.items() if each.unannounced_changes}

    def take(self) -> list[Publication]:
        publications, self._publications = self._publications, []
        return publications

    def publish(self, stream: PublicStream, subject: str, payload: bytes) -> None:
        self._publications.append(Publication(stream, subject, payload, self.cause))

    def gap(self, gap: Gap) -> None:
        subject = self._subjects.of(self._subjects.gaps, gap["room"], gap["event_type"])
        self.publish("GAPS", subject, orjson.dumps(gap))

    def outcomes(self, outcomes: list[Outcome]) -> None:
        """They are all of one series."""
        room, event_type = outcomes[0]["room"], outcomes[0]["event_type"]
        subject = self._subjects.of(self._subjects.outcomes, room, event_type)
        for outcome in outcomes:
            self.publish("OUTCOMES", subject, orjson.dumps(outcome))

    def model(self, event: NoticeEvent) -> None:
        room, event_type = event["room"], event["event_type"]
        decision = {key: value for key, value in event["notice"].items() if key != "notice"}
        message = {"room": room, "event_type": event_type, "ts": iso(event["arrival"]), **decision}
        subject = self._subjects.of(self._subjects.models, room, event_type)
        self.publish("MODELS", subject, orjson.dumps(message))

    def grouping(self, change: GroupingChange) -> None:
        for watcher in self.watchers:
            watcher(change)

    def incident(self, incident: Incident, *, is_small_change: bool = False) -> None:
        self._store.touch(incident)
        incident.unannounced_changes += 1
        if (
            is_small_change
            and incident.room == incident.announced_room
            and incident.unannounced_changes < len(incident.members) // MEMBERS_PER_SMALL_CHANGE
            and len(incident.unannounced_gap_ids) < MESSAGE_GAP_IDS_MAX
        ):
            self._deferred[incident.incident_id] = incident
        else:
            self._publish_incident(incident)

    def publish_deferred(self) -> None:
        """Publish the small changes that have waited."""
        for incident in sorted(self._deferred.values(), key=by_age):
            self.incident(incident)

    def alert(self, subject: Incident | Storm) -> None:
        """Tell the receivers that an incident or a storm has paged, or has closed."""
        self.deliveries.post(subject)

    def publish_delivery_changes(self) -> None:
        """Announce the open incidents whose delivery has begun or ceased to fail."""
        for incident in self.deliveries.take_changed():
            self.incident(incident)

    def _publish_incident(self, incident: Incident) -> None:
        subject = self._subject(incident, incident.room)
        old_room, gap_ids = incident.announced_room, incident.unannounced_gap_ids
        change = _change_in(incident)
        incident.revision += 1
        incident.announced_room = incident.room
        incident.announced_paged = incident.paged is not None
        incident.unannounced_changes, incident.unannounced_gap_ids = 0, []
        self._deferred.pop(incident.incident_id, None)
        view = view_of(incident, MESSAGE_MEMBERS_MAX)
        if old_room and old_room != incident.room:
            moved = _encode({**view, "change": "moved", "new_gap_ids": [], "moved_to": subject})
            self.publish("INCIDENTS", self._subject(incident, old_room), moved)
        message = _encode({**view, "change": change, "new_gap_ids": gap_ids, "moved_to": None})
        self.publish("INCIDENTS", subject, message)

    def _subject(self, incident: Incident, room: str) -> str:
        return self._subjects.of(self._subjects.incidents, room, incident.incident_id)


def _change_in(incident: Incident) -> Change:
    """The most important thing that has happened since the last message."""
    if not incident.is_open and incident.revision:
        return "crowded_out" if incident.ending == "crowded_out" else "closed"
    if incident.paged is not None and not incident.announced_paged:
        return "paged"
    return "updated" if incident.revision else "opened"


def _encode(message: IncidentMessage) -> bytes:
    while len(payload := orjson.dumps(message)) > MESSAGE_BYTES_MAX and message["members"]:
        message["members"] = message["members"][: len(message["members"]) // 2]
    return payload
