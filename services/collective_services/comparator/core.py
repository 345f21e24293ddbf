"""The comparator's core: a frame with forecasts in, events for focus out.

A check takes in a whole run of readings at once, in a kernel, and returns an `Update` for the few
that have something to report. Ticks and commands produce updates too, by table row. The `Reporter`
turns them into events.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from collective_ai.core.open_predictions import OpenPrediction
from collective_ai.runtime.arrays import Ints, State
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.live_rooms import LiveRooms
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import Command, Retire
from collective_ai.runtime.protocol.events import Event, NoticeEvent, Retirer
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.eviction import addressed_rows, runs_with_eviction
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.absence import AbsenceCheck
from collective_services.comparator.checks.base import Check, Run
from collective_services.comparator.checks.departures import DepartureCheck
from collective_services.comparator.checks.late import LateCheck
from collective_services.comparator.checks.limits import LimitCheck
from collective_services.comparator.checks.predictions.check import PredictionCheck
from collective_services.comparator.checks.projection.check import ProjectionCheck
from collective_services.comparator.checks.relations.check import (
    Regrouping,
    RelationCheck,
)
from collective_services.comparator.checks.states import StateCheck
from collective_services.comparator.checks.workloads.check import SignalCheck
from collective_services.comparator.checks.workloads.commands import explain, reported_updates
from collective_services.comparator.columns import COLUMNS, SPARSE_COLUMNS
from collective_services.comparator.company import Company
from collective_services.comparator.conditions import is_abnormal
from collective_services.comparator.off_rules import OffRuleWatch
from collective_services.comparator.report import SeriesReport
from collective_services.comparator.reporter import Reporter
from collective_services.comparator.stats import PartitionStats
from collective_services.comparator.units import SeriesUnits


class Comparator:
    """One partition's checks. Output depends on the rows, never on how they were framed."""

    def __init__(
        self,
        settings: Settings,
        state: State | None = None,
        room_label: Callable[[str], str] = lambda _: "",
    ) -> None:
        """`room_label` names the label under which `take_room_counts` counts a room."""
        self._live_rooms = LiveRooms(settings, state)
        self.settings, self._room_label = self._live_rooms.settings, room_label
        self._company = Company(state)
        self.load(state)

    def load(self, state: State | None) -> None:
        """Replace the table, and all that is derived from it."""
        settings, room_label = self.settings, self._room_label
        series_max = settings.limits.series_per_partition
        table = self.table = SeriesTable(COLUMNS, SPARSE_COLUMNS, series_max, state)
        rules = self._rules = SeriesRules(settings, table)
        self._stats = PartitionStats(table, rules, room_label)
        self._absence = AbsenceCheck(table, rules)
        self._predictions = PredictionCheck(table, rules)
        self._departures = DepartureCheck(table, rules)
        self._signals = SignalCheck(table, rules, self._departures)
        self._states = StateCheck(table, rules)
        self._relations = RelationCheck(table, rules)
        self._limits = LimitCheck(table, rules)
        self._late = LateCheck(table, rules)
        self._units = SeriesUnits(table)
        self._reporter = Reporter(table, self._units, self._relations, self._absence)
        self.off_rules = OffRuleWatch(table, rules)
        self._checks: list[Check] = [
            self._units,
            self.off_rules,
            self._absence,
            self._limits,
            self._late,
            self._predictions,
            self._signals,
            self._states,
            ProjectionCheck(table, rules),
        ]
        self._handlers: dict[int, Callable[[Frame], Iterable[Event]]] = {
            **dict.fromkeys(range(LAST_READING_KIND + 1), self._compare),
            RowKind.STALE: self._retire_stale,
            RowKind.PREDICTION: self._add_prediction,
            RowKind.COMMAND: self._apply_command,
            RowKind.NOTICE: self._forward_notice,
            RowKind.TICK: self._tick,
        }

    def step(self, frame: Frame) -> list[Event]:
        """`frame` has been through the predictor."""
        events: list[Event] = []

        def before_eviction(rows: Ints, cause: Frame) -> None:
            events.extend(self._retire_evicted(rows, cause))

        for run in runs_with_eviction(self.table, frame, before_eviction):
            events += self._handlers[int(run.row_kind[0])](run)
        return events

    def save(self) -> State:
        return self.table.save() | self._live_rooms.save() | self._company.save()

    def take_room_counts(self) -> dict[str, int]:
        """The readings finished since the last call, by their rooms' labels."""
        return self._stats.rooms.take()

    def open_predictions(self, name: str, due: float | None) -> list[OpenPrediction]:
        """A series' predictions for one time."""
        return self._predictions.for_time(name, due)

    def disband(self, room: str, reason: str, cause: Frame) -> list[Event]:
        """End a room's coalitions. The events take their position and time from `cause`."""
        return self._regrouping_events(self._relations.disband(room, reason), cause)

    def _compare(self, frame: Frame) -> Iterable[Event]:
        if (forecasts := frame.forecasts) is None:
            raise ValueError("the comparator needs a frame that the predictor has seen")
        rows = self.table.rows_for(frame)
        self._rules.refresh()
        status_counts = self._stats.count(frame, rows, forecasts)
        run = Run(frame, rows, forecasts, status_counts, np.zeros(len(rows)))
        if run.status_counts[RowStatus.REFUSED]:
            rows[forecasts["status"] == RowStatus.REFUSED] = -1
        updates = [update for check in self._checks for update in check.check(run)]
        culprits = [
            each for each in self._relations.check(run) if not self._signals.judges(each.row)
        ]
        return self._company.add_to(self._reporter.by_reading(updates, culprits, run), run)

    def _tick(self, tick: Frame) -> Iterable[Event]:
        now, after_outage = float(tick.arrival[0]), bool(tick.value[0])
        self._rules.refresh()
        updates = [
            *self._absence.tick(now, after_outage),
            *self._predictions.tick(now, after_outage),
            *self._late.tick(now),
        ]
        yield from self._reporter.by_name(updates, tick)
        yield self._stats.progress(int(tick.position[0]), now, after_outage)

    def _retire_evicted(self, rows: Ints, cause: Frame) -> Iterable[Event]:
        abnormal = rows[is_abnormal(self.table.columns["conditions"][rows])].tolist()
        updates = [(row, lambda report: self._retire(report, "eviction")) for row in abnormal]
        yield from self._reporter.by_name([*self._predictions.evict(rows), *updates], cause)
        yield from self._regrouping_events(self._relations.drop_evicted(rows), cause)

    def _add_prediction(self, prediction: Frame) -> Iterable[Event]:
        return self._predictions.add(int(self.table.rows_for(prediction)[0]), prediction)

    def _retire_stale(self, marker: Frame) -> Iterable[Event]:
        row = int(self.table.find(marker.names, marker.series)[0])
        if row < 0:
            return ()
        self._absence.stop_waiting(row)
        return self._reporter.by_name(
            [(row, lambda report: self._retire(report, "source"))], marker
        )

    def _apply_command(self, frame: Frame) -> Iterable[Event]:
        command: Command = frame.literal(0)
        if command["command"] == "set_rooms":
            if self._live_rooms.apply(command):
                self._relink_rules()
            return [_notice("", "", {"notice": "rooms", "set_rooms": command}, frame)]
        if command["command"] == "tune":
            if self._live_rooms.tune(command):
                self._relink_rules()
            return ()
        event_type, rows = split_name(frame.name(0))[1], addressed_rows(self.table, frame)
        if command["command"] == "explain":
            # A histogram's mean may be yet to come.
            explain(self.table, self.table.rows_for(frame) if event_type else rows, command)
        if command["command"] == "report_outlier" or command["command"] == "report_sibling":
            return self._reporter.by_name(reported_updates(rows, command), frame)
        if command["command"] == "report_offline":
            self._absence.expect_offline(rows, float(frame.arrival[0]), command["within_seconds"])
        if command["command"] == "accept_level":
            return self._accept(rows, command["until"], frame)
        if command["command"] == "watch_breach":
            self._limits.watch(rows)
        if command["command"] == "watch_faults" and event_type and len(rows):
            self._rules.refresh()
            self._departures.watch_faults(int(rows[0]), command["faults"])
        if command["command"] == "retire" or command["command"] == "unretire":
            return self._set_retired(rows, command, frame)
        if command["command"] == "feedback" and command["vote"] < 0:
            suspend = partial(self._relations.accept, math.inf)
            return self._reporter.by_name([(row, suspend) for row in rows.tolist()], frame)
        if command["command"] == "divide" and event_type and len(rows):
            return self._regrouping_events(self._relations.divide(int(rows[0]), command), frame)
        return ()

    def _relink_rules(self) -> None:
        self._rules.reset()
        self._rules.refresh()

    def _forward_notice(self, frame: Frame) -> list[NoticeEvent]:
        name, notice = frame.name(0), frame.literal(0)
        is_loss = notice.get("decision") == "rolled_back" and notice["details"].get("had_helped")
        if is_loss and (row := self.table.row(name)) >= 0:
            self._departures.relearn(row)
        return [_notice(*split_name(name), notice, frame)]

    def _accept(self, rows: Ints, until: float, frame: Frame) -> Iterable[Event]:
        def accept(report: SeriesReport) -> None:
            self._departures.accept(until, report)
            self._signals.accept(until, report)
            self._states.accept(until, report)
            self._relations.accept(until, report)

        abnormal = rows[is_abnormal(self.table.columns["conditions"][rows])]
        return self._reporter.by_name([(row, accept) for row in abnormal.tolist()], frame)

    def _set_retired(self, rows: Ints, command: Retire, frame: Frame) -> Iterable[Event]:
        conditions, retired = self.table.columns["conditions"], command["command"] == "retire"
        rows = rows[conditions["retirement_issued_at"][rows] < command["issued_at"]]
        conditions["retirement_issued_at"][rows] = command["issued_at"]
        if not retired:
            self._report_anew(rows[conditions["retired"][rows]], float(frame.arrival[0]))
        conditions["retired"][rows] = retired
        abnormal = rows[is_abnormal(conditions[rows])].tolist() if retired else []
        updates = [(row, lambda report: self._retire(report, "operator")) for row in abnormal]
        return self._reporter.by_name(updates, frame)

    def _report_anew(self, rows: Ints, now: float) -> None:
        """A fault that began during a retirement is a gap now, and not at its next reminder."""
        self.table.columns["limit_streaks"][rows] = 0
        self.table.columns["late"][rows] = 0
        self._absence.wait_anew(rows, now)

    def _retire(self, report: SeriesReport, by: Retirer) -> None:
        self.table.columns["limit_streaks"][report.row] = 0  # A later bad reading is a new gap.
        report.retire(by)

    def _regrouping_events(self, regrouping: Regrouping, cause: Frame) -> list[Event]:
        notices = [_notice(room, "", change, cause) for room, change in regrouping.changes]
        return [*self._reporter.by_name(regrouping.updates, cause), *notices]


def _notice(room: str, event_type: str, notice: Mapping[str, Any], cause: Frame) -> NoticeEvent:
    return {
        "type": "notice",
        "position": int(cause.position[0]),
        "room": room,
        "event_type": event_type,
        "arrival": float(cause.arrival[0]),
        "notice": dict(notice),
    }
