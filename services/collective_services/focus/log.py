"""The entries of focus' log that do not come from the comparator.

Whatever changes focus' state is an entry, so a restart that reads the log again loses nothing.
"""

from typing import Any, Literal, NotRequired, TypeAlias

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.runtime.protocol.events import Event
from collective_ai.runtime.settings.rooms import Priority
from collective_services.focus.actions.action import Verb
from collective_services.focus.actions.audit import AuditEvent
from collective_services.focus.actions.window import SilenceWindow
from collective_services.focus.council.lounge import Post
from collective_services.focus.incidents.change_events import ChangeEvent
from collective_services.focus.incidents.incident import Verdict


class ActionEvent(TypedDict):
    """An operator acts on an incident or, with `silence`, `retire` and `tune`, on a room."""

    type: Literal["action"]
    action_id: str
    action: Verb
    time: float
    by: NotRequired[str]
    comment: NotRequired[str]
    incident_id: NotRequired[str]
    room: NotRequired[str]
    event_type: NotRequired[str]
    match: NotRequired[str]
    warning: NotRequired[str]
    window: NotRequired[SilenceWindow]
    verdict: NotRequired[Verdict]
    priority: NotRequired[Priority]
    sensitivity: NotRequired[float]


class UndoEvent(TypedDict):
    """An operator takes an action back."""

    type: Literal["undo"]
    action_id: str
    time: float
    by: NotRequired[str]


class FactEvent(TypedDict):
    """Something found out about an incident, such as a diagnosis. It never changes a page."""

    type: Literal["fact"]
    incident_id: str
    name: str  # its key among the incident's `facts`; a later fact of that name replaces it
    data: dict[str, Any]
    sentence: str  # for the story


class PostsEvent(TypedDict):
    """The council's answers are posted in the lounge."""

    type: Literal["posts"]
    posts: list[Post]


class DeliveredEvent(TypedDict):
    """Notifications of the outbox have reached their receiver."""

    type: Literal["delivered"]
    notification_ids: list[str]


class DeliveryFailedEvent(TypedDict):
    """A receiver did not take these notifications. If that is final, they leave the outbox."""

    type: Literal["delivery_failed"]
    notification_ids: list[str]
    error: str
    is_final: bool


class FlushAlertsEvent(TypedDict):
    """Progress has stalled, so held alerts must leave without waiting for it."""

    type: Literal["flush_alerts"]


class ReportSentEvent(TypedDict):
    """One of the `[[reports]]` is done with up to this date."""

    type: Literal["report_sent"]
    report: str
    due: float


class HandoffEvent(TypedDict):
    """A room has gone to a peer, or has come from one with these open incidents or rules."""

    type: Literal["incidents_out", "incidents_in"]
    id: str
    room: str
    peer: str
    incidents: NotRequired[list[Any]]
    rules: NotRequired[list[Any]]
    experience: NotRequired[list[Any]]


class LessonsEvent(TypedDict):
    """All the lessons of peers that are admitted from now on."""

    type: Literal["lessons"]
    lessons: list[Any]


Entry: TypeAlias = (
    Event
    | ActionEvent
    | UndoEvent
    | AuditEvent
    | FactEvent
    | ChangeEvent
    | PostsEvent
    | DeliveredEvent
    | DeliveryFailedEvent
    | FlushAlertsEvent
    | ReportSentEvent
    | HandoffEvent
    | LessonsEvent
)
