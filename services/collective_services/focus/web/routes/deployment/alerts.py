"""Trying the receivers of alerts."""

from typing import Annotated

from fastapi import APIRouter, Body

from collective_services.focus.notify.io.senders import TrialResult, try_receivers
from collective_services.focus.web.context import RuntimeDep
from collective_services.focus.web.rights import AdminCaller

router = APIRouter(tags=["alerts"])


@router.post("/alerts/test")
async def send_test(
    runtime: RuntimeDep,
    caller: AdminCaller,
    receiver: Annotated[str | None, Body(embed=True)] = None,
) -> dict[str, list[TrialResult]]:
    """Send a test alert to every receiver, or to the one named, and say how each answered."""
    await caller.record("test alerts", "")
    return {"receivers": await try_receivers(runtime.settings, receiver)}
