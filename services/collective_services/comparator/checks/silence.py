"""Series that should have reported and did not.

Waits run on arrival time and end at ticks, which follow the readings that they cover, so a backlog
is never silence. Where ticks are far apart, as in replay, the reading that ends a silence tells it.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Mask, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import SeriesRules, means_off
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.pace import (
    STEADY_STEPS_MIN,
    learn_step,
    learn_value,
    wait_seconds,
)
from collective_services.comparator.report import Evidence, Finding, Report, Run, Trouble

DELTA_MIN = 0.1
#: Ticks come faster than it is worth looking at every series.
ROLL_CALL_SECONDS = 1.0

#: A series' pace as it stood at one reading.
MOMENT = np.dtype([("readings", "i8"), ("cadence", "f4")], align=True)
#: A silence that a reading ended. `wait` is 0 if a tick had already told of it.
_ENDED = np.dtype(
    [("index", "i8"), ("last_ts", "f8"), ("wait", "f8"), ("waited", "f8"), ("steady_share", "f8")]
)


class Silence:
    """The `pace` column of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self.moments: Records = np.zeros(0, MOMENT)  # one for each reading of the latest run

    def examine(self, run: Run) -> Iterator[Finding]:
        frame, marks = run.frame, self._table.marks
        self.moments, ended = np.zeros(len(frame), MOMENT), np.empty(len(frame), _ENDED)
        count, marks["heard"], marks["longest_lull"] = _listen(
            self._table.columns["pace"],
            (self._rules.records, self._rules.links),
            run.rows,
            (frame.row_kind, frame.ts, frame.value, frame.arrival),
            run.forecasts,
            (marks.get("heard", float(frame.arrival[0])), marks.get("longest_lull", 0.0)),
            (self.moments, ended),
        )
        for at, *silence in ended[:count].tolist():
            yield at, partial(self._end, *silence)

    def tick(self, now: float, after_outage: bool) -> Iterator[Finding]:
        paces, marks = self._table.columns["pace"][: self._table.size], self._table.marks
        if now < marks.get("roll_call", 0) + ROLL_CALL_SECONDS and not after_outage:
            return
        marks |= {"roll_call": now, "heard": now, "longest_lull": 0.0}
        if after_outage:
            _restart_waits(paces, np.ones(len(paces), np.bool_), now)
        if self._rules.can_be_off:
            off = self._off(paces, now)
            _restart_waits(paces, off | paces["was_off"], now)
            paces["was_off"] = off
        for row in (paces["due"] <= now).nonzero()[0].tolist():
            pace = paces[row]
            if pace["readings"] and not pace["was_off"]:
                waited = now - pace["heard"]
                time = pace["ts"] + (waited if pace["silent"] else pace["wait"])
                pace["silent"], pace["due"] = True, now + waited
                yield row, partial(self._tell, time, pace["wait"], waited, pace["steady_share"])

    def release(self, row: int) -> None:
        """Stop waiting for a series until it reports again."""
        pace = self._table.columns["pace"][row]
        pace["due"] = pace["wait"] = np.inf
        pace["silent"] = False

    def _off(self, paces: Records, now: float) -> Mask:
        """Which series are off, or by the calendar were off within their wait."""
        rules, off = self._rules, np.zeros(len(paces), np.bool_)
        can_be_off = rules.records["can_be_off"][rules.links["rule"][: len(paces)]]
        rows = can_be_off.nonzero()[0].astype(np.int32)
        local_now = rules.local_times(rows, np.full(len(rows), now))
        waits = np.nan_to_num(paces["wait"][rows], posinf=0)
        off[rows] = rules.off_by_calendar(rows, local_now)
        off[rows] |= rules.off_by_calendar(rows, local_now - waits)
        _add_switched_off(paces, rules.records, rules.links, rows, off)
        return off

    def _tell(self, time: float, wait: float, waited: float, share: float, report: Report) -> None:
        is_set = self._rules.of(report.row).silent_after_seconds != "auto"
        track_record = report.readings_seen / (report.readings_seen + STEADY_STEPS_MIN)
        delta = max(DELTA_MIN, 1 - float(wait) / waited)
        confidence = 1.0 if is_set else float(share) * track_record
        evidence = Evidence("silent", delta, confidence, time=float(time), requested=is_set)
        report.lasts(Trouble.SILENT, evidence)

    def _end(
        self, last_ts: float, wait: float, waited: float, share: float, report: Report
    ) -> None:
        if wait:
            self._tell(min(last_ts + wait, report.time), wait, waited, share, report)
        report.end(Trouble.SILENT)


@borrowing_kernel
def _listen(
    paces: Records,
    ruling: tuple[Records, Records],
    rows: Rows,
    readings: tuple[Bytes, Floats, Floats, Floats],
    forecasts: Records,
    partition: tuple[float, float],
    found: tuple[Records, Records],
) -> tuple[int, float, float]:
    """A lull, in which no series spoke, may be an outage that no tick has yet owned up to."""
    (rules, links), (row_kinds, times, values, arrivals) = ruling, readings
    (heard, longest_lull), (moments, ended), count = partition, found, 0
    for at in range(len(rows)):
        status, ts, arrival = forecasts[at].status, times[at], arrivals[at]
        heard, longest_lull = max(heard, arrival), max(longest_lull, arrival - heard)
        if rows[at] < 0:
            continue
        pace, rule = paces[rows[at]], rules[links[rows[at]].rule]
        if status != RowStatus.LATE and status != RowStatus.REPEATED:
            lag = arrival - pace.heard
            overdue = pace.readings > 0 and lag - longest_lull > pace.wait and not rule.can_be_off
            if pace.silent or overdue:
                _note_silence(ended[count], at, pace, lag)
                count += 1
            if pace.readings > 0 and ts > pace.ts:
                learn_step(pace, ts - pace.ts, lag, rule.can_be_off)
            if status != RowStatus.INVALID and np.isfinite(values[at]):
                learn_value(
                    pace, values[at], row_kinds[at] == RowKind.STATE or status == RowStatus.STATE
                )
            pace.ts, pace.silent = ts, False
            pace.readings += 1
            pace.wait = rule.silent_after_seconds or wait_seconds(pace)
        if not pace.silent:  # An old reading is no news, but shows that the sender is alive.
            pace.heard, pace.due = arrival, arrival + pace.wait
        moments[at].readings, moments[at].cadence = pace.readings, pace.cadence
    return count, heard, longest_lull


@borrowing_kernel
def _note_silence(silence: Record, at: int, pace: Record, waited: float) -> None:
    silence["index"], silence.last_ts, silence.waited = at, pace.ts, waited
    silence.wait, silence.steady_share = 0 if pace.silent else pace.wait, pace.steady_share


def _restart_waits(paces: Records, chosen: Mask, now: float) -> None:
    rows = (chosen & ~paces["silent"]).nonzero()[0]
    paces["heard"][rows], paces["due"][rows] = now, now + paces["wait"][rows].astype(np.float64)


@borrowing_kernel
def _add_switched_off(
    paces: Records, rules: Records, links: Records, rows: Rows, off: Mask
) -> None:
    for row in rows:
        link = links[row]
        if link.off_from and paces[link.off_from - 1].values:
            off[row] |= means_off(rules[link.rule], paces[link.off_from - 1].value)
