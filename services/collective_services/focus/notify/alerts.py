"""An alert's content, before a receiver formats it, and which alerts are sent again."""

from itertools import takewhile
from typing import Any, TypeAlias

from collective_ai.runtime.times import iso
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.incidents.story import opening_of
from collective_services.focus.views import view_of

Alert: TypeAlias = dict[str, Any]

ALERT_MEMBERS_MAX = 20
# As Prometheus does it: three repeats may be lost before Alertmanager resolves an alert itself.
REPEAT_SECONDS, VALID_SECONDS, REPEAT_RESOLVED_SECONDS = 60.0, 240.0, 300.0


def alert_of(subject: Incident | Storm) -> Alert:
    if isinstance(subject, Storm):
        return _storm_alert(subject)
    return {
        "incident": view_of(subject, ALERT_MEMBERS_MAX),
        "room": subject.paged_room,
        "starts": subject.alerted_arrival,
        "ends": subject.closed_arrival,
    }


def key_of(subject: Incident | Storm) -> str:
    """Differs between any two alerts, and is the same when the log is read again."""
    if isinstance(subject, Incident):
        return f"{subject.incident_id}-{subject.revision}"
    status = "firing" if subject.is_firing else "resolved"
    return f"{subject.storm_id}-{subject.alert['incident']['revision']}-storm-{status}"


def to_repeat(store: IncidentStore, now: float) -> list[Incident | Storm]:
    """The incidents and storms whose alerts are firing, or were resolved a moment ago."""
    recent = takewhile(
        lambda each: now - (each.closed_arrival or 0) < REPEAT_RESOLVED_SECONDS,
        reversed(store.closed.values()),
    )
    alone = [each for each in (*store.open.values(), *recent) if each.alerted_arrival is not None]
    return [*store.storms.values(), *alone]


def first_storm_alert(storm: Storm, lead: Incident, incidents: list[Incident]) -> Alert:
    """The alert of the storm's first page, with a member from each of its first incidents."""
    alert = alert_of(lead)
    listed = [lead, *(each for each in incidents if each is not lead)][:ALERT_MEMBERS_MAX]
    views = [view_of(each, 1) for each in listed]
    is_critical = any(each["severity"] == "critical" for each in views)
    alert["incident"] |= {
        "members": [member for each in views for member in each["members"]],
        "gap_count": sum(each.gaps for each in incidents),
        "severity": "critical" if is_critical else "high",
        "story": f"One of them: {opening_of(lead)}",
    }
    return alert | {"starts": storm.alerted_arrival}


def _storm_alert(storm: Storm) -> Alert:
    first, total = storm.alert["incident"], len(storm.sizes)
    standing = f"{len(storm.open_ids):,} of its {total:,} incidents are open."
    incident = first | {
        "state": "open" if storm.is_firing else "closed",
        "outcome": None if storm.is_firing else storm.outcome,
        "closed": None if storm.is_firing or storm.closed is None else iso(storm.closed),
        "headline": storm.headline,
        "story": f"{storm.headline}, so they share this alert. {standing} {first['story']}",
        "member_count": storm.member_count,
    }
    return storm.alert | {"incident": incident, "ends": storm.closed_arrival}
