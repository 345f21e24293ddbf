"""FastAPI dependencies and parameter types that the routes share."""

import datetime as dt
import math
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from collective_ai.runtime.settings.matchers import parse_matchers
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.core import Focus
from collective_services.focus.io.worker import FocusWorker, active_worker

NO_ACTIVE_REPLICA = "no focus replica is active at the moment: try again in a few seconds"
ROUNDING_SECONDS = 1e-6  # of a published time


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


RuntimeDep = Annotated[Runtime, Depends(_runtime)]


def worker_of(request: Request) -> FocusWorker:
    if worker := active_worker(request.app.state.runtime):
        return worker
    raise HTTPException(503, NO_ACTIVE_REPLICA, {"Retry-After": "1"})


async def _worker(request: Request) -> FocusWorker:
    return worker_of(request)


WorkerDep = Annotated[FocusWorker, Depends(_worker)]


async def _core(worker: WorkerDep) -> Focus:
    return worker.core


CoreDep = Annotated[Focus, Depends(_core)]

Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=1_000_000)]


async def _match(
    match: Annotated[str | None, Query(max_length=2000, description="Label matchers.")] = None,
) -> str | None:
    try:
        parse_matchers(match or "")
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return match


Match = Annotated[str | None, Depends(_match)]


def epoch_of(moment: dt.datetime) -> float:
    """A time without an offset is UTC."""
    return moment.replace(tzinfo=moment.tzinfo or dt.UTC).timestamp()


def period_of(since: dt.datetime | None, until: dt.datetime | None) -> tuple[float, float]:
    """In epoch seconds, wide enough that a time which the API has shown selects its own item."""
    start = epoch_of(since) - ROUNDING_SECONDS if since else -math.inf
    return start, epoch_of(until) + ROUNDING_SECONDS if until else math.inf
