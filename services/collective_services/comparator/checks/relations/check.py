"""Readings that do not fit those of the series that they move with."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import CoalitionChange, Divide, Relation
from collective_ai.runtime.settings.coalitions import MEMBERS_MAX
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.absence import DELTA_MIN
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.relations.changes import (
    change,
    changes,
    identify,
    members_of,
)
from collective_services.comparator.checks.relations.membership import (
    CoalitionMembership,
    coalitions_among,
)
from collective_services.comparator.checks.relations.rounds import (
    ROUND_FINDING,
    RelationState,
    RoundOutcome,
    is_locked,
    judge,
)
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport

#: The time of the latest division that a series was part of.
LAST_DIVISION = np.dtype([("time", "f8")])


class CulpritUpdate(NamedTuple):
    """An update for the member at fault, which need not be the one whose reading came last."""

    at: int
    row: int
    readings_seen: int
    cadence_seconds: float
    actual: float
    update: Callable[[SeriesReport], None]


class Regrouping(NamedTuple):
    """Changes, each with its room, and the updates of conditions that end with their relations."""

    changes: list[tuple[str, CoalitionChange]]
    updates: list[Update]


class RelationCheck:
    """The `member` and `last_division` columns of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self.membership = CoalitionMembership(table)

    def check(self, run: Run) -> Iterator[CulpritUpdate]:
        if (kernel_arrays := self.membership.kernel_arrays()) is None:
            return
        findings = np.empty(len(run.rows), ROUND_FINDING)
        room_rules = (self._rules.records, self._rules.links)
        count = judge(kernel_arrays, room_rules, run.rows, run.frame.ts, run.forecasts, findings)
        for found in findings[:count].copy():
            row = int(self.membership.owners[found["slot"]])
            coalition = self.membership.state_of(row)
            member = self.membership.column.records[found["slot"]]
            evidence = _evidence(found, float(coalition["confidence"]), bool(member["is_rate"]))
            update = partial(_report_outcome, RoundOutcome(found["outcome"]), evidence)
            at, rounds, actual = int(found["index"]), int(found["rounds"]), float(found["actual"])
            yield CulpritUpdate(at, row, rounds, float(coalition["cadence"]), actual, update)

    def accept(self, until: float, report: SeriesReport) -> None:
        """Mark the relation out of date: it gives no more gaps, and the learner may replace it."""
        if not report.coalition_id:
            return
        coalition = self.membership.state_of(report.row)
        slot = self.membership.column.slots[report.row]
        is_culprit = coalition["culprit"] == self.membership.column.records["number"][slot]
        if coalition["state"] != RelationState.HOLDS and is_culprit and coalition["since"] <= until:
            coalition["state"] = RelationState.UNPROVEN
            report.settle(Condition.OUT_OF_RELATION)

    def divide(self, addressee: int, command: Divide) -> Regrouping:
        """Replace a room's coalitions, except those whose relation broke recently."""
        table, names, time = self._table, self._table.names, command["time"]
        room = split_name(names[addressee])[0]
        rows = (names.room_keys == names.room_keys[addressee]).nonzero()[0]
        if time <= table.columns["last_division"]["time"][rows].max():
            return Regrouping([], [])
        table.columns["last_division"]["time"][rows] = time
        free = {split_name(names[row])[1]: row for row in rows.tolist()}
        old, updates = {}, []
        suspended: set[int] = set()
        for key, member_rows in coalitions_among(self.membership.column, rows).items():
            members = [split_name(names[row])[1] for row in member_rows]
            if is_locked(coalition := self.membership.state_of(member_rows[0]), time):
                for member in members:
                    del free[member]
            else:
                old[key] = members
                suspended.update(member_rows if coalition["state"] != RelationState.HOLDS else ())
                updates += self._remove_members(member_rows)
        relations = [each for each in command["relations"] if _is_available(each, free)]
        new = identify(room, old, relations, time)
        for key, relation in new.items():
            member_rows = [free[member] for member in members_of(relation)]
            self.membership.add(key, member_rows, relation, time)
            if suspended.intersection(member_rows):
                self.membership.state_of(member_rows[0])["state"] = RelationState.UNPROVEN
        return Regrouping([(room, each) for each in changes(old, new, command)], updates)

    def drop_evicted(self, rows: Ints) -> Regrouping:
        """Dissolve the coalitions of series that are about to be evicted."""
        column = self.membership.column
        member_rows = column.slots[: self._table.size].nonzero()[0]
        ids = column.records["coalition"][column.slots[member_rows]]
        broken = member_rows[np.isin(ids, ids[np.isin(member_rows, rows)])]
        return self._dissolve(broken, "A member stopped reporting.")

    def disband(self, room: str, cause: str) -> Regrouping:
        """Dissolve every coalition in a room and below it."""
        return self._dissolve(self._table.names.under(room).nonzero()[0], cause)

    def _dissolve(self, among: Ints, cause: str) -> Regrouping:
        names, column = self._table.names, self.membership.column
        regrouping = Regrouping([], [])
        for key, rows in coalitions_among(column, among).items():
            members = [split_name(names[row])[1] for row in rows]
            time = float(column.records["ts"][column.slots[rows]].max())
            dissolution = change("dissolve", key, members, [], cause, time)
            regrouping.changes.append((split_name(names[rows[0]])[0], dissolution))
            regrouping.updates.extend(self._remove_members(rows))
        return regrouping

    def _remove_members(self, rows: list[int]) -> list[Update]:
        for row in rows:
            self.membership.column.remove(row)
        troubles = self._table.columns["conditions"]["active"]
        settle = partial(SeriesReport.settle, condition=Condition.OUT_OF_RELATION)
        return [(row, settle) for row in rows if int(troubles[row]) & Condition.OUT_OF_RELATION]


def _is_available(relation: Relation, free: dict[str, int]) -> bool:
    members = members_of(relation)
    return 2 <= len(members) <= MEMBERS_MAX and all(member in free for member in members)


def _evidence(found: Record, confidence: float, is_rate: bool) -> GapDetails:
    return GapDetails(
        "relation",
        max(DELTA_MIN, 1 - 1 / max(found["score"], 1.0)),
        confidence,
        actual=found["actual"],
        predicted=found["implied"],
        lower=found["implied"] - found["half_width"],
        upper=found["implied"] + found["half_width"],
        is_rate=is_rate,
    )


def _report_outcome(outcome: RoundOutcome, evidence: GapDetails, report: SeriesReport) -> None:
    if outcome == RoundOutcome.GAP:
        report.gap(Condition.OUT_OF_RELATION, evidence)
    elif outcome == RoundOutcome.ONGOING:
        report.ongoing(Condition.OUT_OF_RELATION, evidence)
    elif outcome == RoundOutcome.RECOVERED:
        report.end(Condition.OUT_OF_RELATION)
    elif outcome == RoundOutcome.SETTLED:
        report.settle(Condition.OUT_OF_RELATION)
    else:
        report.returned()
