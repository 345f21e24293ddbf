"""Sorts the checks' updates, and applies those of one reading or series to one `SeriesReport`.

So events come out in log order however the readings were framed.
"""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter

from collective_ai.runtime.forecasting.status import Nature
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.protocol.events import Event, finite
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.absence import AbsenceCheck
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.relations.check import (
    CulpritUpdate,
    RelationCheck,
)
from collective_services.comparator.report import SeriesReport, timeliness_at
from collective_services.comparator.units import SeriesUnits


class Reporter:
    def __init__(
        self,
        table: SeriesTable,
        units: SeriesUnits,
        relations: RelationCheck,
        absence: AbsenceCheck,
    ) -> None:
        self._table, self._units, self._relations, self._absence = table, units, relations, absence

    def by_reading(
        self, updates: list[Update], culprits: list[CulpritUpdate], run: Run
    ) -> list[Event]:
        """For updates by a reading's index in its run."""
        # Even keys are updates of the reading's own series. The odd key after each is for the
        # coalition member that the same reading showed to be at fault.
        by_key = {2 * each.at + 1: each for each in culprits}
        keyed = [(2 * at, update) for at, update in updates]
        keyed += [(key, each.update) for key, each in by_key.items()]

        def open_report(key: int) -> SeriesReport:
            if key in by_key:
                return self._report_on_culprit(run, by_key[key])
            return self._report_on_reading(run, key // 2)

        return self._events(keyed, open_report)

    def by_name(self, updates: list[Update], cause: Frame) -> list[Event]:
        """For updates by table row. They are sorted by name, as rows differ between replicas."""
        if not updates:
            return []
        names = self._table.names
        rows = sorted({row for row, _ in updates}, key=names.__getitem__)
        ranks = {row: rank for rank, row in enumerate(rows)}
        ranked = [(ranks[row], update) for row, update in updates]
        return self._events(ranked, lambda rank: self._report_on_series(rows[rank], cause))

    def _events(
        self, updates: list[Update], open_report: Callable[[int], SeriesReport]
    ) -> list[Event]:
        events: list[Event] = []
        for index, together in groupby(sorted(updates, key=itemgetter(0)), itemgetter(0)):
            report = open_report(index)
            report.unit = self._units.of(report.row)
            report.label_text = self._table.label_text(report.row)
            report.coalition_id = self._relations.membership.coalition_of(report.row)
            for _, update in together:
                update(report)
            events += report.close()
        if events:
            self._table.totals["gaps"] += sum(event["type"] == "gap" for event in events)
        return events

    def _report_on_reading(self, run: Run, at: int) -> SeriesReport:
        frame, row, name = run.frame, int(run.rows[at]), run.frame.name(at)
        readings_seen, cadence_seconds = self._absence.snapshots[at].item()
        return SeriesReport(
            name,
            row,
            self._table.columns["conditions"][row],
            int(frame.position[at]),
            float(frame.ts[at]),
            float(frame.arrival[at]),
            readings_seen,
            cadence_seconds,
            actual=finite(run.forecasts["observed"][at]),
            timeliness=timeliness_at(run.forecasts, at),
            angle_as_sent=float(frame.value[at])
            if int(run.forecasts["nature"][at]) == Nature.ANGLE
            else None,
        )

    def _report_on_culprit(self, run: Run, culprit_update: CulpritUpdate) -> SeriesReport:
        frame = run.frame
        return SeriesReport(
            self._table.names[culprit_update.row],
            culprit_update.row,
            self._table.columns["conditions"][culprit_update.row],
            int(frame.position[culprit_update.at]),
            float(frame.ts[culprit_update.at]),
            float(frame.arrival[culprit_update.at]),
            culprit_update.readings_seen,
            culprit_update.cadence_seconds,
            actual=culprit_update.actual,
            timeliness=timeliness_at(run.forecasts, culprit_update.at),
        )

    def _report_on_series(self, row: int, cause: Frame) -> SeriesReport:
        timing = self._table.columns["timing"][row]
        return SeriesReport(
            self._table.names[row],
            row,
            self._table.columns["conditions"][row],
            int(cause.position[0]),
            float(timing["ts"]),
            float(cause.arrival[0]),
            int(timing["readings"]),
            float(timing["cadence"]),
        )
