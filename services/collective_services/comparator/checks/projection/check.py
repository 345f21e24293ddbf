"""Which series are projected, towards what limit, and the reports on them."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Mask, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import DECLARED, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.baselines import give_records
from collective_ai.runtime.state.name_hints import NameHints, words_of
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.projection import time_left
from collective_services.comparator.checks.projection.rush import follow_rush
from collective_services.comparator.checks.projection.time_left import (
    HORIZON_SECONDS_MAX,
    LOWER,
    UPPER,
    Change,
)
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport

#: What a series' name says of its limit.
NO_LIMIT, EMPTY_AT_ZERO, FULL_AT_100 = range(3)
_FREE = {"free", "avail", "available", "remaining", "left"}
_USED = {"used", "usage", "use", "full"}
_PERCENT = {"percent", "percentage", "pct", "%"}
_STORAGE = {
    "disk",
    "drive",
    "filesystem",
    "fs",
    "inodes",
    "quota",
    "space",
    "storage",
    "tablespace",
    "volume",
}
_SIZES = {"bytes", "kb", "mb", "gb", "tb", "kib", "mib", "gib", "tib"}
#: Systems fill free memory with caches on purpose. What is *available* is a real reserve.
_MEMORY = {"mem", "memory", "ram", "swap", "heap"}

_FOUND = np.dtype(
    [
        ("index", "i8"),
        ("change", "i8"),
        ("side", "i8"),
        ("limit", "f8"),
        ("value", "f8"),
        ("seconds_left", "f8"),
    ]
)


def implied_limit(name: str) -> int:
    room, event_type = split_name(name)
    own = words_of(event_type)
    if own.isdisjoint(_FREE) and own.isdisjoint(_USED):
        return NO_LIMIT
    words = own | words_of(room)
    if own & _FREE and not ("free" in own and words & _MEMORY):
        return EMPTY_AT_ZERO if words & _STORAGE or own & _SIZES or own == {"free"} else NO_LIMIT
    return FULL_AT_100 if own & _USED and own & _PERCENT and words & _STORAGE else NO_LIMIT


class ProjectionCheck:
    """The `projection` and `name_hint` columns of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self._hints = NameHints(table, implied_limit)

    def check(self, run: Run) -> Iterator[Update]:
        limits = self._rules.records, self._rules.links, self._hints.refreshed()
        has_limit = np.empty(len(run.rows), np.bool_)
        if not _mark_limited(limits, run.rows, run.forecasts, has_limit):
            return
        column, indexes = self._table.sparse["projection"], has_limit.nonzero()[0]
        give_records(column, run.rows[indexes])
        found = np.empty(2 * len(indexes), _FOUND)
        readings = run.rows, run.frame.ts, run.frame.value, run.forecasts
        count = _project((column.records, column.slots), limits, indexes, readings, found)
        for each in found[:count]:
            yield int(each["index"]), partial(_report, each, run.forecasts[each["index"]])


def _report(found: Record, forecast: Record, report: SeriesReport) -> None:
    is_upper, seconds_left = found["side"] == UPPER, float(found["seconds_left"])
    if found["change"] == Change.AVERTED:
        # Freed space is no fault, and the forecast takes some days to learn a nightly cleanup.
        report.avert(0.0 if implied_limit(report.name) == NO_LIMIT else WEEK_SECONDS)
        return
    report.expect_relief(-1 if is_upper else 1)
    evidence = GapDetails(
        "projected",
        1 - seconds_left / (2 * HORIZON_SECONDS_MAX),
        float(forecast["confidence"]),
        actual=float(found["value"]),
        lower=None if is_upper else found["limit"],
        upper=found["limit"] if is_upper else None,
        is_rate=bool(forecast["flags"] & DECLARED),
        requested=True,
        seconds_left=seconds_left,
    )
    (report.gap if found["change"] == Change.GAP else report.ongoing)(Condition.PROJECTED, evidence)


@borrowing_kernel
def _limits_of(limits: tuple[Records, Records, Records], row: int) -> tuple[float, float]:
    """A limit in the settings beats the one that the name implies."""
    rules, links, hints = limits
    rule, hint = rules[links[row].rule], hints[row].hint
    lower = 0.0 if hint == EMPTY_AT_ZERO and rule.lower_limit == -np.inf else rule.lower_limit
    upper = 100.0 if hint == FULL_AT_100 and rule.upper_limit == np.inf else rule.upper_limit
    return lower, upper


@borrowing_kernel
def _mark_limited(
    limits: tuple[Records, Records, Records], rows: Rows, forecasts: Records, has_limit: Mask
) -> int:
    count = 0
    for at in range(len(rows)):
        has_limit[at] = False
        if rows[at] >= 0:
            lower, upper = _limits_of(limits, rows[at])
            has_any = lower > -np.inf or upper < np.inf
            has_limit[at] = has_any and forecasts[at].status == RowStatus.JUDGED
            count += has_limit[at]
    return count


@borrowing_kernel
def _project(
    column: tuple[Records, Rows],
    limits: tuple[Records, Records, Records],
    indexes: Ints,
    readings: tuple[Rows, Floats, Floats, Records],
    found: Records,
) -> int:
    (states, slots), (rows, times, values, forecasts), count = column, readings, 0
    for at in indexes:
        state, ts, bounds = states[slots[rows[at]]], times[at], _limits_of(limits, rows[at])
        # As for a `limit` gap, only a declared counter's limits apply to its rate.
        value = forecasts[at].observed if forecasts[at]["flags"] & DECLARED else values[at]
        time_left.follow_trends(state, ts, value)
        for side in (LOWER, UPPER):
            headroom = bounds[side] - value if side == UPPER else value - bounds[side]
            if headroom == np.inf and not state.sides[side].gaps:
                continue
            if limits[2][rows[at]].hint != NO_LIMIT:  # A process may ramp to near its own limit.
                before = state.ts, state.sides[side].headroom
                follow_rush(state.sides[side].rush, before, ts, headroom)
            out = found[count]
            out.change, out.seconds_left = time_left.advance(state, side, ts, headroom)
            out["index"], out.side, out.limit, out.value = at, side, bounds[side], value
            count += out.change != Change.NONE.value
        state.ts = ts
    return count
