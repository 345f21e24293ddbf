"""Who is calling, and who has changed what."""

from fastapi import APIRouter
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.users import Role
from collective_ai.runtime.times import iso
from collective_services.focus.actions.audit import AuditEvent
from collective_services.focus.core import Focus
from collective_services.focus.web.context import CoreDep, Limit, Offset
from collective_services.focus.web.forwarding import API
from collective_services.focus.web.rights import Caller, Subtree
from collective_services.focus.web.views import ActionRow, action_row

router = APIRouter(tags=["users"])
site = APIRouter(prefix=API, tags=["users"])  # Needs no role, so that any user can ask.


class UserView(TypedDict):
    name: str
    role: Role
    room: str


class AuditView(TypedDict):
    ts: str
    user: str
    by: str | None  # the same, unless the holder of the single token gave a name
    what: str
    room: str
    action_id: str | None
    incident_id: str | None
    refused: str | None
    action: ActionRow | None  # the one that was taken or undone, while it is remembered


class AuditPage(TypedDict):
    total: int
    entries: list[AuditView]


@site.get("/me")
async def me(caller: Caller) -> UserView:
    """The caller's name, role and subtree."""
    return {"name": caller.user.name, "role": caller.user.role, "room": caller.user.room}


@router.get("/audit")
async def audit(
    core: CoreDep,
    caller: Caller,
    room: Subtree,
    user: str | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> AuditPage:
    """Every change made through the API, the newest first, with who made it."""
    found = [
        each
        for each in reversed(core.audit.events.values())
        if in_subtree(each["room"], room) and user in (None, each["user"])
    ]
    page = found[offset : offset + limit]
    return {"total": len(found), "entries": [_view(core, each, caller.user.room) for each in page]}


def _view(core: Focus, event: AuditEvent, subtree: str) -> AuditView:
    action = core.rules.actions.get(event["action_id"] or "")
    is_taken = action is not None and action.action == event["what"]
    return {
        "ts": iso(event["time"]),
        "user": event["user"],
        "by": (action.by if is_taken else action.undone_by) if action else None,
        "what": event["what"],
        "room": event["room"],
        "action_id": event["action_id"],
        "incident_id": action.incident_id if action else None,
        "refused": action.refused if action else None,
        "action": action_row(core, action, subtree) if action else None,
    }
