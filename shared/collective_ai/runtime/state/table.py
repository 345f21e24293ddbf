"""The state of a partition: one row per series.

A core keeps all its state here, so saving, eviction, handoff and a change in the number of
partitions are each written once. New series are appended, and the last rows fill the places of
those that are dropped.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Self, cast

import numpy as np
import orjson

from collective_ai.runtime.arrays import Floats, Mask, Records, Rows, State, grown, is_blank, opaque
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.name_table import NameIndex, Names
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.label_texts import LabelTexts
from collective_ai.runtime.state.strict import as_dtype, require_names

# A series has ended if it was marked stale or retired, and has not reported since.
LIFE = np.dtype([("last_arrival", "f8"), ("rows_seen", "i8"), ("has_ended", "?")], align=True)

_FIRST = np.zeros(1, np.int32)


class SparseColumn:
    """A large record that few series have: `records[slots[row]]`, where slot 0 means none."""

    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.slots: Rows = np.zeros(0, np.int32)
        self.records: Records = np.zeros(1, dtype)
        self._used = 1
        self._free: list[int] = []

    def put(self, row: int) -> int:
        """The row's slot; a new one is zeroed. `records` may move."""
        if not self.slots[row]:
            if not self._free:
                self._free.append(self._claim(1))
            self.slots[row] = self._free.pop()
        return int(self.slots[row])

    def remove(self, row: int) -> None:
        if slot := int(self.slots[row]):
            self.records[slot] = np.zeros((), self.records.dtype)
            self._free.append(slot)
            self.slots[row] = 0

    def remove_all(self, rows: Rows) -> None:
        slots = self.slots[rows]
        opaque(self.records)[slots[slots > 0]] = np.zeros((), opaque(self.records).dtype)
        self._free += slots[slots > 0].tolist()
        self.slots[rows] = 0

    def extend(self, rows: Rows, records: Records) -> None:
        """Give records to rows that have none."""
        first = self._claim(len(rows))
        self.slots[rows] = np.arange(first, first + len(rows))
        np.put(self.records, self.slots[rows], records)

    def _claim(self, count: int) -> int:
        self._used += count
        self.records = grown(self.records, self._used)
        return self._used - count


class SeriesTable:
    """Arrays may be longer than `size`, and move when rows are added: fetch them after."""

    def __init__(
        self,
        columns: Mapping[str, np.dtype[Any]],
        sparse: Mapping[str, np.dtype[Any]] | None = None,
        series_max: int = 2**30,
        state: State | None = None,
    ) -> None:
        self.series_max = series_max
        self.columns = {
            name: np.zeros(0, dtype) for name, dtype in {**columns, "life": LIFE}.items()
        }
        self.sparse = {name: SparseColumn(dtype) for name, dtype in (sparse or {}).items()}
        self.notes: dict[str, Any] = {}  # JSON by series name; dropped with the series' row
        self.labels = LabelTexts()  # kept only if there is a `labels` column
        self.totals: Counter[str] = Counter()  # added up when tables merge
        self.marks: dict[str, float] = {}  # named numbers; merging keeps the greater
        self.generation = 0  # goes up whenever rows are renumbered
        self.may_have_ended = False  # false saves looking for a series that has ended
        self._index = NameIndex()
        if state:
            self.absorb(state)

    @classmethod
    def like(cls, state: State) -> Self:
        """An empty table with the columns of a saved one."""

        def dtypes(kind: str) -> dict[str, np.dtype[Any]]:
            arrays = {key: part for key, part in state.items() if key.startswith(kind)}
            return {
                key.removeprefix(kind): cast(Records, part).dtype for key, part in arrays.items()
            }

        return cls(dtypes("column/"), dtypes("sparse/"))

    @property
    def size(self) -> int:
        return self._index.size

    @property
    def names(self) -> Names:
        return self._index.names

    def rows_for(self, frame: Frame) -> Rows:
        """Each frame row's table row, added if new; -1 once the table is full."""
        rows = self._place(frame.names, frame.series, self.series_max)
        if "labels" in self.columns:
            self.labels.record(self.columns["labels"], self.columns["life"], rows, frame)
        _record_arrivals(self.columns["life"], rows, frame.arrival)
        return rows

    def find(self, names: Names, wanted: Rows | None = None) -> Rows:
        """The rows of these names, or -1. Nothing is added."""
        return self._index.place(names, _all(names) if wanted is None else wanted, 0)

    def row(self, name: str, arrival: float | None = None) -> int:
        """One series' row, or -1. Given an arrival time, it counts as seen and is added if new."""
        if arrival is None:
            return int(self.find(Names.of([name]), _FIRST)[0])
        return int(self.rows_for(Frame.of([name], 0, arrival, 0.0))[0])

    def label_text(self, row: int) -> str:
        texts = self.labels.by_code
        return texts.get(int(self.columns["labels"]["code"][row]), "") if texts else ""

    def drop(self, dropped: Mask) -> None:
        """Forget those series. The last rows move into their places, and no other is copied."""
        gone, names = _chosen(dropped), self.names
        size = self.size - len(gone)
        holes, moved = gone[gone < size], _chosen(~dropped[size:]) + size
        for name in names.picked(gone)[0] if self.notes else ():
            self.notes.pop(name, None)
        for sparse in self.sparse.values():
            sparse.remove_all(gone)
        slots = [sparse.slots for sparse in self.sparse.values()]
        for array in (*map(opaque, self.columns.values()), *slots):
            array[holes] = array[moved]
            array[size : self.size].view(np.uint8)[:] = 0
        order = np.arange(size, dtype=np.int32)
        order[holes] = moved
        self._index = NameIndex()  # a new one, since caches compare the old names with the new
        self._index.place(names, order, size)
        self.generation += 1
        if self.labels.by_code:
            self.labels.keep_only(self.columns["labels"][:size])

    def save(self) -> State:
        """A copy of everything."""
        return self.export(np.ones(self.size, np.bool_), with_totals=True)

    def export(self, chosen: Mask, with_totals: bool = False) -> State:
        """A copy of those series, for `absorb`."""
        rows, names, notes = _chosen(chosen), self.names, self.notes
        if len(rows) < self.size:
            names, _ = names.picked(rows)
            noted = self.find(Names.of(notes)).tolist()
            notes = {
                n: notes[n] for n, row in zip(notes, noted, strict=True) if row >= 0 and chosen[row]
            }
        state: State = {
            "names/text": names.text.copy(),
            "names/offsets": names.offsets.copy(),
            "notes": orjson.dumps(notes),
            "marks": orjson.dumps(self.marks),
            "totals": orjson.dumps(self.totals if with_totals else {}),
        }
        if "labels" in self.columns:
            state["label_texts"] = self.labels.export(self.columns["labels"][rows])
        for name, column in self.columns.items():
            state[f"column/{name}"] = column.take(rows)
        for name, sparse in self.sparse.items():
            slots = sparse.slots[rows]
            state[f"owners/{name}"] = _chosen(slots > 0)
            state[f"sparse/{name}"] = sparse.records.take(slots[slots > 0])
        return state

    def absorb(self, state: State) -> None:
        """Add saved series, replacing any of the same name.

        Raises `Incompatible`, and changes nothing, unless columns and fields match by name.
        """
        parts: dict[str, Any] = state | self._matching_columns(state)
        names = Names.hashed(parts["names/text"], parts["names/offsets"])
        known = self.find(names)
        if (known >= 0).any():
            self.drop(np.isin(np.arange(self.size), known))
        rows = self._place(names, _all(names), self.size + len(names))
        for name, column in self.columns.items():
            if not is_blank(parts[f"column/{name}"]):  # Writing its zeros would take memory.
                np.put(column, rows, parts[f"column/{name}"])
        for name, sparse in self.sparse.items():
            sparse.extend(rows[parts[f"owners/{name}"]], parts[f"sparse/{name}"])
        self.may_have_ended = True
        if "labels" in self.columns:
            self.labels.absorb(parts["label_texts"])
        self.notes |= orjson.loads(parts["notes"])
        self.totals.update(orjson.loads(parts["totals"]))
        for name, mark in orjson.loads(parts["marks"]).items():
            self.marks[name] = max(mark, self.marks.get(name, mark))

    def _matching_columns(self, state: State) -> State:
        dtypes = {f"column/{name}": column.dtype for name, column in self.columns.items()}
        dtypes |= {f"sparse/{name}": each.records.dtype for name, each in self.sparse.items()}
        stored = [key for key in state if key.startswith(("column/", "sparse/"))]
        require_names(stored, dtypes, "table")
        return {key: as_dtype(cast(Records, state[key]), dtypes[key], key) for key in dtypes}

    def _place(self, names: Names, wanted: Rows, size_max: int) -> Rows:
        rows = self._index.place(names, wanted, size_max)
        if self.size > len(self.columns["life"]):
            for name, column in self.columns.items():
                self.columns[name] = grown(column, self.size)
            for sparse in self.sparse.values():
                sparse.slots = grown(sparse.slots, len(self.columns["life"]))
        return rows


def _all(names: Names) -> Rows:
    return np.arange(len(names), dtype=np.int32)


def _chosen(mask: Mask) -> Rows:
    return mask.nonzero()[0].astype(np.int32)


@borrowing_kernel
def _record_arrivals(life: Records, rows: Rows, arrivals: Floats) -> None:
    for at in range(len(rows)):
        if rows[at] >= 0:
            series = life[rows[at]]
            series["last_arrival"] = max(series["last_arrival"], arrivals[at])
            series["rows_seen"] += 1
            series["has_ended"] = False
