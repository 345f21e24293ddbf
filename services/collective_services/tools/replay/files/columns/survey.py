"""Measures what splitting a file's rows by a column would do to their times and values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from duckdb import DuckDBPyConnection

from collective_ai.runtime.arrays import Floats, Ints, Mask

SURVEY_ROWS = 100_000
VALUES_SURVEYED_MAX = 4
SPANS = 1024  # A longer file is cut into this many spans of time, of which some are surveyed.
_PLAIN_NUMBER = re.compile(r"-?[0-9]+([.,][0-9]+)?")


@dataclass(frozen=True)
class Grouping:
    """Rows in the file's order, each in one group, as if each group were a series."""

    group: Ints
    ts: Floats
    values: list[Floats]

    @cached_property
    def count(self) -> int:
        return int(self.group.max()) + 1

    @cached_property
    def by_file(self) -> Ints:
        return self.group.argsort(kind="stable")

    @cached_property
    def by_time(self) -> Ints:
        return np.lexsort((self.ts, self.group))

    @cached_property
    def times_by_group(self) -> Ints:
        """How many distinct times each group has."""
        later = self.group[self.by_time][1:][self._is_inside]
        return 1 + np.bincount(later[self._steps(self.ts) > 0], minlength=self.count)

    @property
    def times(self) -> int:
        return int(self.times_by_group.sum())

    @cached_property
    def steps_back(self) -> int:
        """How often time runs against the file's direction, which may be newest first."""
        steps = np.diff(self.ts[self.by_file])[self._is_inside]
        return int(min((steps < 0).sum(), (steps > 0).sum()))

    @cached_property
    def irregularity(self) -> float:
        """How much one step of time differs from the next, as a share of the mean step."""
        steps = self._steps(self.ts)
        if len(steps) < 2 or not steps.any():
            return 0.0
        return float(np.quantile(abs(np.diff(steps)), 0.75) / steps.mean())

    @cached_property
    def roughness(self) -> Floats:
        """The mean step of each column of values."""
        steps = [abs(self._steps(values)) for values in self.values]
        return np.array([each[np.isfinite(each)].sum() / max(len(each), 1) for each in steps])

    @cached_property
    def _is_inside(self) -> Mask:
        """For neighbours in `by_file` or `by_time`, whether they are of one group."""
        return np.equal(np.diff(np.sort(self.group)), 0)

    def _steps(self, column: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return np.diff(column[self.by_time])[self._is_inside]


@dataclass(frozen=True)
class Split:
    """One grouping, and the finer one that a further column gives."""

    whole: Grouping
    parts: Grouping
    own_values: list[int]  # where that column is itself among the values

    @property
    def recurs(self) -> bool:
        """Whether the parts have several rows each, as series do and remarks do not."""
        return len(self.parts.ts) >= 2 * self.parts.count

    @property
    def density(self) -> float:
        """1 if each part has a row at each time, and near 0 if the column is a measurement."""
        return (self.parts.times / self.whole.times) / (self.parts.count / self.whole.count)

    @property
    def shared_times(self) -> float:
        """The share of the smaller parts' times at which another part has a row too."""
        smaller = self.parts.times - self._per_whole(np.maximum, self.parts.times_by_group).sum()
        return (self.parts.times - self.whole.times) / max(int(smaller), 1)

    @property
    def mixing(self) -> float:
        """How often the part changes through time: about 1 if shuffled, near 0 for a state."""
        sizes = np.bincount(self.parts.group)
        rows = self._per_whole(np.add, sizes)
        by_chance = (rows - self._per_whole(np.add, sizes**2) / rows).sum()
        return self._changes(self.whole.by_time) / float(by_chance)

    @property
    def is_stacked(self) -> bool:
        """Whether the parts follow one another in the file, and each goes over the same period."""
        in_file, in_time = self._changes(self.whole.by_file), self._changes(self.whole.by_time)
        return self.parts.steps_back < self.whole.steps_back and 2 * in_file <= in_time

    @property
    def takes_turns(self) -> bool:
        """Whether the parts come round in a fixed order, as a logger polls its channels."""
        turns = self.parts.group[self.whole.by_time]
        period = round(self.parts.count / self.whole.count)
        if len(turns) <= 2 * period or self._changes(self.whole.by_time) < len(turns) / 2:
            return False
        return bool(np.mean(turns[period:] == turns[:-period]) > 0.9)

    @property
    def is_steadier(self) -> bool:
        """Whether each part keeps a cadence that the whole lacks."""
        return 4 * self.parts.irregularity < self.whole.irregularity and len(self.parts.ts) > 5

    @property
    def is_smoother(self) -> bool:
        """Whether some value jumps about only because the parts lie at different levels."""
        is_smoother = 3 * self.parts.roughness < self.whole.roughness
        return bool(np.delete(is_smoother, self.own_values).any())

    def _changes(self, order: Ints) -> int:
        return int(np.count_nonzero(np.diff(self.parts.group[order]))) - (self.whole.count - 1)

    def _per_whole(self, combine: np.ufunc, per_part: Ints) -> Ints:
        whole_of = np.zeros(self.parts.count, np.int64)
        whole_of[self.parts.group] = self.whole.group
        combined = np.zeros(self.whole.count, np.int64)
        combine.at(combined, whole_of, per_part)
        return combined


class Survey:
    """`rows` is a query with `ts`. The other arguments are expressions over it."""

    def __init__(
        self,
        database: DuckDBPyConnection,
        rows: str,
        label: str,
        cells: Sequence[str],
        values: Sequence[str],
    ) -> None:
        selected = [f"hash({cell}) AS k{at}" for at, cell in enumerate([label, *cells])]
        selected += [f"coalesce({value}, 'NaN') AS v{at}" for at, value in enumerate(values)]
        database.execute(f"""CREATE OR REPLACE TEMP TABLE survey AS
            SELECT ts, {", ".join(selected)} FROM ({rows}) WHERE ts IS NOT NULL""")
        chosen = _chosen_spans(database, len(cells))
        # A row that is there twice, as where exports overlap, tells nothing.
        found = database.sql(f"""SELECT min(rowid) AS id, * FROM survey WHERE {chosen}
            GROUP BY ALL ORDER BY id LIMIT {3 * SURVEY_ROWS}""").fetchnumpy()
        database.execute("DROP TABLE survey")
        self._ts = np.asarray(found["ts"])
        self._codes = [_dense(np.asarray(found[f"k{at}"])) for at in range(len(cells) + 1)]
        self._values = [np.asarray(found[f"v{at}"]) for at in range(len(values))]
        self.rows = len(self._ts)
        self.grouped = cache(self._grouped)

    def varies(self, cell: int) -> bool:
        return bool(self._codes[cell + 1].any())

    def _grouped(self, *cells: int) -> Grouping:
        """The rows by their label and by the cells of these indexes."""
        if not cells:
            return Grouping(self._codes[0], self._ts, self._values)
        group = self.grouped(*cells[:-1]).group * self.rows + self._codes[cells[-1] + 1]
        return Grouping(_dense(group), self._ts, self._values)


def split_of_sample(cells: list[str], values: list[list[str]]) -> Split:
    """A file's first rows by these cells, before their times are read."""

    def number(cell: str) -> float:
        return float(cell.replace(",", ".")) if _PLAIN_NUMBER.fullmatch(cell) else np.nan

    ts = np.arange(len(cells), dtype=np.float64)
    numbers = [np.array(list(map(number, column))) for column in values]
    whole = Grouping(np.zeros(len(cells), np.int64), ts, numbers)
    return Split(whole, Grouping(_dense(np.array(cells)), ts, numbers), [])


def _chosen_spans(database: DuckDBPyConnection, cells: int) -> str:
    """The earliest rows, and the span of time in which each column first changes."""
    [(rows, first, last)] = database.sql("SELECT count(*), min(ts), max(ts) FROM survey").fetchall()
    if rows <= SURVEY_ROWS:
        return "true"
    span = f"floor((ts - {first}) / {(last - first) / SPANS or 1})::INTEGER"
    chosen = [f"ts <= (SELECT max(ts) FROM (FROM survey ORDER BY ts LIMIT {SURVEY_ROWS}))"]
    for at in range(1, cells + 1):
        others = f"k{at} != (SELECT arg_min(k{at}, ts) FROM survey)"
        chosen.append(f"{span} - (SELECT min({span}) FROM survey WHERE {others}) IN (0, 1)")
    return " OR ".join(chosen)


def _dense(codes: Ints) -> Ints:
    return np.unique(codes, return_inverse=True)[1]
