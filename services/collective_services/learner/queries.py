"""The rpc topics of a partition, a function each. Requests and replies are JSON.

A request about one series goes to every partition; those that lack it raise LookupError.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.forecasting.status import nature_name, shown_cadence
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.units import unit_text
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.learner import browse
from collective_services.learner.core import Learner
from collective_services.learner.history.points import downsampled, in_time_order, joined
from collective_services.learner.history.published import TWIN, unjudged_numbers
from collective_services.learner.jobs import Job, WorkDone

Handler: TypeAlias = Callable[[Learner, Any], Job[Any]]

# Unless told otherwise, a chart shows a day, or so many readings if they take longer.
_CHART_READINGS = 500


def history(learner: Learner, request: dict[str, Any]) -> Job[dict[str, Any]]:
    row = learner.row_of(request["name"])
    facts, known = _series(learner, row), learner.stats[row]
    since, until = request.get("since"), request.get("until")
    last_ts = float(known["last_ts"]) if until is None else until
    if since is None:
        seconds = max(DAY_SECONDS, _CHART_READINGS * float(known["cadence"]))
        since = last_ts - (request.get("last_seconds") or seconds)
    is_rate = known["is_rate"]
    if is_rate and not known["has_modes"]:  # Before that are totals, which dwarf the rates.
        since = max(since, float(known["comparable_ts"]))
    found = yield from learner.history_of(request["name"], since, last_ts)
    if request.get("while_off") and not is_rate:
        end = np.inf if until is None else until
        unjudged = yield from _unjudged(learner, request["name"], since, end)
        found = in_time_order(joined([found, unjudged]), since, end)
    points = downsampled(found, request["points"])
    predicted = points["value"] + points["error"]
    columns = {
        "ts": points["ts"],
        "actual": points["value"],
        "predicted": predicted,
        "lower": predicted - points["below"],
        "upper": predicted + points["above"],
    }
    lists = {name: column.tolist() for name, column in columns.items()}  # NaN is sent as null
    return facts | {"points_in_range": len(found)} | lists


def search(learner: Learner, request: dict[str, Any]) -> Job[dict[str, Any]]:
    yield WorkDone(0)
    rows, total = browse.search(learner.table.names, **request)
    return {"total": total, "series": [_series(learner, row) for row in rows.tolist()]}


def tree(learner: Learner, request: dict[str, Any]) -> Job[dict[str, Any]]:
    yield WorkDone(0)
    children, total = browse.children(learner.table.names, **request)
    return {"series_count": total, "children": children}


def versions(learner: Learner, name: str) -> Job[dict[str, Any]]:
    yield WorkDone(0)
    learner.row_of(name)
    active = learner.versions.active(name)
    room, event_type = split_name(name)
    return {
        "room": room,
        "event_type": event_type,
        "active_version": active["version"] if active else 0,
        "versions": learner.versions.of(name),
    }


def sibling_shapes(learner: Learner, request: dict[str, Any]) -> Job[Any]:
    return learner.warm_start.sibling_shapes(**request)


HANDLERS: dict[str, Handler] = {
    answer.__name__: answer for answer in (history, search, tree, versions, sibling_shapes)
}


def _unjudged(learner: Learner, name: str, since: float, until: float) -> Job[Records]:
    row, names = learner.row_of(name), learner.table.names
    twin = names.keys[row : row + 1] ^ TWIN
    (twins,) = yield from learner.history.read(names.room_keys[row], twin, since, until)
    return unjudged_numbers(twins)


def _series(learner: Learner, row: int) -> dict[str, Any]:
    """Readings are those in history, so a series of states has none."""
    known, (room, event_type) = learner.stats[row], split_name(learner.table.names[row])
    readings = int(known["readings"])
    return {
        "room": room,
        "event_type": event_type,
        "unit": unit_text(known["unit"]),
        "is_rate": bool(known["is_rate"]),
        "nature": nature_name(known["nature"]),
        "cadence_seconds": shown_cadence(known["cadence"]),
        "readings": readings,
        "first_ts": float(known["first_ts"]) if readings else None,
        "last_ts": float(known["last_ts"]) if readings else None,
    }
