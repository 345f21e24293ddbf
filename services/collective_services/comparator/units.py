"""Each series' unit, for its gaps to show."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.state.units import UNIT_TEXT, unit_changes, unit_text
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.report import SeriesReport

UNIT_CODE = np.dtype([("code", "u4")])
UNIT = np.dtype([("text", UNIT_TEXT)])


class SeriesUnits:
    """The `unit_code` and `unit` columns of a table. It runs before the checks, as one of them."""

    def __init__(self, table: SeriesTable) -> None:
        self._table = table

    def check(self, run: Run) -> Iterator[Update]:
        codes = self._table.columns["unit_code"]["code"]
        for at, unit in unit_changes(codes, run.rows, run.frame):
            yield at, partial(self._change, unit)

    def of(self, row: int) -> str | None:
        column = self._table.sparse["unit"]
        return unit_text(column.records["text"][column.slots[row]])

    def _change(self, unit: bytes, report: SeriesReport) -> None:
        column = self._table.sparse["unit"]
        slot = column.put(report.row)
        column.records["text"][slot], report.unit = unit, unit_text(unit)
