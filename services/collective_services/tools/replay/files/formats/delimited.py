"""CSV and its like: the separator, the header, and what lies above and between the rows."""

import re
from collections.abc import Iterable
from itertools import takewhile

from duckdb import DuckDBPyConnection

from collective_services.tools.replay.files.formats.transposed import row_of_times, unpivoted
from collective_services.tools.replay.files.formats.two_rows import Heading, two_row_header
from collective_services.tools.replay.files.headers import TIME_NAMES, clean, keyword
from collective_services.tools.replay.files.sql import quoted
from collective_services.tools.replay.files.tables import (
    Column,
    Table,
    sample_rows,
)
from collective_services.tools.replay.options import FileOptions
from collective_services.tools.replay.recording import RecordingError

_DATE_OR_EPOCH = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}.*|\d{9,}(\.\d+)?")
_BETWEEN_CELLS = "\x1f"
# Lines of any length are accepted, so that a title or a footer cannot mislead the sniffer.
_DIALECT = """null_padding=true, strict_mode=false, quote='"', escape='"', comment=''"""


def csv_table(
    database: DuckDBPyConnection, file: str, options: FileOptions, parallel: bool
) -> Table:
    dialect = _DIALECT + (f", skip={options.skip}" if options.skip else "")
    source = f"{file}, {dialect}"
    delimiter, width = _sniff(database, source, options.delimiter)
    names, call, rows = _first_rows(database, source, delimiter, width)
    if not options.delimiter and (missed := _missed_separator(rows)):
        delimiter, width = _sniff(database, source, missed)
        names, call, rows = _first_rows(database, source, delimiter, width)
    across = row_of_times(rows)
    header, start = _header(rows, options) if across is None else (rows[across], across + 1)
    headings: list[Heading] = [((), name) for name in header]
    if across is None and start and (two_rows := two_row_header(rows, start - 1)):
        headings, start = two_rows
    # An OFFSET holds the scan to one thread, so the usual file does without.
    rest = "header=true)" if start == 1 else f"header=false) OFFSET {start}"
    named = max((index for index, (_, name) in enumerate(headings) if name), default=0) + 1
    columns = [
        Column(names[index], name, [row[index] for row in rows[start:]], rooms=rooms)
        for index, (rooms, name) in enumerate(headings[:named])
    ]
    preamble = tuple(" ".join(filter(None, row)) for row in rows[: max(start - 1, 0)])
    sql = f"FROM {call}, parallel={parallel}, {rest}"
    table = Table(sql, columns, delimiter, tuple(names[named:]), preamble)
    return table if across is None else unpivoted(table)


def refuse_second_header(database: DuckDBPyConnection, table: Table, time: Column) -> None:
    """A header may come again, as where files were joined, but not with other columns."""
    if not table.delimiter:
        return
    between, words = table.delimiter, [*TIME_NAMES, re.escape(time.name or "time")]
    cells = [*(column.sql for column in table.columns), *table.overflow]
    line = f"concat_ws({quoted(_BETWEEN_CELLS)}, {', '.join(cells)})"
    naming_time = quoted(f"(?i)(^|{_BETWEEN_CELLS})[ #_]*({'|'.join(words)}) *($|{_BETWEEN_CELLS})")
    headers = f"""SELECT DISTINCT line FROM (SELECT {line} AS line FROM ({table.sql}))
        WHERE regexp_matches(line, {naming_time}) ORDER BY line LIMIT 10"""
    # The header, and the lines of units or types below it.
    top = zip(*([column.name, *column.sample[:3]] for column in table.columns), strict=True)
    known = [_keywords(row) for row in takewhile(_has_no_date, top)]
    for (header,) in database.sql(headers).fetchall():
        names = list(filter(None, map(clean, header.split(_BETWEEN_CELLS))))
        is_header = len(names) > 1 and _has_no_date(names)
        if is_header and _keywords(names) not in known:
            raise RecordingError(
                f"a second table begins at the header {between.join(names)[:200]!r},"
                " whose columns differ from the first's: save each section as a file of its own"
            )


def _keywords(row: Iterable[str]) -> list[str]:
    return list(filter(None, map(keyword, row)))


def _has_no_date(row: Iterable[str]) -> bool:
    return not any(map(_DATE_OR_EPOCH.fullmatch, row))


def _sniff(database: DuckDBPyConnection, source: str, given: str | None) -> tuple[str, int]:
    """The separator, and the most cells in any of the first lines."""
    source += f", delim={quoted(given)}" if given else ""
    [(delimiter, width)] = database.sql(
        f"SELECT Delimiter, len(Columns) FROM sniff_csv({source},"
        " header=false, all_varchar=true, parallel=false, sample_size=2048)"
    ).fetchall()
    if width < 2:
        raise RecordingError(
            "found only one column, where times and values are needed:"
            " name the separator with --delimiter, pass over a preamble with --skip,"
            " or look for a quote that is never closed"
        )
    return delimiter, width


def _first_rows(
    database: DuckDBPyConnection, source: str, delimiter: str, width: int
) -> tuple[list[str], str, list[list[str]]]:
    """The columns' names in SQL, the unclosed call that reads them, and a sample."""
    # One column more than was seen catches a later row that has too many cells.
    names = [f"c{index}" for index in range(width + 1)]
    types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    call = f"read_csv({source}, delim={quoted(delimiter)}, auto_detect=false, columns={{{types}}}"
    return names, call, sample_rows(database, f"FROM {call}, header=false, parallel=false)")


def _missed_separator(rows: list[list[str]]) -> str | None:
    """Where cells are quoted, the lenient sniffer takes a comma whatever separates them.

    The first cell then holds the header whole, and the start of each row below it.
    """
    for separator in ";\t|":
        joined = [row for row in rows if separator in row[0]]
        if 2 * len(joined) > sum(map(any, rows)) and not all(row[1] for row in joined):
            return separator
    return None


def _header(rows: list[list[str]], options: FileOptions) -> tuple[list[str], int]:
    """The columns' names, and the index of the first row below them.

    The header is the fullest row that names a time column; failing that, the first that is about
    as full as the data. An annotation, which begins with `#`, is taken only for want of another.
    """
    filled = [sum(map(bool, row)) for row in rows]
    if not (fullest := max(filled, default=0)):
        raise RecordingError("the file is empty")
    wanted = {*TIME_NAMES, *map(keyword, options.time_column)}
    dated = [not _has_no_date(row) for row in rows]
    # Three full rows with dates are data. A preamble may have one or two.
    is_data = [is_dated and count > 1 for is_dated, count in zip(dated, filled, strict=True)]
    runs = (index for index in range(1, len(rows)) if is_data[index : index + 3] == [True] * 3)
    data = next(runs, None)
    end = filled.index(fullest) + 2
    for leading in (data or 0, end):
        worded = [index for index in range(len(rows))[:leading] if not dated[index]]
        if naming_time := [index for index in worded if wanted & set(map(keyword, rows[index]))]:
            header = max(naming_time, key=filled.__getitem__)
            if leading == end or 2 * filled[header] > filled[leading]:
                return rows[header], header + 1
    if above_data := [index for index in worded if 2 * filled[index] >= fullest]:
        plain = [index for index in above_data if not re.match(r"#\w", rows[index][0])]
        header = max(plain or above_data, key=filled.__getitem__)
        return rows[header], header + 1
    numbered = [f"column{index + 1}" for index in range(fullest)]
    return (["time", "value"] if fullest == 2 else numbered), 0
