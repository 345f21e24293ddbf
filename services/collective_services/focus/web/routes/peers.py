"""Peers: trust, offers and their admission, and handoffs. The learner's peer agent answers."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from collective_ai.runtime.names import series_name
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.web.asking import ask_about_series
from collective_services.focus.web.context import Limit, Offset, TheRuntime

router = APIRouter(prefix="/peers", tags=["peers"])

Json = dict[str, Any]
Text = Annotated[str, Field(max_length=2000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Context(Body):
    """What the other peer's operators get to read."""

    story: Text | None = None
    lesson: Text | None = None
    priority: Literal["low", "normal", "high"] = "normal"
    expires: float | None = Field(None, description="In epoch seconds.")


class Offering(Body):
    room: str = Field(max_length=1024)
    event_type: str = Field(max_length=1024)


class Withdrawing(Body):
    reason: Text = ""


class Vouching(Body):
    held_up: bool = True
    context: Literal["offers", "evidence", "votes", "handoffs"] = "handoffs"
    reason: Text = "no reason given"


class HandingOff(Body):
    room: str = Field(max_length=1024)
    peer: str
    reason: Literal["continuation", "escalation", "pause", "completion", "load_balance"]
    context: Context = Context()


async def ask_agent(runtime: Runtime, topic: str, **question: Any) -> Json:
    if not runtime.settings.peers.enabled:
        raise HTTPException(404, "no peers are configured: see `collective peers init`")
    try:
        answer: Json = await runtime.call("learner", "peers", topic, question)
    except LookupError as error:
        raise HTTPException(404, str(error)) from None
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return answer


@router.get("")
async def overview(runtime: TheRuntime) -> Json:
    """Each peer with its trust and why that moved; handoffs; recent votes; what was refused."""
    if not runtime.settings.peers.enabled:
        nothing: Json = {name: [] for name in ("peers", "handoffs", "polls", "questions")}
        return nothing | {"name": runtime.settings.peers.name, "refused": {}}
    return await ask_agent(runtime, "overview")


@router.get("/offers")
async def offers(runtime: TheRuntime, limit: Limit = 100, offset: Offset = 0) -> Json:
    """Offers, newest first, each with its evidence, its decisions and the series that use it."""
    return await ask_agent(runtime, "offers", limit=limit, offset=offset)


@router.post("/offers", status_code=202)
async def offer(runtime: TheRuntime, body: Offering) -> Json:
    """Offer one series' cycle, once it has one. If it is borrowed, it depends on its source."""
    await ask_about_series(runtime, "learner", "versions", series_name(body.room, body.event_type))
    return await ask_agent(runtime, "offer", **body.model_dump())


@router.post("/records/{digest}/withdraw")
async def withdraw(runtime: TheRuntime, digest: str, body: Withdrawing) -> Json:
    """Take back this peer's own offer, with its earlier versions, or evidence. It is permanent."""
    return await ask_agent(runtime, "withdraw", digest=digest, reason=body.reason)


@router.put("/offers/{digest}/context")
async def annotate(runtime: TheRuntime, digest: str, body: Context) -> Json:
    """Attach context to this peer's own offer."""
    return await ask_agent(runtime, "annotate", digest=digest, context=body.model_dump())


@router.post("/{peer}/vouch")
async def vouch(runtime: TheRuntime, peer: str, body: Vouching) -> Json:
    """Count an operator's word as one claim of the peer that held up, or did not."""
    return await ask_agent(runtime, "vouch", peer=peer, **body.model_dump())


@router.post("/handoffs", status_code=202)
async def hand_off(runtime: TheRuntime, body: HandingOff) -> Json:
    """Begin to move a room's subtree to a peer."""
    return await ask_agent(runtime, "hand_off", **body.model_dump())


@router.delete("/handoffs/{handoff_id}")
async def roll_back(runtime: TheRuntime, handoff_id: str) -> Json:
    """Roll back a handoff that the other peer has not yet received."""
    return await ask_agent(runtime, "roll_back", handoff_id=handoff_id)
