"""What Alertmanager and the webhook are told of an incident."""

from itertools import takewhile
from typing import Any, TypeAlias

from collective_ai.runtime.settings.focus import FocusSettings
from collective_ai.runtime.times import iso
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.incidents.store import Book
from collective_services.focus.incidents.views import view_of
from collective_services.focus.notify.outbox import Letter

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


def to_repeat(book: Book, now: float) -> list[Incident]:
    """The incidents whose alerts are firing, or were resolved a moment ago."""
    recent = takewhile(
        lambda each: now - (each.closed_arrival or 0) < REPEAT_RESOLVED_SECONDS,
        reversed(book.closed.values()),
    )
    return [each for each in (*book.open.values(), *recent) if each.alerted_arrival is not None]


def for_alertmanager(alert: Alert, settings: FocusSettings, now: float) -> dict[str, Any]:
    """Labels are an alert's identity, so they hold only what never changes after the page.

    Its times are arrivals and not event times: a sender's clock must not end an alert early.
    """
    incident, starts, ends = alert["incident"], alert["starts"], alert["ends"]
    described = ("room", "severity", "focus_score", "member_count", "paged", "outcome")
    posted = {
        "labels": {
            "alertname": "CollectiveIncident",
            "incident_id": incident["incident_id"],
            "instance": alert["room"].partition("/")[0],
            "room": alert["room"],
        },
        "annotations": {
            "summary": incident["headline"],
            "description": incident["story"],
            "diagnosis": incident["diagnosis"]["summary"],
            "acknowledged": str(incident["acknowledged"]).lower(),
            **{key: str(incident[key]) for key in described if incident[key] is not None},
        },
        "startsAt": iso(starts),
        "endsAt": iso(max(now + VALID_SECONDS if ends is None else ends, starts)),
    }
    link = _link(incident["incident_id"], settings)
    return posted | {"generatorURL": link} if link else posted


def for_webhook(letter: Letter, settings: FocusSettings) -> dict[str, Any]:
    incident = letter.body["incident"]
    status = "firing" if incident["state"] == "open" else "resolved"
    return {
        "id": letter.letter_id,
        "status": status,
        "url": _link(incident["incident_id"], settings),
        "incident": incident,
    }


def _link(incident_id: str, settings: FocusSettings) -> str | None:
    if not settings.dashboard_url:
        return None
    return f"{str(settings.dashboard_url).rstrip('/')}/#/incidents/{incident_id}"
