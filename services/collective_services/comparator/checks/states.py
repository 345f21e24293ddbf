"""Booleans, strings and status codes: the learned prediction is one of the usual states."""

from collections.abc import Iterator
from enum import IntEnum
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Mask, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.protocol.events import Value
from collective_ai.runtime.state.baselines import give_records
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.streaks import StreakStep, advance_streak, report_streak
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport

#: A field with more states than this is an id or a message, and is no longer judged.
STATES_MAX = 32
#: Learning ends after this many readings with no new state, once the series has either changed
#: often among those it knows or been watched for a day: a few hours may not show every state.
QUIET_READINGS_MIN, KNOWN_CHANGES_MIN = 30, 4
#: A state that has been entered this many times is usual.
USUAL_VISITS = 5
#: A state that lasts this long is the new normal, until a usual one returns.
SETTLE_READINGS = 512
#: Usual states are kept only to be shown, so long ones are cut.
SHOWN_CHARACTERS_MAX = 80

STATES = np.dtype(
    [
        ("codes", "f8", STATES_MAX),
        ("first_ts", "f8"),
        ("unusual_since", "f8"),
        ("quiet_readings", "i8"),
        ("known_changes", "i8"),
        ("unusual", "i8"),  # the length of the streak
        ("visits", "u1", STATES_MAX),
        ("count", "u1"),
        ("current", "u1"),
        ("learned", "?"),
        ("unbounded", "?"),
    ],
    align=True,
)


class StateChange(IntEnum):
    """What a reading changed in what is known of the series' states."""

    NONE = 0
    NOW_USUAL = 1
    SETTLED = 2
    UNBOUNDED = 3


class StateCheck:
    """The sparse `states` column of a table, and the `usual` states in its notes."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules

    def check(self, run: Run) -> Iterator[Update]:
        if not run.status_counts[RowStatus.STATE]:
            return
        chosen = ((run.forecasts["status"] == RowStatus.STATE) & (run.rows >= 0)).nonzero()[0]
        column, rows = self._table.sparse["states"], run.rows[chosen]
        give_records(column, rows)
        found = np.zeros((2, len(chosen)), np.uint8)
        ts, codes = run.frame.ts[chosen], run.frame.value[chosen]
        waits = self._rules.records["waits_to_page"][self._rules.links["rule"][rows]]
        _track_states(column.records, column.slots[rows], ts, codes, waits, found)
        for index in np.flatnonzero(found[0] | found[1]).tolist():
            at, (step, change) = int(chosen[index]), found[:, index].tolist()
            yield at, partial(self._report, step, change, run.value(at))

    def accept(self, until: float, report: SeriesReport) -> None:
        """Take the present state as usual."""
        column = self._table.sparse["states"]
        states = column.records[column.slots[report.row]]
        if states["unusual"] and states["unusual_since"] <= until:
            states["visits"][states["current"]], states["unusual"] = USUAL_VISITS, 0
            self._now_usual(report.name, self._table.notes[report.name].pop("unusual"))
            report.settle(Condition.UNUSUAL_STATE)

    def _report(self, step: int, change: int, value: Value, report: SeriesReport) -> None:
        note = self._table.notes.setdefault(report.name, {})
        if step == StreakStep.ENDS:
            note.pop("unusual", None)
            report.returned()
        elif step != StreakStep.NONE:
            note["unusual"] = _shortened(value)
        if change == StateChange.SETTLED:
            report.settle(Condition.UNUSUAL_STATE)
        elif step != StreakStep.NONE:
            confidence = report.readings_seen / (report.readings_seen + QUIET_READINGS_MIN)
            evidence = GapDetails("deviation", 1.0, confidence, value, note.get("usual"))
            report_streak(step, Condition.UNUSUAL_STATE, lambda: evidence, report)
        if change == StateChange.NOW_USUAL:
            self._now_usual(report.name, _shortened(value))
        elif change == StateChange.UNBOUNDED:
            note.pop("usual", None)

    def _now_usual(self, name: str, value: Value) -> None:
        self._table.notes[name].setdefault("usual", []).append(value)


def _shortened(value: Value) -> Value:
    text = str(value)
    return value if len(text) <= SHOWN_CHARACTERS_MAX else text[:SHOWN_CHARACTERS_MAX] + "…"


@borrowing_kernel
def _track_states(
    records: Records, slots: Rows, times: Floats, codes: Floats, waits_to_page: Mask, found: Bytes
) -> None:
    for at in range(len(slots)):
        states = records[slots[at]]
        if states.unbounded:
            continue
        change = _enter(states, times[at], codes[at])
        is_unusual = not states.unbounded and states.visits[states.current] < USUAL_VISITS
        states.unusual, step = advance_streak(states.unusual, is_unusual, waits_to_page[at])
        if step == StreakStep.BEGINS:
            states.unusual_since = times[at]
        if states.unusual >= SETTLE_READINGS:
            step = StreakStep.NONE.value
        found[0, at] = step
        found[1, at] = StateChange.SETTLED if states.unusual == SETTLE_READINGS else change


@borrowing_kernel
def _enter(states: Record, ts: float, code: float) -> StateChange:
    if states.count == 0:
        states.first_ts = ts
    elif states.quiet_readings >= QUIET_READINGS_MIN:
        watched = ts - states.first_ts >= DAY_SECONDS
        states.learned |= watched or states.known_changes >= KNOWN_CHANGES_MIN
    states.quiet_readings += 1
    if states.count and states.codes[states.current] == code:
        return StateChange.NONE

    place = 0
    while place < states.count and states.codes[place] != code:
        place += 1
    if place == STATES_MAX:
        states.unbounded = True
        return StateChange.UNBOUNDED
    states.current = place
    states.known_changes += 1
    if place == states.count:
        states.codes[place], states.quiet_readings, states.known_changes = code, 0, 0
        states.count += 1
    if states.visits[place] == USUAL_VISITS:
        return StateChange.NONE
    states.visits[place] = states.visits[place] + 1 if states.learned else USUAL_VISITS
    return StateChange.NOW_USUAL if states.visits[place] == USUAL_VISITS else StateChange.NONE
