"""Queues each alert for its receivers, and keeps on its incident what became of it."""

from collections.abc import Iterable
from itertools import chain

from collective_ai.runtime.settings import Settings
from collective_services.focus.incidents.incident import Delivery, Incident, IncidentMember
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.notify.alerts import Alert, alert_of, is_firing, key_of
from collective_services.focus.notify.outbox import ALERTS_MAX, COMPARATOR, Outbox
from collective_services.focus.notify.receivers import configured_receivers
from collective_services.focus.notify.routing import fits_alert, routes

# A page that never arrived is reported until someone acts on it, or this long after it closed.
REPORT_CLOSED_SECONDS = 86_400.0
NO_RECEIVER = "(none)"


class Deliveries:
    def __init__(self, settings: Settings, store: IncidentStore, outbox: Outbox) -> None:
        self._settings, self._store, self._outbox = settings, store, outbox
        self._unrouted = [each.name for each in configured_receivers(settings.focus)]
        self._names = [*self._unrouted, *(each.name for each in settings.receivers)]
        self._changed: dict[str, Incident] = {}
        for name, alert in outbox.remove_all_but(self._names):
            self._fail(name, alert, "the receiver was removed from the settings", is_final=True)
        self._changed.clear()  # Loading state publishes nothing.

    def post(self, subject: Incident | Storm) -> None:
        """A page goes to the receivers of its members, and its resolution to those that got it."""
        if not self._names:
            return
        incidents = self._incidents(subject)
        if subject.closed_arrival is not None:
            told = (name for name in self._names if name in subject.delivery)
            self._post(subject, incidents, dict.fromkeys([*self._unrouted, *told]))
            return
        members = (member for each in incidents for member in each.members.values())
        self._post(subject, incidents, [*self._unrouted, *routes(self._settings, members)])

    def widen(self, subject: Incident | Storm, members: Iterable[IncidentMember]) -> None:
        """Series have joined an alert that is firing, and may concern receivers that lack it."""
        if names := [
            each for each in routes(self._settings, members) if each not in subject.delivery
        ]:
            self._post(subject, self._incidents(subject), names)

    def fits(self, labels: dict[str, str], severity: str, series: tuple[str, str, str]) -> bool:
        return fits_alert(self._settings, labels, severity, series)

    def delivered(self, notification_ids: list[str]) -> None:
        for name, alert in self._outbox.remove(notification_ids):
            if name != COMPARATOR and (is_firing(alert) or self._state(name, alert) == "retrying"):
                self._set(name, alert, {"state": "sent", "error": None})

    def failed(self, notification_ids: list[str], error: str, *, is_final: bool) -> None:
        take = self._outbox.remove if is_final else self._outbox.find
        for name, alert in take(notification_ids):
            self._fail(name, alert, error, is_final=is_final)

    def take_changed(self) -> list[Incident]:
        """The open incidents whose delivery has begun or ceased to fail since the last call."""
        changed, self._changed = self._changed, {}
        return [each for each in changed.values() if each.is_open]

    def missed(self, now: float) -> dict[str, list[Incident]]:
        """By receiver, the pages that will never reach it and that nobody has acted on."""
        missed: dict[str, list[Incident]] = {}
        for incident in chain(self._store.open.values(), self._store.closed.values()):
            if not _has_own_alert(incident) or incident.acknowledged_by or incident.closed_by:
                continue
            if now - (incident.closed_arrival or now) > REPORT_CLOSED_SECONDS:
                continue
            for name, delivery in incident.delivery.items():
                if delivery["state"] == "failed":
                    missed.setdefault(name, []).append(incident)
            if incident.is_open and not incident.delivery and self._names and not self._unrouted:
                missed.setdefault(NO_RECEIVER, []).append(incident)
        return missed

    def _post(
        self, subject: Incident | Storm, incidents: list[Incident], names: Iterable[str]
    ) -> None:
        alert, key = alert_of(subject), key_of(subject)
        for name in names:
            if is_firing(alert):
                self._write(subject, incidents, name, {"state": "waiting", "error": None})
            if dropped := self._outbox.post(name, key, alert):
                self._fail(name, dropped, f"over {ALERTS_MAX:,} were waiting", is_final=True)

    def _fail(self, name: str, alert: Alert, error: str, *, is_final: bool) -> None:
        if not is_firing(alert):
            if self._state(name, alert) == "failed":
                return
            error = f"its resolution: {error}"
        self._set(name, alert, {"state": "failed" if is_final else "retrying", "error": error})

    def _set(self, name: str, alert: Alert, delivery: Delivery) -> None:
        if not (subject := self._subject(alert)):
            return
        had_error = name in subject.delivery and subject.delivery[name]["error"]
        self._write(subject, self._incidents(subject), name, delivery)
        incident = self._store.open.get(alert["incident"]["incident_id"])
        if incident and (delivery["error"] or had_error):
            self._changed[incident.incident_id] = incident

    def _write(
        self, subject: Incident | Storm, incidents: list[Incident], name: str, delivery: Delivery
    ) -> None:
        subject.delivery[name] = delivery
        for incident in incidents:
            incident.delivery[name] = delivery
            self._store.touch(incident)

    def _state(self, name: str, alert: Alert) -> str | None:
        subject = self._subject(alert)
        return subject.delivery[name]["state"] if subject and name in subject.delivery else None

    def _subject(self, alert: Alert) -> Incident | Storm | None:
        key = alert["incident"]["incident_id"]
        storm = self._store.storms.get(key) if alert.get("is_storm") else None
        return storm or self._store.get(key)

    def _incidents(self, subject: Incident | Storm) -> list[Incident]:
        if isinstance(subject, Incident):
            return [subject]
        return [each for each in map(self._store.get, subject.sizes) if each]


def _has_own_alert(incident: Incident) -> bool:
    return incident.alerted_arrival is not None or incident.storm_id == incident.incident_id
