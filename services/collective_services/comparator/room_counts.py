"""Readings per room, for the metrics. This is not state: a restart begins the counts again."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from collective_ai.runtime.arrays import Ints, Rows, grown
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.table import SeriesTable


class RoomCounts:
    """Kernels count by table row. A row's room is looked at once, when it is first added up."""

    def __init__(self, table: SeriesTable, room_label: Callable[[str], str]) -> None:
        self._table, self._room_label = table, room_label
        self._label_numbers: dict[str, int] = {}  # from 1
        self._by_label: Counter[str] = Counter()
        self._begin()

    def _begin(self) -> None:
        self._names, self._generation = self._table.names, self._table.generation
        self._counts: Ints = np.zeros(self._table.size, np.int64)
        self._labels: Rows = np.zeros(self._table.size, np.int32)

    def by_row(self) -> Ints:
        """The array in which to count, for the table as it is now."""
        table = self._table
        if table.generation != self._generation:
            self._add_up()
            now_at, labels = table.find(self._names), self._labels[: len(self._names)]
            self._begin()
            self._labels[now_at[now_at >= 0]] = labels[now_at >= 0]
        elif table.size != len(self._names):
            self._names = table.names
            self._counts = grown(self._counts, table.size)
            self._labels = grown(self._labels, table.size)
        return self._counts

    def take(self) -> dict[str, int]:
        self._add_up()
        counts, self._by_label = self._by_label, Counter()
        return counts

    def _add_up(self) -> None:
        rows = self._counts[: len(self._names)].nonzero()[0]
        if len(new := rows[self._labels[rows] == 0]):
            keys = self._names.room_keys[new]
            _, first, which = np.unique(keys, return_index=True, return_inverse=True)
            self._labels[new] = np.array([self._number(row) for row in new[first].tolist()])[which]
        sums = np.bincount(self._labels[rows], self._counts[rows])[1:].tolist()
        for label, count in zip(self._label_numbers, sums, strict=False):
            if count:
                self._by_label[label] += int(count)
        self._counts[rows] = 0

    def _number(self, row: int) -> int:
        label = self._room_label(split_name(self._names[row])[0])
        return self._label_numbers.setdefault(label, len(self._label_numbers) + 1)
