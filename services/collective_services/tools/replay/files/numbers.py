"""Cells to numbers, with either decimal mark and the thousands separators that go with it."""

import re

from duckdb import DuckDBPyConnection

from collective_services.tools.replay.files.sql import BLANKS, listed, matches, quoted
from collective_services.tools.replay.files.tables import Column, Table
from collective_services.tools.replay.recording import RecordingError

COLUMNS_SEARCHED_MAX = 500
_HAS_MARK = re.compile("[.,]").search
_OTHER_MARK = {".": ",", ",": "."}
_SPACERS = " '\u2019\u00a0\u202f"
_SETTLE = "say which is the decimal mark, with --decimal . or --decimal ,"


def decimal_mark(database: DuckDBPyConnection, table: Table, columns: list[Column]) -> str:
    """The mark of the first unambiguous cell: `1,5` is one, and `1,500` is not."""
    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    doubtful = ".," if table.delimiter == ";" else ","
    with_comma = re.compile(_spelling(".") + "|" + _spelling(","))
    if table.delimiter != ";" and not any(
        "," in cell and with_comma.fullmatch(cell) for column in columns for cell in column.sample
    ):
        return "."
    # A list of thousands of cells does not fit in memory. `refuse_other_mark` checks the rest.
    if len(columns) > COLUMNS_SEARCHED_MAX:
        columns = sorted(columns, key=lambda column: not any(map(_HAS_MARK, column.sample)))
        del columns[COLUMNS_SEARCHED_MAX:]
    cells = f"SELECT unnest({listed(column.sql for column in columns)}) AS cell FROM ({table.sql})"
    by_point, by_comma = _fits("cell", "."), _fits("cell", ",")
    decisive = f"SELECT {by_point} FROM ({cells}) WHERE {by_point} != {by_comma} LIMIT 1"
    for (is_point,) in database.sql(decisive).fetchall():
        return "." if is_point else ","
    either = f"FROM ({cells}) WHERE {by_point} AND regexp_matches(cell, '[{doubtful}]') LIMIT 1"
    for (cell,) in database.sql(either).fetchall():
        raise RecordingError(f"{cell!r} can be read as two numbers: {_SETTLE}")
    return "."


def number_sql(cell: str, mark: str | None) -> str:
    """The cell as a double, or NULL. With no mark, only as programs write numbers."""
    plain = f"try_cast({cell} AS DOUBLE)"
    if mark is None:
        return plain
    if mark == ",":
        plain = f"if(contains({cell}, '.'), NULL, try_cast(replace({cell}, ',', '.') AS DOUBLE))"
    separators = _OTHER_MARK[mark] + _SPACERS + BLANKS + "%"
    respelled = f"translate({cell}, {quoted(f'{mark}−{separators}')}, '.-')"
    return f"coalesce({plain}, if({_fits(cell, mark)}, try_cast({respelled} AS DOUBLE), NULL))"


def refuse_other_mark(database: DuckDBPyConnection, mark: str) -> None:
    """Stop if the readings' texts hold a number that only the other decimal mark explains."""
    query = f"SELECT text FROM readings WHERE {_fits('text', _OTHER_MARK[mark])} LIMIT 1"
    for (cell,) in database.sql(query).fetchall():
        raise RecordingError(f"{cell!r} is not a number with {mark!r} as decimal mark: {_SETTLE}")


def _spelling(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER_MARK[mark]}{_SPACERS}][0-9]{{3}})+"
    digits = f"(?:{grouped}|[0-9]+)(?:[{mark}][0-9]*)?|[{mark}][0-9]+"
    return f"[-+−]?(?:{digits})(?:[eE][-+]?[0-9]+)?(?:[{_SPACERS}]?%)?"


def _fits(cell: str, mark: str) -> str:
    return matches(cell, _spelling(mark))
