"""Which room rules hold for a series, and which would match none."""

import time
from typing import Annotated, Any

from fastapi import APIRouter, Body, Query
from typing_extensions import TypedDict

from collective_ai.runtime.labels import labels_of
from collective_ai.runtime.settings.rooms import RuleKey, matching_rules
from collective_ai.runtime.settings.users import User
from collective_services.focus.core import Focus
from collective_services.focus.notify.routing import receivers_of
from collective_services.focus.rooms import lineage
from collective_services.focus.views import ActionView, action_view
from collective_services.focus.web.context import CoreDep, Match, RuntimeDep
from collective_services.focus.web.rights import Caller, Subtree
from collective_services.focus.web.views import ActionRow, action_row

router = APIRouter(tags=["rules"])


class SettingView(TypedDict):
    value: Any
    rule: str | None  # None if the series has it by its name


class SeriesRulesView(TypedDict):
    room: str
    event_type: str
    labels: dict[str, str]  # its own
    rules: list[str]  # the weakest first
    settings: dict[str, SettingView]  # all that are not left at their defaults
    receivers: list[str]
    muted_by: ActionRow | None
    tuned_by: list[ActionView]


@router.get("/rules")
async def rules(
    runtime: RuntimeDep,
    core: CoreDep,
    match: Match,
    caller: Caller,
    room: Subtree = "",
    event_type: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
) -> dict[str, list[SeriesRulesView]]:
    """The rules in force for some series: for one, those of a subtree, or those that match."""
    scope = {"room": room, "event_type": event_type, "match": match, "limit": limit}
    replies = await runtime.call_all("comparator", "find_series", scope)
    found = sorted((e["room"], e["event_type"], e["label_text"]) for each in replies for e in each)
    return {"series": [_view(core, caller.user, *series) for series in found[:limit]]}


@router.post("/rules/unmatched")
async def unmatched(
    runtime: RuntimeDep, keys: Annotated[list[RuleKey], Body(embed=True, max_length=10_000)]
) -> dict[str, list[str]]:
    """Of these patterns and selectors, those that no series matches. It changes nothing."""
    replies = map(set, await runtime.call_all("comparator", "unmatched_rules", keys))
    nowhere = set(keys).intersection(*replies)
    return {"keys": [key for key in keys if key in nowhere]}


def _view(core: Focus, user: User, room: str, event_type: str, label_text: str) -> SeriesRulesView:
    settings, series = core.settings, (room, event_type, label_text)
    keys, merged = matching_rules(settings.rooms, *series), settings.rooms_for(*series)
    setters = {name: key for key in keys for name in settings.rooms[key].model_fields_set}
    values = merged.model_dump(mode="json")
    muting = core.rules.muting(room, event_type, time.time(), label_text)
    tuned = [each for each in lineage(room) if user.sees(each)]
    return {
        "room": room,
        "event_type": event_type,
        "labels": labels_of(room, label_text),
        "rules": keys,
        "settings": {n: {"value": value, "rule": setters.get(n)} for n, value in values.items()},
        "receivers": receivers_of(settings, *series),
        "muted_by": action_row(core, muting, user.room) if muting else None,
        "tuned_by": [
            action_view(action) for each in tuned for action in core.rules.tunings_of(each)
        ],
    }
