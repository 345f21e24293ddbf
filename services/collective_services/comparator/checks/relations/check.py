"""Readings that do not fit those of the series that they move with."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.relations import MEMBERS_MAX
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import CoalitionChange, Divide, Relation
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable, SparseColumn
from collective_services.comparator.checks.relations.changes import (
    change,
    changes,
    identify,
    members_of,
)
from collective_services.comparator.checks.relations.roster import Roster, coalitions_among
from collective_services.comparator.checks.relations.rounds import (
    FINDING,
    News,
    State,
    is_kept,
    judge,
)
from collective_services.comparator.checks.silence import DELTA_MIN
from collective_services.comparator.report import Evidence, Finding, Report, Run, Trouble

#: The time of the latest division that a series was part of.
DIVIDED = np.dtype([("time", "f8")])


class Blame(NamedTuple):
    """A finding about a series that need not be the one whose reading revealed it."""

    at: int
    row: int
    readings_seen: int
    cadence_seconds: float
    unit: str | None
    actual: float
    tell: Callable[[Report], None]


class Regrouping(NamedTuple):
    """Changes, each with its room, and the troubles that end with their relations."""

    changes: list[tuple[str, CoalitionChange]]
    findings: list[Finding]


class Relations:
    """The `seat` and `divided` columns of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self.roster = Roster(table)

    def examine(self, run: Run) -> Iterator[Blame]:
        if (seating := self.roster.seating()) is None:
            return
        findings, ruling = (
            np.empty(len(run.rows), FINDING),
            (self._rules.records, self._rules.links),
        )
        count = judge(seating, ruling, run.rows, run.frame.ts, run.forecasts, findings)
        for found in findings[:count].copy():
            row = int(self.roster.owners[found["slot"]])
            tie, seat = self.roster.tie_of(row), self.roster.column.records[found["slot"]]
            evidence = _evidence(found, float(tie["confidence"]), bool(seat["is_rate"]))
            unit = seat["unit"].decode(errors="ignore") or None
            tell = partial(_tell, News(found["news"]), evidence)
            at, rounds, actual = int(found["index"]), int(found["rounds"]), float(found["actual"])
            yield Blame(at, row, rounds, float(tie["cadence"]), unit, actual, tell)

    def accept(self, until: float, report: Report) -> None:
        """The relation is out of date: it says no more, and the learner may replace it."""
        if not report.coalition_id:
            return
        tie, seat = self.roster.tie_of(report.row), self.roster.column.slots[report.row]
        is_culprit = tie["culprit"] == self.roster.column.records["number"][seat]
        if tie["state"] != State.HOLDS and is_culprit and tie["since"] <= until:
            tie["state"] = State.UNPROVEN
            report.settle(Trouble.OUT_OF_RELATION)

    def divide(self, addressee: int, command: Divide) -> Regrouping:
        """Seat a room anew, except for coalitions whose break is recent."""
        table, names, time = self._table, self._table.names, command["time"]
        room = split_name(names[addressee])[0]
        rows = (names.room_keys == names.room_keys[addressee]).nonzero()[0]
        if time <= table.columns["divided"]["time"][rows].max():
            return Regrouping([], [])
        table.columns["divided"]["time"][rows] = time
        free = {split_name(names[row])[1]: row for row in rows.tolist()}
        old, findings = {}, []
        doubted: set[int] = set()
        for key, seated in coalitions_among(self.roster.column, rows).items():
            members = [split_name(names[row])[1] for row in seated]
            if is_kept(tie := self.roster.tie_of(seated[0]), time):
                for member in members:
                    del free[member]
            else:
                old[key] = members
                doubted.update(seated if tie["state"] != State.HOLDS else ())
                findings += self._unseat(seated)
        relations = [each for each in command["relations"] if _is_seatable(each, free)]
        new = identify(room, old, relations, time)
        for key, relation in new.items():
            seated = [free[member] for member in members_of(relation)]
            self.roster.seat(key, seated, relation, time)
            if doubted.intersection(seated):
                self.roster.tie_of(seated[0])["state"] = State.UNPROVEN
        return Regrouping([(room, each) for each in changes(old, new, command)], findings)

    def bereave(self, names: Names, column: SparseColumn) -> Regrouping:
        """Dissolve the coalitions that an eviction broke up, given the table as it was before."""
        seated = column.slots[: len(names)].nonzero()[0]
        ids = column.records["coalition"][column.slots[seated]]
        is_gone = self._table.find(names, seated.astype(np.int32)) < 0
        broken = seated[np.isin(ids, ids[is_gone])]
        return self._dissolve(names, column, broken, "A member stopped reporting.")

    def disband(self, room: str, cause: str) -> Regrouping:
        """Dissolve every coalition in a room and below it."""
        names = self._table.names
        return self._dissolve(names, self.roster.column, names.under(room).nonzero()[0], cause)

    def _dissolve(self, names: Names, column: SparseColumn, among: Ints, cause: str) -> Regrouping:
        regrouping = Regrouping([], [])
        for key, rows in coalitions_among(column, among).items():
            members = [split_name(names[row])[1] for row in rows]
            time = float(column.records["ts"][column.slots[rows]].max())
            dissolution = change("dissolve", key, members, [], cause, time)
            regrouping.changes.append((split_name(names[rows[0]])[0], dissolution))
            left = self._table.find(names, np.array(rows, np.int32))
            regrouping.findings.extend(self._unseat(left[left >= 0].tolist()))
        return regrouping

    def _unseat(self, rows: list[int]) -> list[Finding]:
        for row in rows:
            self.roster.column.remove(row)
        troubles = self._table.columns["standing"]["troubles"]
        settle = partial(Report.settle, trouble=Trouble.OUT_OF_RELATION)
        return [(row, settle) for row in rows if int(troubles[row]) & Trouble.OUT_OF_RELATION]


def _is_seatable(relation: Relation, free: dict[str, int]) -> bool:
    members = members_of(relation)
    return 2 <= len(members) <= MEMBERS_MAX and all(member in free for member in members)


def _evidence(found: Record, confidence: float, is_rate: bool) -> Evidence:
    return Evidence(
        "relation",
        max(DELTA_MIN, 1 - 1 / max(found["score"], 1.0)),
        confidence,
        actual=found["actual"],
        predicted=found["implied"],
        lower=found["implied"] - found["half_width"],
        upper=found["implied"] + found["half_width"],
        is_rate=is_rate,
    )


def _tell(news: News, evidence: Evidence, report: Report) -> None:
    if news == News.GAP:
        report.gap(Trouble.OUT_OF_RELATION, evidence)
    elif news == News.ONGOING:
        report.lasts(Trouble.OUT_OF_RELATION, evidence)
    elif news == News.RECOVERED:
        report.end(Trouble.OUT_OF_RELATION)
    elif news == News.SETTLED:
        report.settle(Trouble.OUT_OF_RELATION)
    else:
        report.returned()
