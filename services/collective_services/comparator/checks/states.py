"""Booleans, strings and status codes: the learned prediction is one of the usual states."""

from collections.abc import Iterator
from enum import IntEnum
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.protocol.events import Value
from collective_ai.runtime.state.baselines import give_records
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.checks.streaks import Turn, next_turn, tell
from collective_services.comparator.report import Evidence, Finding, Report, Run, Trouble

#: A field with more states than this is an id or a message, and is no longer judged.
STATES_MAX = 32
#: Learning ends after this many readings with no new state, once the series has either changed
#: often among those it knows or been watched for a day: one shift may not show every state.
QUIET_READINGS_MIN, KNOWN_CHANGES_MIN = 30, 4
#: A state that keeps coming back is part of the machine's life.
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


class News(IntEnum):
    """What a reading can bring, besides a `Turn`."""

    NONE = 0
    NOW_USUAL = 1
    SETTLED = 2
    UNBOUNDED = 3


class States:
    """The sparse `states` column of a table, and the `usual` states in its notes."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table

    def examine(self, run: Run) -> Iterator[Finding]:
        if not run.tally[RowStatus.STATE]:
            return
        chosen = ((run.forecasts["status"] == RowStatus.STATE) & (run.rows >= 0)).nonzero()[0]
        column, rows = self._table.sparse["states"], run.rows[chosen]
        give_records(column, rows)
        found = np.zeros((2, len(chosen)), np.uint8)
        ts, codes = run.frame.ts[chosen], run.frame.value[chosen]
        _follow(column.records, column.slots[rows], ts, codes, found)
        for index in np.flatnonzero(found[0] | found[1]).tolist():
            at, (turn, news) = int(chosen[index]), found[:, index].tolist()
            yield at, partial(self._report, turn, news, run.value(at))

    def accept(self, until: float, report: Report) -> None:
        """Take the present state as usual."""
        column = self._table.sparse["states"]
        states = column.records[column.slots[report.row]]
        if states["unusual"] and states["unusual_since"] <= until:
            states["visits"][states["current"]], states["unusual"] = USUAL_VISITS, 0
            self._now_usual(report.name, self._table.notes[report.name].pop("unusual"))
            report.settle(Trouble.UNUSUAL_STATE)

    def _report(self, turn: int, news: int, value: Value, report: Report) -> None:
        note = self._table.notes.setdefault(report.name, {})
        if turn == Turn.ENDS:
            note.pop("unusual", None)
            report.returned()
        elif turn != Turn.NONE:
            note["unusual"] = _shortened(value)
        if news == News.SETTLED:
            report.settle(Trouble.UNUSUAL_STATE)
        elif turn != Turn.NONE:
            confidence = report.readings_seen / (report.readings_seen + QUIET_READINGS_MIN)
            evidence = Evidence("deviation", 1.0, confidence, value, note.get("usual"))
            tell(turn, Trouble.UNUSUAL_STATE, lambda: evidence, report)
        if news == News.NOW_USUAL:
            self._now_usual(report.name, _shortened(value))
        elif news == News.UNBOUNDED:
            note.pop("usual", None)

    def _now_usual(self, name: str, value: Value) -> None:
        self._table.notes[name].setdefault("usual", []).append(value)


def _shortened(value: Value) -> Value:
    text = str(value)
    return value if len(text) <= SHOWN_CHARACTERS_MAX else text[:SHOWN_CHARACTERS_MAX] + "…"


@borrowing_kernel
def _follow(records: Records, slots: Rows, times: Floats, codes: Floats, found: Bytes) -> None:
    for at in range(len(slots)):
        states = records[slots[at]]
        if states.unbounded:
            continue
        news = _enter(states, times[at], codes[at])
        is_unusual = not states.unbounded and states.visits[states.current] < USUAL_VISITS
        states.unusual, turn = next_turn(states.unusual, is_unusual)
        if turn == Turn.BEGINS:
            states.unusual_since = times[at]
        if states.unusual >= SETTLE_READINGS:
            turn = Turn.NONE.value
        found[0, at] = turn
        found[1, at] = News.SETTLED if states.unusual == SETTLE_READINGS else news


@borrowing_kernel
def _enter(states: Record, ts: float, code: float) -> News:
    if states.count == 0:
        states.first_ts = ts
    elif states.quiet_readings >= QUIET_READINGS_MIN:
        watched = ts - states.first_ts >= DAY_SECONDS
        states.learned |= watched or states.known_changes >= KNOWN_CHANGES_MIN
    states.quiet_readings += 1
    if states.count and states.codes[states.current] == code:
        return News.NONE

    place = 0
    while place < states.count and states.codes[place] != code:
        place += 1
    if place == STATES_MAX:
        states.unbounded = True
        return News.UNBOUNDED
    states.current = place
    states.known_changes += 1
    if place == states.count:
        states.codes[place], states.quiet_readings, states.known_changes = code, 0, 0
        states.count += 1
    if states.visits[place] == USUAL_VISITS:
        return News.NONE
    states.visits[place] = states.visits[place] + 1 if states.learned else USUAL_VISITS
    return News.NOW_USUAL if states.visits[place] == USUAL_VISITS else News.NONE
