"""Notices `off_when` rules that have no effect, for `status` to warn of.

Nothing here is stored or changes a gap, so it knows only the readings since the service started.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from collective_ai.runtime.arrays import Floats, Records, Rows
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.series_rules import SeriesRules, means_off
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update

#: A field is missed once a series that depends on it has had this many readings.
PATIENCE_READINGS = 30
WARNINGS_MAX = 3

_SWITCH = np.dtype(
    [("value", "f8"), ("rule", "i4"), ("changes", "u4"), ("has_matched", "?")], align=True
)


class OffRuleWatch:
    """It runs as one of the checks, and follows each field that an `off_when` names."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self._switches: Records = np.zeros(0, _SWITCH)  # by table row; `rule` is 0 for others
        self._linked: tuple[int, int] | None = None

    def check(self, run: Run) -> Iterator[Update]:
        if self._rules.can_be_off:
            self._link()
            _follow(self._switches, self._rules.records, run.rows, run.frame.value, run.forecasts)
        return iter(())

    def warnings(self) -> list[str]:
        self._rules.refresh()
        if not self._rules.can_be_off:
            return []
        self._link()
        return [*islice(self._missing(), WARNINGS_MAX), *islice(self._unmatched(), WARNINGS_MAX)]

    def _link(self) -> None:
        """What was seen is kept while the table only grows."""
        linked, size = (self._rules.version, self._table.generation), self._table.size
        kept = self._switches if linked == self._linked else self._switches[:0]
        if len(kept) < size:
            links = self._rules.links[:size]
            governed = links[links["off_from"] > 0]
            self._switches = np.concatenate(
                [kept, np.zeros(size - len(kept), _SWITCH)], dtype=_SWITCH
            )
            self._switches["rule"][governed["off_from"] - 1] = governed["rule"]
            self._linked = linked

    def _missing(self) -> Iterator[str]:
        """Rooms inherit a rule, so it is enough that one of them has the field."""
        links, settings = self._rules.links[: self._table.size], self._rules.settings
        found = {
            settings[rule].off_when for rule in np.unique(links["rule"][links["off_from"] > 0])
        }
        is_old = self._table.columns["timing"]["readings"][: len(links)] >= PATIENCE_READINGS
        rules, firsts = np.unique(links["rule"][is_old], return_index=True)
        for rule, row in zip(rules, is_old.nonzero()[0][firsts], strict=True):
            if (field := settings[rule].off_field) and settings[rule].off_when not in found:
                found.add(settings[rule].off_when)
                room = split_name(self._table.names[row])[0]
                yield f"off_when never matches in {room}, which has no series {field!r}"

    def _unmatched(self) -> Iterator[str]:
        """A field that has never changed may be that of a machine that has never stopped."""
        switches = self._switches
        for row in ((switches["changes"] > 1) & ~switches["has_matched"]).nonzero()[0]:
            off_when = self._rules.settings[switches["rule"][row]].off_when
            if equals := [value for rule in off_when for value in rule.equals]:
                room, field = split_name(self._table.names[row])
                yield (
                    f"off_when has never matched in {room}: since this service started, "
                    f"{field!r} has changed, but never to {' or '.join(map(repr, equals))}"
                )


@borrowing_kernel
def _follow(
    switches: Records, rules: Records, rows: Rows, values: Floats, forecasts: Records
) -> None:
    for at in range(len(rows)):
        if rows[at] < 0 or forecasts[at].status == RowStatus.INVALID:
            continue
        switch = switches[rows[at]]
        if switch.rule and not switch.has_matched:
            switch.has_matched = means_off(rules[switch.rule], values[at])
            switch.changes += switch.changes == 0 or switch.value != values[at]
            switch.value = values[at]
