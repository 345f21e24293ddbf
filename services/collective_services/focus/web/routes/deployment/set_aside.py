"""Messages on which a service's step failed."""

from typing import Any

from fastapi import APIRouter, HTTPException, Response

from collective_ai.runtime.shards.blocks import DamagedBlock
from collective_ai.runtime.shards.set_aside import SetAsideMessage, messages_set_aside, payload_of
from collective_ai.runtime.times import iso
from collective_services.focus.web.context import RuntimeDep

router = APIRouter(tags=["status"])


@router.get("/set-aside")
async def list_set_aside(runtime: RuntimeDep) -> dict[str, Any]:
    """The messages that were set aside, newest first, with what was left out of each and why."""
    return {"messages": [_view(each) for each in await messages_set_aside(runtime.bus)]}


@router.get("/set-aside/{message_id}", response_class=Response)
async def get_set_aside(runtime: RuntimeDep, message_id: str) -> Response:
    """The whole payload of one."""
    for each in await messages_set_aside(runtime.bus):
        if each["id"] == message_id:
            try:
                payload = await payload_of(runtime.bus, each)
            except DamagedBlock as error:
                raise HTTPException(410, f"the payload is gone: {error}") from None
            return Response(payload, media_type="application/octet-stream")
    raise HTTPException(404, f"no message {message_id} is set aside")


def _view(message: SetAsideMessage) -> dict[str, Any]:
    until = message["quarantined_until"]
    return {
        "id": message["id"],
        "time": iso(message["time"]),
        "stream": message["stream"],
        "sequence": message["sequence"],
        "subject": message["subject"],
        "bytes": message["bytes"],
        "left_out": message["part"][1] if message["part"] else "the whole message",
        "series_left_out_until": iso(until) if until else None,
        "error": message["error"],
    }
