"""Coalitions and incidents as groups of series, now and at any earlier time."""

import datetime as dt
from collections.abc import AsyncIterator, Iterable
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.times import iso
from collective_services.focus.history.groups import Groups, Membership
from collective_services.focus.history.io.archive import Archive
from collective_services.focus.history.queries import HistoryCorrupt, HistoryExpired, HistoryReader
from collective_services.focus.history.records import Kind, Series
from collective_services.focus.history.verifier import Verification
from collective_services.focus.web.context import (
    Limit,
    Offset,
    RuntimeDep,
    WorkerDep,
    epoch_of,
)
from collective_services.focus.web.rights import Caller, SeriesRoom, Subtree

router = APIRouter(prefix="/history", tags=["history"])

GROUP_MEMBERS_MAX = 100
# Times are shown to the microsecond, and a membership must hold at the `since` that it shows.
ROUNDING_SECONDS = 1e-6


async def _archive(runtime: RuntimeDep, worker: WorkerDep) -> AsyncIterator[Archive]:
    if not worker.is_caught_up:
        raise HTTPException(503, "focus is catching up with its log", {"Retry-After": "1"})
    try:
        yield Archive(runtime.bus, worker.core.ledger, worker.publishing)
    except HistoryExpired as error:
        raise HTTPException(410, str(error)) from None
    except HistoryCorrupt as error:
        raise HTTPException(409, str(error)) from None


ArchiveDep = Annotated[Archive, Depends(_archive, scope="function")]
Moment = Annotated[dt.datetime | None, Query(description="In the readings' time; else now.")]


class MembershipView(TypedDict):
    kind: Kind
    group_id: str
    room: str
    event_type: str
    since: str
    cause: str


class MembershipSpanView(MembershipView):
    until: str | None
    end_cause: str | None


class GroupView(TypedDict):
    kind: Kind
    group_id: str
    member_count: int
    members: list[MembershipView]


class GroupList(TypedDict):
    total: int
    groups: list[GroupView]


class MembershipSpanList(TypedDict):
    memberships: list[MembershipSpanView]


class Difference(TypedDict):
    since: str
    until: str | None
    joined_total: int
    left_total: int
    joined: list[MembershipView]
    left: list[MembershipView]


@router.get("/groups")
async def groups(
    archive: ArchiveDep,
    caller: Caller,
    at: Moment = None,
    room: Subtree = "",
    kind: Kind | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> GroupList:
    """What was grouped with what, and why: groups with a member in `room`, largest first."""
    reader = await archive.reader()
    found = [
        members
        for members in (await _groups_at(reader, at)).members.values()
        if kind in (None, next(iter(members.values())).kind)
        and (not room or any(in_subtree(each, room) for each, _ in members))
    ]
    if root := caller.user.room:
        found = [{k: v for k, v in each.items() if in_subtree(v.room, root)} for each in found]
    page = sorted(found, key=len, reverse=True)[offset : offset + limit]
    return {"total": len(found), "groups": [_group_view(members) for members in page]}


@router.get("/series")
async def series(
    archive: ArchiveDep, room: SeriesRoom, event_type: str, limit: Limit = 50
) -> MembershipSpanList:
    """A series' present memberships, then those that ended last."""
    spans = await (await archive.reader()).spans_of((room, event_type), limit)
    return {
        "memberships": [
            {**_view(each), "until": None if until is None else iso(until), "end_cause": why}
            for each, until, why in spans
        ]
    }


@router.get("/difference")
async def difference(
    archive: ArchiveDep,
    since: dt.datetime,
    until: Moment = None,
    room: Subtree = "",
    kind: Kind | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> Difference:
    """The memberships that began and that ended between two times, given in either order."""
    if until and epoch_of(until) < epoch_of(since):
        since, until = until, since
    reader = await archive.reader()
    before, after = await _groups_at(reader, since), await _groups_at(reader, until)
    joined = _matching(after.without(before), room, kind)
    left = _matching(before.without(after), room, kind)
    return {
        "since": iso(epoch_of(since)),
        "until": iso(epoch_of(until)) if until else None,
        "joined_total": len(joined),
        "left_total": len(left),
        "joined": [_view(each) for each in joined[offset : offset + limit]],
        "left": [_view(each) for each in left[offset : offset + limit]],
    }


@router.get("/verify")
async def verify(archive: ArchiveDep) -> Verification:
    """Check every stored record, and that replaying them gives the live groups."""
    return await archive.verify()


async def _groups_at(reader: HistoryReader, moment: dt.datetime | None) -> Groups:
    return await reader.at(epoch_of(moment) + ROUNDING_SECONDS) if moment else reader.live


def _matching(among: Iterable[Membership], room: str, kind: Kind | None) -> list[Membership]:
    return [each for each in among if kind in (None, each.kind) and in_subtree(each.room, room)]


def _group_view(members: dict[Series, Membership]) -> GroupView:
    shown = [_view(each) for each in islice(members.values(), GROUP_MEMBERS_MAX)]
    return {
        "kind": shown[0]["kind"],
        "group_id": shown[0]["group_id"],
        "member_count": len(members),
        "members": shown,
    }


def _view(membership: Membership) -> MembershipView:
    return {
        "kind": membership.kind,
        "group_id": membership.group_id,
        "room": membership.room,
        "event_type": membership.event_type,
        "since": iso(membership.since),
        "cause": membership.cause,
    }
