"""The comparator's core: a frame with forecasts in, events for focus out."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from collective_ai.runtime.arrays import Ints, Mask, Records, State
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import Command, Retire
from collective_ai.runtime.protocol.events import Event, NoticeEvent, Retirer, finite
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.baselines import per_mode
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.census import Census
from collective_services.comparator.checks.departures import DEPARTURE, Departures
from collective_services.comparator.checks.limits import BOUNDS, Bounds
from collective_services.comparator.checks.pace import PACE
from collective_services.comparator.checks.predictions import EXPECTATION, ExplicitPredictions
from collective_services.comparator.checks.relations.check import (
    DIVIDED,
    Blame,
    Regrouping,
    Relations,
)
from collective_services.comparator.checks.relations.rounds import SEAT
from collective_services.comparator.checks.silence import Silence
from collective_services.comparator.checks.states import STATES, States
from collective_services.comparator.detector import DETECTOR
from collective_services.comparator.report import STANDING, Check, Finding, Report, Run

COLUMNS: dict[str, np.dtype[Any]] = {
    "standing": STANDING,
    "pace": PACE,
    "bounds": BOUNDS,
    "expectation": EXPECTATION,
    "detector": DETECTOR,
    "departure": DEPARTURE,
    "divided": DIVIDED,
}
SPARSE_COLUMNS: dict[str, np.dtype[Any]] = {
    "detector": per_mode(DETECTOR),
    "states": STATES,
    "seat": SEAT,
}


class Comparator:
    """One partition's checks. Output depends on the rows, never on how they were framed."""

    def __init__(
        self,
        settings: Settings,
        state: State | None = None,
        room_label: Callable[[str], str] = lambda _: "",
    ) -> None:
        """`room_label` names the label under which `take_room_counts` counts a room."""
        self.settings, self._room_label = settings, room_label
        self.load(state)

    def load(self, state: State | None) -> None:
        """Replace the table, and all that is derived from it."""
        settings, room_label = self.settings, self._room_label
        series_max = settings.limits.series_per_partition
        table = self.table = SeriesTable(COLUMNS, SPARSE_COLUMNS, series_max, state)
        rules = self._rules = SeriesRules(settings, table)
        self._census = Census(table, room_label)
        self._silence = Silence(table, rules)
        self._explicit = ExplicitPredictions(table, rules)
        self._departures = Departures(table, rules)
        self._states = States(table)
        self._relations = Relations(table, rules)
        self._checks: list[Check] = [
            self._silence,
            Bounds(table, rules),
            self._explicit,
            self._departures,
            self._states,
        ]
        self._handlers: dict[int, Callable[[Frame], Iterable[Event]]] = {
            **dict.fromkeys(range(LAST_READING_KIND + 1), self._compare),
            RowKind.STALE: self._retire_stale,
            RowKind.PREDICTION: self._expect,
            RowKind.COMMAND: self._obey,
            RowKind.NOTICE: self._forward,
            RowKind.TICK: self._tick,
        }

    def step(self, frame: Frame) -> list[Event]:
        """`frame` has been through the predictor."""
        events: list[Event] = []
        for run in frame.runs():
            events += self._handlers[int(run.row_kind[0])](run)
        return events

    def save(self) -> State:
        return self.table.save()

    def take_room_counts(self) -> dict[str, int]:
        """The readings finished since the last call, by their rooms' labels."""
        return self._census.rooms.take()

    def disband(self, room: str, reason: str, cause: Frame) -> list[Event]:
        """End a room's coalitions. The events take their position and time from `cause`."""
        return self._regrouped(self._relations.disband(room, reason), cause)

    def _compare(self, frame: Frame) -> Iterable[Event]:
        if (forecasts := frame.forecasts) is None:
            raise ValueError("the comparator needs a frame that the predictor has seen")
        rows = self.table.rows_for(frame)
        self._rules.refresh()
        run = Run(frame, rows, forecasts, self._census.count(frame, rows, forecasts))
        if run.tally[RowStatus.REFUSED]:
            rows[forecasts["status"] == RowStatus.REFUSED] = -1
        # A reading's own findings come first, and then what it reveals of another series.
        findings = [(2 * at, tell) for check in self._checks for at, tell in check.examine(run)]
        blames = {2 * blame.at + 1: blame for blame in self._relations.examine(run)}
        findings += [(turn, blame.tell) for turn, blame in blames.items()]

        def begin(turn: int) -> Report:
            if turn in blames:
                return self._report_on_culprit(frame, blames[turn])
            return self._report_on_reading(run, turn // 2)

        return self._told(findings, begin)

    def _tick(self, tick: Frame) -> Iterable[Event]:
        now, after_outage = float(tick.arrival[0]), bool(tick.value[0])
        self._rules.refresh()
        findings = [*self._silence.tick(now, after_outage), *self._explicit.tick(now, after_outage)]
        yield from self._told_by_name(findings, tick)
        yield from self._evict(tick)
        yield self._census.progress(int(tick.position[0]), now, after_outage)

    def _evict(self, tick: Frame) -> Iterable[Event]:
        before = self.table.names, self.table.columns["standing"], self.table.sparse["seat"]
        if self.table.evict(float(tick.arrival[0]), after_outage=bool(tick.value[0])) is None:
            return
        names, standings, seats = before
        yield from self._regrouped(self._relations.bereave(names, seats), tick)
        troubled = _troubled(standings).nonzero()[0].astype(np.int32)
        gone = troubled[self.table.find(names, troubled) < 0].tolist()
        position, now = int(tick.position[0]), float(tick.arrival[0])
        for name, row in sorted((names[row], row) for row in gone):
            report = Report(name, row, standings[row], position, now, now, 0, 0.0)
            report.retire("eviction")
            yield from report.close()

    def _expect(self, prediction: Frame) -> Iterable[Event]:
        row = int(self.table.rows_for(prediction)[0])
        if row < 0:
            self.table.totals["predictions_refused"] += 1
        else:
            self._explicit.add(row, prediction)
        return ()

    def _retire_stale(self, marker: Frame) -> Iterable[Event]:
        row = int(self.table.find(marker.names, marker.series)[0])
        if row < 0:
            return ()
        self._silence.release(row)
        return self._told_by_name([(row, lambda report: self._retire(report, "source"))], marker)

    def _obey(self, frame: Frame) -> Iterable[Event]:
        command: Command = frame.literal(0)
        room, event_type = split_name(frame.name(0))
        if event_type:
            rows = self.table.find(frame.names, frame.series).astype(np.int64)
        else:
            rows = self.table.names.under(room).nonzero()[0]
        rows = rows[rows >= 0]
        if command["command"] == "accept_level":
            return self._accept(rows, command["until"], frame)
        if command["command"] == "retire" or command["command"] == "unretire":
            return self._set_retired(rows, command, frame)
        if command["command"] == "feedback" and command["vote"] < 0:
            release = partial(self._relations.accept, math.inf)
            return self._told_by_name([(row, release) for row in rows.tolist()], frame)
        if command["command"] == "divide" and event_type and len(rows):
            return self._regrouped(self._relations.divide(int(rows[0]), command), frame)
        return ()

    def _forward(self, frame: Frame) -> list[NoticeEvent]:
        name, notice = frame.name(0), frame.literal(0)
        is_loss = notice.get("decision") == "rolled_back" and notice["details"].get("had_helped")
        if is_loss and (row := self.table.row(name)) >= 0:
            self._departures.relearn(row)
        return [_notice(*split_name(name), notice, frame)]

    def _accept(self, rows: Ints, until: float, frame: Frame) -> Iterable[Event]:
        def accept(report: Report) -> None:
            self._departures.accept(until, report)
            self._states.accept(until, report)
            self._relations.accept(until, report)

        troubled = rows[_troubled(self.table.columns["standing"][rows])]
        return self._told_by_name([(row, accept) for row in troubled.tolist()], frame)

    def _set_retired(self, rows: Ints, command: Retire, frame: Frame) -> Iterable[Event]:
        standings, retired = self.table.columns["standing"], command["command"] == "retire"
        rows = rows[standings["retirement_issued_at"][rows] < command["issued_at"]]
        standings["retirement_issued_at"][rows] = command["issued_at"]
        standings["retired"][rows] = retired
        troubled = rows[_troubled(standings[rows])].tolist() if retired else []
        findings = [(row, lambda report: self._retire(report, "operator")) for row in troubled]
        return self._told_by_name(findings, frame)

    def _retire(self, report: Report, by: Retirer) -> None:
        self.table.columns["bounds"][report.row] = 0, 0  # If it goes on, that is news again.
        report.retire(by)

    def _regrouped(self, regrouping: Regrouping, cause: Frame) -> list[Event]:
        notices = [_notice(room, "", change, cause) for room, change in regrouping.changes]
        return [*self._told_by_name(regrouping.findings, cause), *notices]

    def _told(self, findings: list[Finding], begin: Callable[[int], Report]) -> list[Event]:
        events: list[Event] = []
        for index, together in groupby(sorted(findings, key=itemgetter(0)), itemgetter(0)):
            report = begin(index)
            report.coalition_id = self._relations.roster.coalition_of(report.row)
            for _, tell in together:
                tell(report)
            events += report.close()
        if events:
            self.table.totals["gaps"] += sum(event["type"] == "gap" for event in events)
        return events

    def _told_by_name(self, findings: list[Finding], cause: Frame) -> list[Event]:
        """For findings by table row. Row numbers differ between replicas, and names do not."""
        if not findings:
            return []
        names = self.table.names
        rows = sorted({row for row, _ in findings}, key=names.__getitem__)
        ranks = {row: rank for rank, row in enumerate(rows)}
        ranked = [(ranks[row], tell) for row, tell in findings]
        return self._told(ranked, lambda rank: self._report_on_series(rows[rank], cause))

    def _report_on_reading(self, run: Run, at: int) -> Report:
        frame, row, name = run.frame, int(run.rows[at]), run.frame.name(at)
        readings_seen, cadence_seconds = self._silence.moments[at].item()
        return Report(
            name,
            row,
            self.table.columns["standing"][row],
            int(frame.position[at]),
            float(frame.ts[at]),
            float(frame.arrival[at]),
            readings_seen,
            cadence_seconds,
            unit=frame.units.get(name),
            actual=finite(run.forecasts["observed"][at]),
        )

    def _report_on_culprit(self, frame: Frame, blame: Blame) -> Report:
        return Report(
            self.table.names[blame.row],
            blame.row,
            self.table.columns["standing"][blame.row],
            int(frame.position[blame.at]),
            float(frame.ts[blame.at]),
            float(frame.arrival[blame.at]),
            blame.readings_seen,
            blame.cadence_seconds,
            blame.unit,
            blame.actual,
        )

    def _report_on_series(self, row: int, cause: Frame) -> Report:
        pace = self.table.columns["pace"][row]
        return Report(
            self.table.names[row],
            row,
            self.table.columns["standing"][row],
            int(cause.position[0]),
            float(pace["ts"]),
            float(cause.arrival[0]),
            int(pace["readings"]),
            float(pace["cadence"]),
        )


def _troubled(standings: Records) -> Mask:
    troubled: Mask = (standings["troubles"] > 0) | standings["settled"]
    return troubled


def _notice(room: str, event_type: str, notice: Mapping[str, Any], cause: Frame) -> NoticeEvent:
    return {
        "type": "notice",
        "position": int(cause.position[0]),
        "room": room,
        "event_type": event_type,
        "arrival": float(cause.arrival[0]),
        "notice": dict(notice),
    }
