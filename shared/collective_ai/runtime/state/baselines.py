"""State that a series has once, or once for each mode of its machine.

Forecasters and detectors know nothing of modes or restarts. They are given an array of states and,
for each reading, an index into it.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Ints, Mask, Records, Rows
from collective_ai.runtime.forecasting.status import FRESH, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.table import SeriesTable, SparseColumn

#: A further mode replaces the least recently used one.
MODES_MAX = 16


class Batch(NamedTuple):
    """The input of one kernel call. `indexes[i]` is -1 where reading `i` is not part of it."""

    states: Records
    indexes: Ints
    by_mode: bool


def per_mode(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The sparse column that goes with a dense column of this dtype."""
    return np.dtype([("modes", dtype, MODES_MAX)])


def give_records(column: SparseColumn, rows: Rows) -> None:
    """Give a zeroed record to each of these rows that has none."""
    for row in dict.fromkeys(rows[column.slots[rows] == 0].tolist()):
        column.put(row)


class Baselines:
    """A table's dense and sparse columns of one name."""

    def __init__(self, table: SeriesTable, name: str, also_flagged: int = 0) -> None:
        """Readings with a flag in `also_flagged` are batched as if they were judged."""
        self._table, self._name, self._also_flagged = table, name, also_flagged

    def batches(
        self, rows: Rows, forecasts: Records, on_restart: Callable[[Ints], None] = lambda _: None
    ) -> Iterator[Batch]:
        """The judged readings in batches, split where a flag restarts a state, which zeroes it.

        Finish with each batch before taking the next.
        """
        plain = np.empty(len(rows), np.int64)
        in_modes, restarts = _plain_rows(rows, forecasts, self._also_flagged, plain)
        states = self._table.columns[self._name]
        if not in_modes and not restarts:
            yield Batch(states, plain, False)
            return
        modes = forecasts["mode"].astype(np.int64)
        for indexes in _between_restarts(
            states, np.where(modes, -1, rows), plain >= 0, forecasts, on_restart
        ):
            yield Batch(states, indexes, False)
        if in_modes:
            column = self._table.sparse[self._name]
            give_records(column, rows[modes > 0])
            states = column.records["modes"].reshape(-1)
            owners = np.where(modes, column.slots[rows] * MODES_MAX + modes - 1, -1)
            for indexes in _between_restarts(states, owners, plain >= 0, forecasts, lambda _: None):
                yield Batch(states, indexes, True)

    def of(self, row: int) -> list[Records]:
        """A view of each state that a series has; a forecast's `mode` indexes the list."""
        found = [self._table.columns[self._name][row : row + 1]]
        column = self._table.sparse[self._name]
        if slot := column.slots[row]:
            found += np.split(column.records["modes"][slot], MODES_MAX)
        return found


def _between_restarts(
    states: Records,
    owners: Rows | Ints,
    judged: Mask,
    forecasts: Records,
    on_restart: Callable[[Ints], None],
) -> Iterator[Ints]:
    """Each batch has every state's readings up to its next restart; then all those restart."""
    pending = owners.astype(np.int64)
    restarts = (((forecasts["flags"] & FRESH) > 0) & (pending >= 0)).nonzero()[0]
    while len(restarts):
        restarting, first = np.unique(pending[restarts], return_index=True)
        which = np.searchsorted(restarting, pending).clip(max=len(restarting) - 1)
        later = (restarting[which] == pending) & (np.arange(len(pending)) >= restarts[first][which])
        yield np.where(judged & ~later, pending, -1)
        states[restarting] = np.zeros((), states.dtype)
        on_restart(restarting)
        pending, restarts = np.where(later, pending, -1), np.delete(restarts, first)
    yield np.where(judged, pending, -1)


@borrowing_kernel
def _plain_rows(rows: Rows, forecasts: Records, also_flagged: int, plain: Ints) -> tuple[int, int]:
    in_modes = restarts = 0
    for at in range(len(rows)):
        forecast = forecasts[at]
        is_wanted = forecast["status"] == RowStatus.JUDGED or forecast["flags"] & also_flagged > 0
        plain[at] = rows[at] if is_wanted else -1
        in_modes += forecast["mode"] > 0
        restarts += forecast["flags"] & FRESH > 0
    return in_modes, restarts
