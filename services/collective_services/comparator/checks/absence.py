"""Missing data: series that should have reported and did not. The gap kind is `silent`.

Waits run on arrival time and expire at ticks. A tick follows all the readings that it covers, so a
backlog is never taken for missing data. Where ticks are far apart, as in replay, the absence is
reported by the reading that ends it.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Mask, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import HEARD_LIVE, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import SeriesRules, means_off
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.wait import WAIT_SECONDS_MIN, learn_pause, next_wait
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport

DELTA_MIN = 0.1
#: After this many readings, a learned wait has half of full confidence.
CONFIDENCE_READINGS_HALF = 12
#: All series are scanned at most this often, however fast ticks come.
SCAN_INTERVAL_SECONDS = 1.0

#: A series' reading count and cadence just after one reading.
SNAPSHOT = np.dtype([("readings", "i8"), ("cadence", "f4")], align=True)
#: An absence that a reading ended. `wait` is 0 if a tick had already reported it.
_ENDED = np.dtype([("index", "i8"), ("last_ts", "f8"), ("wait", "f8"), ("waited", "f8")])


class AbsenceCheck:
    """The `timing` column of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self.snapshots: Records = np.zeros(0, SNAPSHOT)  # one for each reading of the latest run

    def check(self, run: Run) -> Iterator[Update]:
        frame, marks = run.frame, self._table.marks
        self.snapshots, ended = np.zeros(len(frame), SNAPSHOT), np.empty(len(frame), _ENDED)
        count, marks["last_arrival"], marks["longest_idle"] = _track_arrivals(
            self._table.columns["timing"],
            (self._rules.records, self._rules.links),
            run.rows,
            (frame.ts, frame.value, frame.arrival),
            run.forecasts,
            (marks.get("last_arrival", float(frame.arrival[0])), marks.get("longest_idle", 0.0)),
            (self.snapshots, ended),
        )
        for at, *absence in ended[:count].tolist():
            yield at, partial(self._end, *absence)

    def tick(self, now: float, after_outage: bool) -> Iterator[Update]:
        timings, marks = self._table.columns["timing"][: self._table.size], self._table.marks
        if now < marks.get("last_scan", 0) + SCAN_INTERVAL_SECONDS and not after_outage:
            return
        marks |= {"last_scan": now, "last_arrival": now, "longest_idle": 0.0}
        if after_outage:
            _restart_waits(timings, np.arange(len(timings)), now)
        if self._rules.can_be_off:
            off = self._off(timings, now)
            _restart_waits(timings, (off | timings["was_off"]).nonzero()[0], now)
            timings["was_off"] = off
        for row in (timings["due"] <= now).nonzero()[0].tolist():
            timing = timings[row]
            if timing["readings"] and not timing["was_off"]:
                waited = now - timing["last_arrival"]
                time = timing["ts"] + (waited if timing["silent"] else timing["wait"])
                timing["silent"], timing["due"] = True, now + waited
                yield (
                    row,
                    partial(self._report_at_tick, time, timing["wait"], waited),
                )

    def stop_waiting(self, row: int) -> None:
        """Stop waiting for a series until it reports again."""
        timing = self._table.columns["timing"][row]
        timing["due"] = timing["wait"] = np.inf
        timing["silent"] = False

    def wait_anew(self, rows: Ints, now: float) -> None:
        """Give those that are missing one more wait, then report them as if for the first time."""
        timings = self._table.columns["timing"]
        missing = rows[timings["silent"][rows]]
        timings["silent"][missing] = False
        _restart_waits(timings, missing, now)

    def expect_offline(self, rows: Ints, now: float, within_seconds: float) -> None:
        """Unless they report in time, these series are missing, however rarely they report."""
        for row in rows.tolist():
            timing = self._table.columns["timing"][row]
            if not timing["silent"]:
                wait = max(within_seconds, WAIT_SECONDS_MIN)  # It starts again after an outage.
                timing["is_offline"], timing["wait"] = True, wait
                timing["due"] = now + within_seconds
                timing["ts"] = timing["last_arrival"] = timing["due"] - wait

    def _off(self, timings: Records, now: float) -> Mask:
        """Which series are off, or by the calendar were off within their wait."""
        rules, off = self._rules, np.zeros(len(timings), np.bool_)
        can_be_off = rules.records["can_be_off"][rules.links["rule"][: len(timings)]]
        rows = can_be_off.nonzero()[0].astype(np.int32)
        local_now = rules.local_times(rows, np.full(len(rows), now))
        waits = np.nan_to_num(timings["wait"][rows], posinf=0)
        off[rows] = rules.off_by_calendar(rows, local_now)
        off[rows] |= rules.off_by_calendar(rows, local_now - waits)
        _add_switched_off(timings, rules.records, rules.links, rows, off)
        return off

    def _report_at_tick(
        self, time: float, wait: float, waited: float, report: SeriesReport
    ) -> None:
        timing = self._table.columns["timing"][report.row]
        report.timeliness = "live" if timing["heard_live"] else "backfill"
        if not timing["is_offline"]:
            self._report_absence(time, wait, waited, report)
            return
        report.cadence_seconds = 0.0  # The time between a sender's births says nothing.
        pages = self._rules.of(report.row).priority != "never"
        evidence = GapDetails("silent", 1.0, 1.0, actual=False, time=float(time), requested=pages)
        report.ongoing(Condition.ABSENT, evidence)

    def _report_absence(
        self, time: float, wait: float, waited: float, report: SeriesReport
    ) -> None:
        is_set = self._rules.of(report.row).silent_after_seconds != "auto"
        track_record = report.readings_seen / (report.readings_seen + CONFIDENCE_READINGS_HALF)
        delta = max(DELTA_MIN, 1 - float(wait) / waited)
        confidence = 1.0 if is_set else track_record
        evidence = GapDetails("silent", delta, confidence, time=float(time), requested=is_set)
        report.ongoing(Condition.ABSENT, evidence)

    def _end(self, last_ts: float, wait: float, waited: float, report: SeriesReport) -> None:
        if wait:
            self._report_absence(min(last_ts + wait, report.time), wait, waited, report)
        report.end(Condition.ABSENT)


@borrowing_kernel
def _track_arrivals(
    timings: Records,
    room_rules: tuple[Records, Records],
    rows: Rows,
    readings: tuple[Floats, Floats, Floats],
    forecasts: Records,
    partition: tuple[float, float],
    found: tuple[Records, Records],
) -> tuple[int, float, float]:
    """Restart each series' wait, and list the absences that these readings end.

    If no series at all reported for a while, the server may have been down, and the tick that says
    so may still be to come. So the longest such idle time is not counted as absence.
    """
    (rules, links), (times, values, arrivals) = room_rules, readings
    (last_arrival, longest_idle), (snapshots, ended), count = partition, found, 0
    for at in range(len(rows)):
        status, ts, arrival = forecasts[at].status, times[at], arrivals[at]
        longest_idle = max(longest_idle, arrival - last_arrival)
        last_arrival = max(last_arrival, arrival)
        if rows[at] < 0:
            continue
        timing, rule = timings[rows[at]], rules[links[rows[at]].rule]
        if status != RowStatus.LATE and status != RowStatus.REPEATED:
            lag = arrival - timing.last_arrival
            overdue = (
                timing.readings > 0 and lag - longest_idle > timing.wait and not rule.can_be_off
            )
            if timing.silent or overdue:
                _note_absence(ended[count], at, timing, lag)
                count += 1
            flags = forecasts[at]["flags"]
            if timing.readings > 0 and ts > timing.ts:
                learn_pause(timing, ts - timing.ts, lag, flags, rule.can_be_off)
            if status != RowStatus.INVALID and np.isfinite(values[at]):
                timing.value, timing.has_value = values[at], True
            timing.cadence = forecasts[at].cadence or timing.cadence
            timing.wait = rule.silent_after_seconds or next_wait(timing, flags)
            timing.ts, timing.silent, timing.is_offline = ts, False, False
            timing.heard_live |= flags & HEARD_LIVE > 0
            timing.readings += 1
        if not timing.silent:  # Even a late or repeated reading shows that the sender is alive.
            timing.last_arrival, timing.due = arrival, arrival + timing.wait
        snapshots[at].readings, snapshots[at].cadence = timing.readings, timing.cadence
    return count, last_arrival, longest_idle


@borrowing_kernel
def _note_absence(absence: Record, at: int, timing: Record, waited: float) -> None:
    absence["index"], absence.last_ts, absence.waited = at, timing.ts, waited
    absence.wait = 0 if timing.silent else timing.wait


def _restart_waits(timings: Records, chosen: Ints, now: float) -> None:
    rows = chosen[~timings["silent"][chosen]]
    timings["last_arrival"][rows] = now
    timings["due"][rows] = now + timings["wait"][rows].astype(np.float64)


@borrowing_kernel
def _add_switched_off(
    timings: Records, rules: Records, links: Records, rows: Rows, off: Mask
) -> None:
    for row in rows:
        link = links[row]
        if link.off_from and timings[link.off_from - 1].has_value:
            off[row] |= means_off(rules[link.rule], timings[link.off_from - 1].value)
