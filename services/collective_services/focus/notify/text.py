"""An alert as a short message for a person. It is plain text: the sender escapes it."""

from collections.abc import Sequence
from typing import NamedTuple

from collective_services.focus.incidents.wording import counted
from collective_services.focus.notify.alerts import Alert, is_firing

# With the links, a message fits the 1,000 characters that PagerDuty and Teams show.
TITLE_MAX, STORY_MAX, LINE_MAX = 200, 450, 160


class TextMessage(NamedTuple):
    title: str
    lines: list[str]
    links: dict[str, str]  # URLs by what they lead to
    is_firing: bool


def message_of(alert: Alert, dashboard_url: str) -> TextMessage:
    incident = alert["incident"]
    lines = [_cut_prose(incident["story"], STORY_MAX)]
    if not is_firing(alert):
        lines.insert(0, f"Outcome: {incident['outcome'].replace('_', ' ')}.")
    elif incident["diagnosis"]:
        lines.append(_cut_prose(incident["diagnosis"]["summary"], LINE_MAX))
    if labels := incident["labels"]:
        lines.append(_cut(", ".join(f"{name}={value}" for name, value in labels.items()), LINE_MAX))
    links = {"Incident": incident_url(dashboard_url, incident["incident_id"])}
    if incident["runbook_url"] and is_firing(alert):
        links["Runbook"] = incident["runbook_url"]
    return TextMessage(_cut(_title(alert), TITLE_MAX), lines, links, is_firing(alert))


def digest_of(alerts: Sequence[Alert], dashboard_url: str) -> TextMessage:
    """Many alerts in one message, a line for each."""
    firing = sum(map(is_firing, alerts))
    counts = {"page": firing, "resolution": len(alerts) - firing}
    title = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    lines = [
        f"{_cut(_title(each), LINE_MAX)} ({each['incident']['incident_id']})" for each in alerts
    ]
    return TextMessage(title, lines, {"Incidents": incident_url(dashboard_url)}, firing > 0)


def incident_url(dashboard_url: str, incident_id: str = "") -> str:
    return f"{dashboard_url.rstrip('/')}/#/incidents/{incident_id}".rstrip("/")


def _title(alert: Alert) -> str:
    incident = alert["incident"]
    state = incident["severity"].capitalize() if is_firing(alert) else "Resolved"
    named = (m.get("room_name") for m in incident["members"] if m["room"] == incident["room"])
    where = "" if alert.get("is_storm") else f"{next(named, None) or incident['room']}: "
    return f"[{state}] {where}{incident['headline']}"


def one_line(text: str) -> str:
    return _cut(text, STORY_MAX)


def _cut_prose(text: str, length_max: int) -> str:
    """As `_cut`, but whole sentences are left out, unless that leaves too little."""
    line = _cut(text, length_max)
    kept, _, _ = line.rpartition(". ")
    return f"{kept}." if line.endswith("…") and len(kept) >= length_max // 3 else line


def _cut(text: str, length_max: int) -> str:
    """One line, so that a series' name cannot add a header or a line of its own."""
    line = " ".join("".join(each if each.isprintable() else " " for each in text).split())
    return line if len(line) <= length_max else line[: length_max - 1] + "…"
