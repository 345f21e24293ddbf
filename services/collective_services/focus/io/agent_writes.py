"""Stores agents' notes and posts, whether they come through the API or from the Python client."""

import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeAlias

from pydantic import ValidationError

from collective_ai.runtime.times import iso
from collective_services.focus.actions.notes import NoteRequest, PostRequest
from collective_services.focus.core import Focus
from collective_services.focus.council.lounge import Post
from collective_services.focus.log import ActionEvent, PostsEvent
from collective_services.focus.views import NoteView, note_view

UNNAMED = "an agent"

#: Takes what is done, in which room, and the entry for the log.
Recorder: TypeAlias = Callable[[str, str, Mapping[str, Any]], Awaitable[None]]


async def add_note(
    core: Focus, record: Recorder, incident_id: str, request: NoteRequest
) -> NoteView:
    """Raises LookupError for an unknown incident, and ValueError if it takes no more notes."""
    event = ActionEvent(
        type="action",
        action_id=secrets.token_hex(6),
        action="note",
        time=time.time(),
        by=request.by or UNNAMED,
        comment=request.text,
        incident_id=incident_id,
    )
    await record("note", _room_of(core, incident_id), event)
    action = core.rules.actions[event["action_id"]]
    if action.refused:
        raise ValueError(action.refused)
    return note_view(action)


async def add_post(core: Focus, record: Recorder, request: PostRequest) -> Post:
    post: Post = {
        "time": iso(time.time()),
        "persona": request.by or UNNAMED,
        "text": request.text,
        "source": "agent",
        "incident_id": request.incident_id,
        "question": "",
        "round": 1,
    }
    room = "" if request.incident_id is None else _room_of(core, request.incident_id)
    await record("post", room, PostsEvent(type="posts", posts=[post]))
    return post


async def answer_client(core: Focus, record: Recorder, topic: str, given: Any) -> NoteView | Post:
    try:
        request = PostRequest.model_validate(given)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise ValueError("; ".join(faults)) from None
    if topic == "note":
        return await add_note(core, record, request.incident_id or "", request)
    return await add_post(core, record, request)


def _room_of(core: Focus, incident_id: str) -> str:
    if incident := core.store.get(incident_id):
        return incident.room
    raise LookupError(f"there is no incident {incident_id}, or it has been forgotten")
