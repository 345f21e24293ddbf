"""Which alerts may leave now.

A page can wait in the outbox for long, while its receiver is down, and a silence may begin
meanwhile. It then stays there until the silence ends, with its incident's later alerts behind it.
"""

from collections.abc import Iterator

from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.notify.alerts import Alert, incident_id_of, is_firing, to_repeat
from collective_services.focus.notify.outbox import COMPARATOR, Notification, Outbox


class DueAlerts:
    """A view of the core's state. `now` is by the wall clock."""

    def __init__(self, store: IncidentStore, outbox: Outbox, rules: OperatorRules) -> None:
        self._store, self._outbox, self._rules = store, outbox, rules

    def queued(self, name: str, now: float) -> Iterator[Notification]:
        """Oldest first."""
        silenced: set[str] = set()
        for key, body in self._outbox.queue(name).items():
            if name != COMPARATOR:
                if is_firing(body) and self._is_silenced(body, now):
                    silenced.add(incident_id_of(body))
                if incident_id_of(body) in silenced:
                    continue
            yield Notification(key, body)

    def repeats(self, now: float) -> list[Incident | Storm]:
        return to_repeat(self._store, now)

    def was_closed_by_operator(self, alert: Alert) -> bool:
        incident = self._store.get(incident_id_of(alert))
        return bool(incident and incident.closed_by)

    def _is_silenced(self, alert: Alert, now: float) -> bool:
        lead = self._store.get(incident_id_of(alert))
        if not lead or not self._rules.silences(lead, now):
            return False
        return all(self._rules.silences(each, now) for each in self._store.sharing_alert(lead))
