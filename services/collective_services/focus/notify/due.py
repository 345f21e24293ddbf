"""Which alerts may leave now.

A page can wait in the outbox for long, while its receiver is down, and a silence may begin
meanwhile. It then stays there until the silence ends, with its incident's later alerts behind it.
"""

from collections.abc import Iterator

from collective_services.focus.actions.action import Action
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.notify.alerts import Alert, incident_id_of, is_firing, to_repeat
from collective_services.focus.notify.outbox import COMPARATOR, Notification, Outbox

# A storm has thousands of series, so the silences that hold an alert are remembered. Their end is
# noticed at once, and a series that joins from outside them within this time.
REMEMBER_SECONDS = 5.0


class DueAlerts:
    """A view of the core's state. `now` is by the wall clock."""

    def __init__(self, store: IncidentStore, outbox: Outbox, rules: OperatorRules) -> None:
        self._store, self._outbox, self._rules = store, outbox, rules
        self._silences: dict[str, list[Action]] = {}  # by incident id
        self._forgotten = 0.0

    def queued(self, name: str, now: float) -> Iterator[Notification]:
        """Oldest first."""
        if not 0 <= now - self._forgotten < REMEMBER_SECONDS:
            self._silences, self._forgotten = {}, now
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
        key = incident_id_of(alert)
        known = self._silences.get(key)
        if known and all(each.is_silencing(now) for each in known):
            return True
        lead = self._store.get(key)
        if not lead or not self._rules.silences_over([lead], now):  # This spares a storm's search.
            return False
        self._silences[key] = self._rules.silences_over(self._store.sharing_alert(lead), now)
        return bool(self._silences[key])
