"""Incidents and actions as people and programs see them, on `incidents.>` and in the API."""

from itertools import islice
from typing import Any, Literal, TypeAlias

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.core.compare import severity_of
from collective_ai.runtime.protocol.events import GapKind, Value
from collective_ai.runtime.settings.display import scaled
from collective_ai.runtime.settings.rooms import Priority
from collective_ai.runtime.times import iso
from collective_services.focus.actions.action import Action, Verb
from collective_services.focus.actions.window import SilenceWindow
from collective_services.focus.council.diagnosis import Diagnosis, diagnose
from collective_services.focus.incidents.incident import (
    Delivery,
    Incident,
    IncidentMember,
    MemberState,
    Outcome,
    Verdict,
)
from collective_services.focus.incidents.severity import incident_severity
from collective_services.focus.incidents.story import headline_and_story
from collective_services.focus.paging.why import nearness, why

Change: TypeAlias = Literal["opened", "paged", "updated", "moved", "closed", "crowded_out"]


class MemberView(TypedDict):
    room: str
    event_type: str
    name: str
    room_name: str
    kind: GapKind
    severity: str
    state: MemberState
    first_ts: str
    last_ts: str
    predicted: Value
    actual: Value
    unit: str | None
    scale: float  # already applied to `predicted` and `actual`
    gap_ids: list[str]


class IncidentSummary(TypedDict):
    incident_id: str
    room: str
    state: Literal["open", "closed"]
    outcome: Outcome | None
    opened: str
    closed: str | None
    paged: str | None
    severity: str
    focus_score: float
    headline: str
    story: str
    member_count: int
    gap_count: int
    acknowledged: bool
    silenced: bool
    why: str
    nearness: float
    priority: Priority
    verdict: Verdict | None
    timeliness: str  # live, buffered or backfill
    storm_id: str | None
    labels: dict[str, str]
    runbook_url: str | None
    delivery: dict[str, Delivery]  # by receiver
    revision: int


class IncidentView(IncidentSummary):
    members: list[MemberView]
    facts: dict[str, dict[str, Any]]
    diagnosis: Diagnosis | None  # once it has paged


class IncidentMessage(IncidentView):
    change: Change
    new_gap_ids: list[str]  # those that joined since the message before
    moved_to: str | None  # in the last message on a subject: the one on which it goes on


class WindowView(TypedDict):
    starts: str
    duration_seconds: float
    repeat: str | None
    timezone: str


class ActionView(TypedDict):
    action_id: str
    action: Verb
    ts: str
    by: str | None
    comment: str | None
    incident_id: str | None
    room: str | None
    event_type: str | None
    match: str | None
    window: WindowView | None
    verdict: Verdict | None
    priority: Priority | None
    sensitivity: float | None
    warning: str | None
    refused: str | None
    undone: str | None
    undone_by: str | None


class NoteView(TypedDict):
    action_id: str  # by which it is undone
    ts: str
    source: Literal["agent"]
    by: str | None
    text: str


def summary_of(incident: Incident) -> IncidentSummary:
    headline, story = headline_and_story(incident)
    return {
        "incident_id": incident.incident_id,
        "room": incident.room,
        "state": "open" if incident.is_open else "closed",
        "outcome": incident.outcome,
        "opened": iso(incident.opened),
        "closed": None if incident.closed is None else iso(incident.closed),
        "paged": None if incident.paged is None else iso(incident.paged),
        "severity": incident_severity(incident).value,
        "focus_score": incident.focus_score,
        "headline": headline,
        "story": story,
        "member_count": incident.member_count,
        "gap_count": incident.gaps,
        "acknowledged": bool(incident.acknowledged_by),
        "silenced": incident.withheld,
        "why": why(incident),
        "nearness": nearness(incident),
        "priority": incident.evidence.priority,
        "verdict": incident.verdict,
        "storm_id": incident.storm_id,
        "timeliness": incident.timeliness,
        "labels": dict(incident.labels),
        "runbook_url": incident.runbook_url,
        "delivery": dict(incident.delivery),
        "revision": incident.revision,
    }


def view_of(incident: Incident, members_max: int, offset: int = 0) -> IncidentView:
    members = islice(incident.members.values(), offset, offset + members_max)
    return {
        **summary_of(incident),
        "members": [member_view(member) for member in members],
        "facts": dict(incident.facts),
        "diagnosis": None if incident.paged is None else diagnose(incident),
    }


def action_view(action: Action) -> ActionView:
    return {
        "action_id": action.action_id,
        "action": action.action,
        "ts": iso(action.time),
        "by": action.by,
        "comment": action.comment,
        "incident_id": action.incident_id,
        "room": action.room,
        "event_type": action.event_type,
        "match": action.match,
        "window": _window_view(action.window) if action.window else None,
        "verdict": action.verdict,
        "priority": action.priority,
        "sensitivity": action.sensitivity,
        "warning": action.warning,
        "refused": action.refused,
        "undone": None if action.undone is None else iso(action.undone),
        "undone_by": action.undone_by,
    }


def note_view(note: Action) -> NoteView:
    return {
        "action_id": note.action_id,
        "ts": iso(note.time),
        "source": "agent",
        "by": note.by,
        "text": note.comment or "",
    }


def _window_view(window: SilenceWindow) -> WindowView:
    return {
        "starts": iso(window["starts"]),
        "duration_seconds": window["seconds"],
        "repeat": window["repeat"],
        "timezone": window["timezone"],
    }


def member_view(member: IncidentMember) -> MemberView:
    return {
        "room": member.room,
        "event_type": member.event_type,
        "name": member.name,
        "room_name": member.room_name,
        "kind": member.kind,
        "severity": severity_of(member.delta).value,
        "state": member.state,
        "first_ts": iso(member.first_time),
        "last_ts": iso(member.last_time),
        "predicted": scaled(member.predicted, member.scale),
        "actual": scaled(member.actual, member.scale),
        "unit": member.unit,
        "scale": member.scale,
        "gap_ids": list(member.gap_ids),
    }
