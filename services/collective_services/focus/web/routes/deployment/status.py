"""The health of the deployment, and a way to wait for news."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Query

from collective_ai.runtime.names import subject_of
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.telemetry.refusals import RefusedSubject
from collective_ai.runtime.times import iso
from collective_services.focus.io.monitoring import limits_of, missed_pages
from collective_services.focus.io.worker import active_worker
from collective_services.focus.web.context import RuntimeDep, WorkerDep
from collective_services.focus.web.rights import Caller

router = APIRouter(tags=["status"])


@router.get("/status")
async def status(runtime: RuntimeDep, caller: Caller) -> dict[str, Any]:
    """Whether all five services are ready, what they have judged, and what needs attention."""
    found = _status(runtime)
    if not caller.user.room:
        return found
    # Counts and warnings tell of other rooms.
    warnings = ["the system needs attention: ask an admin"] if found["warnings"] else []
    return {key: found[key] for key in ("ready", "storing")} | {
        "services": [],
        "warnings": warnings,
        "refusals": _refusals_in(runtime, caller.user.room, found["refusals"]),
    }


def _refusals_in(runtime: Runtime, room: str, among: list[RefusedSubject]) -> list[RefusedSubject]:
    roots = runtime.subjects.readings, runtime.subjects.predictions, runtime.subjects.events
    starts = tuple(f"{root}.{subject_of(room)}." for root in roots)
    return [each for each in among if f"{each['subject']}.".startswith(starts)]


def _status(runtime: Runtime) -> dict[str, Any]:
    worker = active_worker(runtime)
    found = runtime.status(worker.backlogs.by_shard() if worker else None)
    if not worker:
        return found | {"ready": False, "readings": 0, "judged": 0}
    core, progress = worker.core, worker.core.progress
    limits = limits_of(runtime.settings, core)
    return found | {
        "ready": found["ready"] and worker.is_caught_up,
        "readings": worker.readings,
        "judged": max(worker.readings - progress.unjudged, 0),
        "series": progress.series,
        "judged_until": iso(progress.judged_until) if progress.judged_until else None,
        "totals": progress.totals,
        "unmatched_rules": progress.unmatched_rules(core.settings.rooms),
        "open_incidents": len(core.store.open),
        "undelivered": core.outbox.sizes(),
        "missed_pages": missed_pages(core),
        "limits": {name: {"used": used, "max": most} for name, (used, most) in limits.items()},
    }


@router.get("/changes")
async def changes(
    worker: WorkerDep,
    _: Caller,  # The version says only that something changed, so any reader may ask.
    after: Annotated[int | None, Query(description="The `version` last seen.")] = None,
    wait_seconds: Annotated[float, Query(ge=0, le=60)] = 25,
) -> dict[str, int]:
    """A number that changes with every new gap, incident change or model.

    While it equals `after`, the answer waits. A page asks again, and reloads when it differs.
    """
    with suppress(TimeoutError):
        async with asyncio.timeout(wait_seconds), worker.stepped:
            await worker.stepped.wait_for(lambda: worker.version != after)
    return {"version": worker.version}
