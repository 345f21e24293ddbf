"""What series' names suggest about them, worked out once for each and kept in a column."""

import re
from collections.abc import Callable

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.state.table import SeriesTable

NAME_HINT = np.dtype([("hint", "u1"), ("is_set", "?")])
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|%")


def words_of(text: str) -> set[str]:
    """In lower case, whether they are joined as `free_bytes`, `free.bytes` or `FreeBytes`."""
    return set(" ".join(_WORD.findall(text)).lower().split())


class NameHints:
    """A table's `name_hint` column. `hint_of` gives a small number for a series name."""

    def __init__(self, table: SeriesTable, hint_of: Callable[[str], int]) -> None:
        self._table, self._hint_of = table, hint_of
        self._size, self._generation = 0, table.generation

    def refreshed(self) -> Records:
        """The column, with a hint for every row."""
        table = self._table
        hints = table.columns["name_hint"]
        first = self._size if table.generation == self._generation else 0
        if first < table.size:
            names = table.names
            rows = (~hints["is_set"][first : table.size]).nonzero()[0] + first
            hints["hint"][rows] = [self._hint_of(names[row]) for row in rows.tolist()]
            hints["is_set"][rows] = True
        self._size, self._generation = table.size, table.generation
        return hints
