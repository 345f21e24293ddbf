"""Peers: trust, offers and their admission, and handoffs. The learner's peer agent answers."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict, Field

from collective_ai.runtime.names import series_name
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.web.context import Limit, Offset, RuntimeDep
from collective_services.focus.web.rights import AdminCaller, ApiCaller
from collective_services.focus.web.series_rpc import call_series_owner

router = APIRouter(prefix="/peers", tags=["peers"])

Json = dict[str, Any]
Text = Annotated[str, Field(max_length=2000)]
_AUDITED = ("peer", "event_type", "digest", "handoff_id")  # what a change is about


class StrictBody(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class PeerContextRequest(StrictBody):
    """What the other peer's operators get to read."""

    story: Text | None = None
    lesson: Text | None = None
    priority: Literal["low", "normal", "high"] = "normal"
    expires: float | None = Field(None, description="In epoch seconds.")


class OfferRequest(StrictBody):
    room: str = Field(max_length=1024)
    event_type: str = Field(max_length=1024)


class WithdrawRequest(StrictBody):
    reason: Text = ""


class VouchRequest(StrictBody):
    held_up: bool = True
    context: Literal["offers", "evidence", "votes", "handoffs"] = "handoffs"
    reason: Text = "no reason given"


class HandoffRequest(StrictBody):
    room: str = Field(max_length=1024)
    peer: str
    reason: Literal["continuation", "escalation", "pause", "completion", "load_balance"]
    context: PeerContextRequest = PeerContextRequest()


async def call_peer_agent(runtime: Runtime, topic: str, **request: Any) -> Json:
    if not runtime.settings.peers.enabled:
        raise HTTPException(404, "no peers are configured: see `collective peers init`")
    try:
        reply: Json = await runtime.call("learner", "peers", topic, request)
    except LookupError as error:
        raise HTTPException(404, str(error)) from None
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return reply


async def _change(runtime: Runtime, caller: ApiCaller, topic: str, **request: Any) -> Json:
    reply = await call_peer_agent(runtime, topic, **request)
    named = (request[key] for key in _AUDITED if key in request)
    what = " ".join(("peers", topic.replace("_", " "), *named))
    await caller.record(what, request.get("room", ""))
    return reply


@router.get("")
async def overview(runtime: RuntimeDep) -> Json:
    """Each peer with its trust and why that moved; handoffs; recent votes; what was refused."""
    if not runtime.settings.peers.enabled:
        nothing: Json = {name: [] for name in ("peers", "handoffs", "polls", "questions")}
        return nothing | {"name": runtime.settings.peers.name, "refused": {}}
    return await call_peer_agent(runtime, "overview")


@router.get("/offers")
async def offers(runtime: RuntimeDep, limit: Limit = 100, offset: Offset = 0) -> Json:
    """Offers, newest first, each with its evidence, its decisions and the series that use it."""
    return await call_peer_agent(runtime, "offers", limit=limit, offset=offset)


@router.post("/offers", status_code=202)
async def offer(runtime: RuntimeDep, caller: AdminCaller, body: OfferRequest) -> Json:
    """Offer one series' cycle, once it has one. If it is borrowed, it depends on its source."""
    await call_series_owner(runtime, "learner", "versions", series_name(body.room, body.event_type))
    return await _change(runtime, caller, "offer", **body.model_dump())


@router.post("/records/{digest}/withdraw")
async def withdraw(
    runtime: RuntimeDep, caller: AdminCaller, digest: str, body: WithdrawRequest
) -> Json:
    """Take back this peer's own offer, with its earlier versions, or evidence. It is permanent."""
    return await _change(runtime, caller, "withdraw", digest=digest, reason=body.reason)


@router.put("/offers/{digest}/context")
async def annotate(
    runtime: RuntimeDep, caller: AdminCaller, digest: str, body: PeerContextRequest
) -> Json:
    """Attach context to this peer's own offer."""
    return await _change(runtime, caller, "annotate", digest=digest, context=body.model_dump())


@router.post("/{peer}/vouch")
async def vouch(runtime: RuntimeDep, caller: AdminCaller, peer: str, body: VouchRequest) -> Json:
    """Count an operator's word as one claim of the peer that held up, or did not."""
    return await _change(runtime, caller, "vouch", peer=peer, **body.model_dump())


@router.post("/handoffs", status_code=202)
async def hand_off(runtime: RuntimeDep, caller: AdminCaller, body: HandoffRequest) -> Json:
    """Begin to move a room's subtree to a peer."""
    return await _change(runtime, caller, "hand_off", **body.model_dump())


@router.delete("/handoffs/{handoff_id}")
async def roll_back(runtime: RuntimeDep, caller: AdminCaller, handoff_id: str) -> Json:
    """Roll back a handoff that the other peer has not yet received."""
    return await _change(runtime, caller, "roll_back", handoff_id=handoff_id)
