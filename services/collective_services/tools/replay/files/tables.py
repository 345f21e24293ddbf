"""A file as a query with columns c0, c1, ..., and a sample of its first rows."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from duckdb import DuckDBPyConnection

from collective_services.tools.replay.files.headers import clean, keyword

SAMPLE_ROWS = 200
DATE = re.compile(
    r"((?:\d\d?|\d{4})([-/. ])(\d\d?|[A-Za-z]{3,9})\2|[A-Za-z]{3,9} \d\d?, )(\d\d|\d{4})([ T,]|$)"
)
_NUMBER = re.compile(r"[-+\d., eE]*\d[\d., ]*%?")

Kind = Literal["text", "number", "local time", "time"]


@dataclass(frozen=True, eq=False)
class Column:
    sql: str
    name: str  # empty if the file gives none
    sample: list[str]  # as clean text; an empty cell is ""
    kind: Kind = "text"
    rooms: tuple[str, ...] = ()  # the objects in which it is nested

    @property
    def path(self) -> str:
        return "/".join([*self.rooms, self.name])

    @cached_property
    def holds_words(self) -> bool:
        return not self.mostly(_NUMBER.fullmatch)

    @cached_property
    def holds_dates(self) -> bool:
        return self.kind.endswith("time") or self.mostly(DATE.match)

    def is_called(self, word: str) -> bool:
        return not self.rooms and keyword(self.name) == word

    def mostly(self, test: Callable[[str], object]) -> bool:
        cells = [cell for cell in self.sample[:20] if cell]
        return sum(bool(test(cell)) for cell in cells) > len(cells) / 2


@dataclass(frozen=True)
class Table:
    sql: str
    columns: list[Column]
    delimiter: str | None = None  # of a CSV file
    overflow: tuple[str, ...] = ()  # columns to the right of a CSV file's header
    preamble: tuple[str, ...] = ()  # the lines above a CSV file's header
    notes: tuple[str, ...] = ()


def stem_of(path: Path) -> str:
    """`pump` for `pump.csv` and for `pump.csv.gz`."""
    return clean(without_gz(path).stem)


def without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".gzip") else path


def sample_rows(database: DuckDBPyConnection, query: str) -> list[list[str]]:
    rows = database.sql(f"{query} LIMIT {SAMPLE_ROWS}").fetchall()
    return [[clean(cell) if cell else "" for cell in row] for row in rows]
