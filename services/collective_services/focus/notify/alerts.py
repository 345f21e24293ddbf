"""An alert's content, before a receiver formats it, and which alerts are sent again."""

from itertools import takewhile
from typing import Any, TypeAlias

from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.views import view_of

Alert: TypeAlias = dict[str, Any]

ALERT_MEMBERS_MAX = 20
# As Prometheus does it: three repeats may be lost before Alertmanager resolves an alert itself.
REPEAT_SECONDS, VALID_SECONDS, REPEAT_RESOLVED_SECONDS = 60.0, 240.0, 300.0


def alert_of(incident: Incident) -> Alert:
    return {
        "incident": view_of(incident, ALERT_MEMBERS_MAX),
        "room": incident.paged_room,
        "starts": incident.alerted_arrival,
        "ends": incident.closed_arrival,
    }


def to_repeat(store: IncidentStore, now: float) -> list[Incident]:
    """The incidents whose alerts are firing, or were resolved a moment ago."""
    recent = takewhile(
        lambda each: now - (each.closed_arrival or 0) < REPEAT_RESOLVED_SECONDS,
        reversed(store.closed.values()),
    )
    return [each for each in (*store.open.values(), *recent) if each.alerted_arrival is not None]
