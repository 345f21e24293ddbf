"""The rpc topics of a partition, a function each. Requests and replies are JSON.

A request about one series goes to every partition; those that lack it raise LookupError.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from collective_ai.runtime.forecasting.status import nature_name, shown_cadence
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.units import unit_text
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.learner import browse, charts
from collective_services.learner.core import Learner
from collective_services.learner.history.points import downsampled, in_time_order, joined
from collective_services.learner.jobs import Job, WorkDone
from collective_services.learner.natures import count_votes

Handler: TypeAlias = Callable[[Learner, Any], Job[Any]]

# Unless told otherwise, a chart shows a day, or so many readings if they take longer.
_CHART_READINGS = 500
_STATE_CHARS_MAX = 80  # so that a chart's states fit in one reply


def history(learner: Learner, request: dict[str, Any]) -> Job[dict[str, Any]]:
    row = learner.row_of(request["name"])
    facts, known = _series(learner, row), learner.stats[row]
    last_ts, cadence = float(known["last_ts"]), float(known["cadence"])
    state_ts: list[float] = []
    texts: list[str] = []
    if not facts["readings"]:
        state_ts, texts = yield from charts.state_changes(learner, request["name"])
        last_ts, facts["first_ts"] = max(state_ts, default=last_ts), min(state_ts, default=None)
    since, until = request.get("since"), request.get("until")
    end, until = np.inf if until is None else until, last_ts if until is None else until
    if since is None:
        since = until - (request.get("last_seconds") or max(DAY_SECONDS, _CHART_READINGS * cadence))
    facts["is_total"] = bool(request.get("totals")) and facts["is_rate"]
    facts["is_rate"] &= not facts["is_total"]
    points_of = charts.total_points if facts["is_total"] else charts.judged_points
    found = yield from points_of(learner, request["name"], since, until)
    if request.get("while_off") and not (facts["is_rate"] or facts["is_total"]):
        unjudged = yield from charts.unjudged_points(learner, request["name"], since, end)
        found = in_time_order(joined([found, unjudged]), since, end)
        until = float(found["ts"].max(initial=until))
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
    # With the state that held as the range began, and the change that ended the last one.
    stop = bisect_right(state_ts, until) + 1
    shown = slice(max(bisect_right(state_ts, since) - 1, stop - request["points"], 0), stop)
    states = {"ts": state_ts[shown], "text": [text[:_STATE_CHARS_MAX] for text in texts[shown]]}
    return facts | {"points_in_range": len(found), "until": until, "states": states} | lists


def readings(learner: Learner, request: dict[str, Any]) -> Job[list[dict[str, Any]]]:
    return charts.latest_readings(learner, **request)


def search(learner: Learner, request: dict[str, Any]) -> Job[dict[str, Any]]:
    yield WorkDone(0)
    rows, total = browse.search(learner.table.names, **request)
    return {"total": total, "series": [_series(learner, row) for row in rows.tolist()]}


def tree(learner: Learner, request: dict[str, Any]) -> Job[dict[str, Any]]:
    yield WorkDone(0)
    names, room = learner.table.names, request["room"]
    children, total = browse.children(names, room, request["limit"])
    counts = browse.child_sizes(names, room, request.get("chosen", []))
    return {"series_count": total, "children": children, "chosen_counts": counts}


def search_rooms(learner: Learner, request: dict[str, Any]) -> Job[list[str]]:
    yield WorkDone(0)
    return browse.search_rooms(learner.table.names, **request)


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


def nature_votes(learner: Learner, _: Any) -> Job[Any]:
    yield WorkDone(0)
    return count_votes(learner.table)


HANDLERS: dict[str, Handler] = {
    answer.__name__: answer
    for answer in (
        history,
        readings,
        search,
        search_rooms,
        tree,
        versions,
        sibling_shapes,
        nature_votes,
    )
}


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
