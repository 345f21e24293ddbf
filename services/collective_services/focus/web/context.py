"""What a route can ask for, by annotating a parameter with one of these types."""

import datetime as dt
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request
from pydantic import AfterValidator

from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.core import Focus
from collective_services.focus.io.worker import FocusWorker, active_worker

NOBODY_ACTIVE = "no focus replica is active at the moment: try again in a few seconds"


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


TheRuntime = Annotated[Runtime, Depends(_runtime)]


async def _worker(runtime: TheRuntime) -> FocusWorker:
    if worker := active_worker(runtime):
        return worker
    raise HTTPException(503, NOBODY_ACTIVE, {"Retry-After": "1"})


TheWorker = Annotated[FocusWorker, Depends(_worker)]


async def _core(worker: TheWorker) -> Focus:
    return worker.core


TheCore = Annotated[Focus, Depends(_core)]

Subtree = Annotated[
    str,
    Query(description="A room and everything below it; empty for all."),
    AfterValidator(lambda room: room.strip("/")),
]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=1_000_000)]


def epoch_of(moment: dt.datetime) -> float:
    """A time without an offset is UTC."""
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()
