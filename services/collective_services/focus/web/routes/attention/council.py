"""Asking the council, and its lounge."""

import asyncio
import time

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict, Field
from typing_extensions import TypedDict

from collective_ai.runtime.times import iso
from collective_services.focus.actions.notes import PostRequest
from collective_services.focus.core import Focus
from collective_services.focus.council.diagnosis import diagnose
from collective_services.focus.council.io.deliberation import QUESTION, Deliberation, deliberate
from collective_services.focus.council.lounge import POSTS_MAX, Post
from collective_services.focus.incidents.incident import Incident, Verdict
from collective_services.focus.incidents.story import headline_of
from collective_services.focus.io.agent_writes import add_post
from collective_services.focus.log import PostsEvent
from collective_services.focus.web.context import CoreDep, Limit, WorkerDep
from collective_services.focus.web.rights import Caller

router = APIRouter(tags=["council"])

SESSIONS_MAX = 4
_sessions = asyncio.Semaphore(SESSIONS_MAX)


class CouncilRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    incident_id: str | None = Field(None, description="The top of the queue, if not given.")
    question: str | None = Field(None, max_length=1000)
    debate: bool = False
    publish: bool = Field(False, description="Post the answers in the lounge.")


class DiscussedIncident(TypedDict):
    room: str
    headline: str
    diagnosis: str  # as it is now
    verdict: Verdict | None


class PostList(TypedDict):
    total: int
    posts: list[Post]
    incidents: dict[str, DiscussedIncident]  # by id, but for those that are forgotten


@router.post("/council")
async def council(worker: WorkerDep, caller: Caller, request: CouncilRequest) -> Deliberation:
    """The diagnosis of an incident, with each persona's answer."""
    store, wanted = worker.core.store, request.incident_id
    own = [each for each in store.open.values() if caller.user.sees(each.room)]
    wanted = wanted or next((each.incident_id for each in store.queue(1, own)), None)
    incident = caller.incident(wanted) if wanted else None
    if _sessions.locked():
        raise HTTPException(429, f"the council is in {SESSIONS_MAX} sessions already")
    async with _sessions:
        question = request.question or QUESTION
        deliberation = await deliberate(
            worker.settings.council, incident, question, debate=request.debate
        )
    if request.publish:
        posts = PostsEvent(type="posts", posts=_posts(deliberation, iso(time.time())))
        await caller.record("post", incident.room if incident else "", posts)
    return deliberation


@router.get("/lounge")
async def lounge(core: CoreDep, caller: Caller, limit: Limit = POSTS_MAX) -> PostList:
    """The newest posts, in the order in which they were made."""
    posts = [each for each in core.lounge.posts if caller.user.sees(_room_of(core, each))]
    discussed = map(core.store.get, {each["incident_id"] or "" for each in posts[-limit:]})
    incidents = {each.incident_id: _discussed(each) for each in discussed if each}
    return {"total": len(posts), "posts": posts[-limit:], "incidents": incidents}


@router.post("/lounge")
async def post(core: CoreDep, caller: Caller, request: PostRequest) -> Post:
    """Post in the lounge, as an agent. A user of one subtree must name one of its incidents."""
    if request.incident_id is not None:
        caller.whole_incident(request.incident_id)
    elif caller.user.room:
        raise HTTPException(403, f"a post needs the incident_id of one in {caller.user.room}")
    request.by = caller.name(request.by)
    return await add_post(core, caller.record, request)


def _discussed(incident: Incident) -> DiscussedIncident:
    return {
        "room": incident.room,
        "headline": headline_of(incident),
        "diagnosis": diagnose(incident)["summary"],
        "verdict": incident.verdict,
    }


def _room_of(core: Focus, post: Post) -> str:
    """A post about no known incident may be about any room."""
    incident = core.store.get(post["incident_id"] or "")
    return incident.room if incident else ""


def _posts(deliberation: Deliberation, now: str) -> list[Post]:
    return [
        {
            "time": now,
            "persona": answer["persona"],
            "text": answer["text"],
            "source": answer["source"],
            "incident_id": deliberation["incident_id"],
            "question": deliberation["question"],
            "round": number,
        }
        for number, answers in enumerate(deliberation["rounds"], 1)
        for answer in answers
    ]
