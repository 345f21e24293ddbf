"""Predictors' track records, and their consensus on an open question."""

import datetime as dt
import time
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from typing_extensions import TypedDict

from collective_services.focus.io.predictors import consensus
from collective_services.focus.predictors.consensus import Consensus
from collective_services.focus.predictors.records import PREDICTORS_MAX
from collective_services.focus.predictors.scores import FullRecord, Scores, full_record, ranking
from collective_services.focus.web.context import CoreDep, Offset, RuntimeDep, epoch_of
from collective_services.focus.web.rights import Caller, SeriesRoom, Subtree

router = APIRouter(tags=["predictors"])


class PredictorList(TypedDict):
    total: int
    predictors: list[Scores]


@router.get("/predictors")
async def predictors(
    core: CoreDep,
    room: Subtree,
    limit: Annotated[int, Query(ge=1, le=PREDICTORS_MAX)] = PREDICTORS_MAX,
    offset: Offset = 0,
) -> PredictorList:
    """Each predictor's track record in a subtree, the most trusted first."""
    found = ranking(core.track_records, room, time.time())
    return {"total": len(found), "predictors": found[offset : offset + limit]}


@router.get("/predictors/{predictor:path}")
async def track_record(core: CoreDep, predictor: str, room: Subtree) -> FullRecord:
    """One predictor's record, with its calibration, its subtrees and its worst gaps."""
    if record := full_record(core.track_records, predictor, room, time.time()):
        return record
    raise HTTPException(404, f"{predictor} has no track record in {room or 'any room'}")


@router.get("/consensus")
async def open_question(
    runtime: RuntimeDep,
    core: CoreDep,
    caller: Caller,
    room: SeriesRoom,
    event_type: str,
    due: dt.datetime | None = None,
) -> Consensus:
    """A series' open predictions for one time, weighted by trust.

    Without `due`, they are those that have none, or else those due soonest.
    """
    seconds = epoch_of(due) if due else None
    records, subtree = core.track_records, caller.user.room
    if found := await consensus(runtime, records, room, event_type, seconds, subtree):
        return found
    raise HTTPException(404, "the series has no open prediction for that time")
