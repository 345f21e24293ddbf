"""An alert's content, before a receiver formats it, and which alerts are sent again."""

from itertools import takewhile
from typing import Any, TypeAlias

from collective_ai.runtime.labels import shared_labels
from collective_ai.runtime.names import series_name
from collective_ai.runtime.times import iso
from collective_services.focus.incidents.incident import Incident, IncidentMember
from collective_services.focus.incidents.severity import incident_severity
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.incidents.story import opening_of
from collective_services.focus.views import view_of

Alert: TypeAlias = dict[str, Any]

ALERT_MEMBERS_MAX = 20
# Alertmanager forgets its alerts when it restarts, so they are repeated.
REPEAT_SECONDS, REPEAT_RESOLVED_SECONDS = 60.0, 300.0
# It resolves an alert that is not repeated for this long. An outage of focus is no recovery.
VALID_SECONDS = 86_400.0
TRIAL_SECONDS = 300.0
_ALERT_LABELS = frozenset({"alertname", "incident_id", "room", "severity"})


def alert_of(subject: Incident | Storm) -> Alert:
    if isinstance(subject, Storm):
        return _storm_alert(subject)
    return {
        "incident": view_of(subject, ALERT_MEMBERS_MAX),
        "room": subject.paged_room,
        "severity": subject.alert_severity,
        "starts": subject.alerted_arrival,
        "ends": subject.closed_arrival,
    }


def alert_severity(incident: Incident) -> str:
    """The `severity` label, in the two words that routes are commonly written for."""
    is_urgent = incident.evidence.priority == "high" or incident.requested
    return "critical" if is_urgent or incident_severity(incident).value == "critical" else "warning"


def exported(labels: dict[str, str]) -> dict[str, str]:
    """A series' label that has the name of an alert's own is renamed, as Prometheus does it."""
    return {f"exported_{n}" if n in _ALERT_LABELS else n: value for n, value in labels.items()}


def is_firing(alert: Alert) -> bool:
    return bool(alert["incident"]["state"] == "open")


def incident_id_of(alert: Alert) -> str:
    return str(alert["incident"]["incident_id"])


def trial_alert(incident_id: str, now: float) -> Alert:
    """A made-up page with every field of a real one. Alertmanager resolves it by itself."""
    room, name = "collective/test", series_name("collective/test", "alert")
    incident = Incident(incident_id, 0, room, "value", "UTC", now, now, now, name)
    incident.add(name, IncidentMember(room, "alert", "limit", now, now, 1.0, None, False, 1.0))
    incident.paged, incident.paged_room, incident.alerted_arrival = now, room, now
    incident.alert_severity = alert_severity(incident)
    alert = alert_of(incident)
    alert["ends"] = now + TRIAL_SECONDS
    alert["incident"] |= {
        "headline": "this is a test alert",
        "story": "Someone ran `collective alerts test`. Nothing is wrong.",
    }
    alert["incident"]["diagnosis"]["summary"] = "Pages will arrive like this one."
    return alert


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
        "labels": shared_labels(*(each.labels for each in incidents)),
    }
    if any(each.runbook_url != lead.runbook_url for each in incidents):
        alert["incident"]["runbook_url"] = None
    is_urgent = any(alert_severity(each) == "critical" for each in incidents)
    alert["severity"] = "critical" if is_urgent else "warning"
    return alert | {"starts": storm.alerted_arrival, "is_storm": True}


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
