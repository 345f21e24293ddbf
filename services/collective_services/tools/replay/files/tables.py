"""A file as a query with columns c0, c1, ..., and a sample of its first rows."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from duckdb import DuckDBPyConnection

from collective_services.tools.replay.files.headers import TIME_NAMES, clean, keyword
from collective_services.tools.replay.files.sql import identifier, quoted
from collective_services.tools.replay.files.unpacking import (
    WINDOWS_ENCODING,
    as_utf8,
    encoding_of,
    unzipped,
)
from collective_services.tools.replay.options import FileOptions
from collective_services.tools.replay.recording import RecordingError

SAMPLE_ROWS = 200
_FORMATS = {".parquet": "parquet", ".pq": "parquet"} | dict.fromkeys(
    (".jsonl", ".ndjson", ".json"), "jsonl"
)
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_NUMBER_TYPES = re.compile(r"u?(tiny|small|big|huge)?int(eger)?|float|double|decimal")
_DATE_OR_EPOCH = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}.*|\d{9,}(\.\d+)?")

Kind = Literal["text", "number", "local time", "time"]


@dataclass(frozen=True)
class Column:
    sql: str
    name: str  # empty if the file gives none
    sample: list[str]  # as clean text; an empty cell is ""
    kind: Kind = "text"
    rooms: tuple[str, ...] = ()  # the objects in which it is nested


@dataclass(frozen=True)
class Table:
    sql: str
    columns: list[Column]
    delimiter: str | None = None  # of a CSV file
    overflow: tuple[str, ...] = ()  # columns to the right of a CSV file's header
    notes: tuple[str, ...] = ()


def stem_of(path: Path) -> str:
    """`pump` for `pump.csv` and for `pump.csv.gz`."""
    return clean(_without_gz(path).stem)


def open_table(
    database: DuckDBPyConnection, path: Path, options: FileOptions, scratch: Path, parallel: bool
) -> Table:
    """A compressed file, or one that is not UTF-8, is written out in the folder `scratch`."""
    suffix = _without_gz(path).suffix.lower()
    if suffix in _WORKBOOKS:
        raise RecordingError("workbooks are not read: save the sheet as CSV")
    file_format = options.format or _FORMATS.get(suffix, "csv")
    plain = unzipped(path, scratch)
    if not plain.stat().st_size:
        raise RecordingError("the file is empty")
    if file_format == "parquet":
        return _typed_table(database, f"read_parquet({_file_sql(plain)})")
    encoding = options.encoding or encoding_of(plain)
    file = _file_sql(as_utf8(plain, encoding, scratch))
    if file_format == "csv":
        table = _csv_table(database, file, options, parallel)
    else:
        table = _typed_table(database, _json_as_text(database, file))
    if encoding == WINDOWS_ENCODING and not options.encoding:
        note = "it is not UTF-8, and is read as Windows-1252: if names look wrong, see --encoding"
        return replace(table, notes=(note,))
    return table


def _file_sql(path: Path) -> str:
    return f"{quoted(glob.escape(str(path.resolve())))}, hive_partitioning=false"


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in (".gz", ".gzip") else path


def _csv_table(
    database: DuckDBPyConnection, file: str, options: FileOptions, parallel: bool
) -> Table:
    # Lines of any length are accepted, so that a title or a footer cannot mislead the sniffer.
    dialect = """null_padding=true, strict_mode=false, quote='"', escape='"', comment=''"""
    if options.skip:
        dialect += f", skip={options.skip}"
    given = f", delim={quoted(options.delimiter)}" if options.delimiter else ""
    [(delimiter, width)] = database.sql(
        f"SELECT Delimiter, len(Columns) FROM sniff_csv({file}, {dialect}{given},"
        " header=false, all_varchar=true, parallel=false, sample_size=2048)"
    ).fetchall()
    if width < 2:
        raise RecordingError(
            "found only one column, where times and values are needed:"
            " name the separator with --delimiter, pass over a preamble with --skip,"
            " or look for a quote that is never closed"
        )
    # One column more than was seen catches a later row that has too many cells.
    names = [f"c{index}" for index in range(width + 1)]
    types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    call = f"read_csv({file}, {dialect}, delim={quoted(delimiter)}, auto_detect=false"
    call += f", columns={{{types}}}"
    rows = _sample(database, f"FROM {call}, header=false, parallel=false)")
    header, start = _header(rows, options)
    # An OFFSET holds the scan to one thread, so the usual file does without.
    rest = "header=true)" if start == 1 else f"header=false) OFFSET {start}"
    named = max((index for index, name in enumerate(header) if name), default=0) + 1
    columns = [
        Column(names[index], header[index], [row[index] for row in rows[start:]])
        for index in range(named)
    ]
    sql = f"FROM {call}, parallel={parallel}, {rest}"
    return Table(sql, columns, delimiter, tuple(names[named:]))


def _header(rows: list[list[str]], options: FileOptions) -> tuple[list[str], int]:
    """The columns' names, and the index of the first row below them.

    The header is the fullest row that names a time column; failing that, the first that is about
    as full as the data.
    """

    def filled(index: int) -> int:
        return sum(map(bool, rows[index]))

    wanted = {*TIME_NAMES, *map(keyword, options.time_column)}
    dated = [any(map(_DATE_OR_EPOCH.fullmatch, row)) for row in rows]
    fullest = max(map(filled, range(len(rows))), default=0)
    if not fullest:
        raise RecordingError("the file is empty")
    first_full = next(index for index in range(len(rows)) if filled(index) == fullest)
    leading = range(min(first_full + 2, len(rows)))
    worded = [index for index in leading if not dated[index] and filled(index)]
    if naming_time := [index for index in worded if wanted & set(map(keyword, rows[index]))]:
        header = max(naming_time, key=filled)
    elif above_data := [index for index in worded if 2 * filled(index) >= fullest]:
        header = max(above_data, key=filled)
    else:
        numbered = [f"column{index + 1}" for index in range(fullest)]
        return (["time", "value"] if fullest == 2 else numbered), 0
    return rows[header], header + 1


def _json_as_text(database: DuckDBPyConnection, file: str) -> str:
    """A reader with every key that the file has, and none of DuckDB's guesses at dates."""
    found = database.sql(
        f"FROM read_json({file}, sample_size=-1, map_inference_threshold=-1,"
        " field_appearance_threshold=0, records=true)"
    )
    _refuse_renamed_keys(database, file, found.columns)

    def as_text(duck_type: Any) -> str:
        if duck_type.id != "struct":
            return "VARCHAR"
        fields = (f"{identifier(name)} {as_text(child)}" for name, child in duck_type.children)
        return f"STRUCT({', '.join(fields)})"

    types = ", ".join(
        f"{identifier(name)}: {quoted(as_text(duck_type))}"
        for name, duck_type in zip(found.columns, found.types, strict=True)
    )
    return f"read_json({file}, columns={{{types}}}, format='auto', records=true)"


def _refuse_renamed_keys(database: DuckDBPyConnection, file: str, names: list[str]) -> None:
    """Beside `Temp`, DuckDB calls `temp` `temp_1`, and then finds no values under that name."""
    lowered = {name.lower() for name in names}
    for name in names:
        key, _, number = name.rpartition("_")
        if number.isdigit() and key.lower() in lowered and key not in names:
            has_key = f"list_contains(json_keys(json), {quoted(key)})"
            if database.sql(f"FROM read_json_objects({file}) WHERE {has_key} LIMIT 1").fetchall():
                raise RecordingError(
                    f"the key {key!r} differs from another only in case: rename it"
                )


def _typed_table(database: DuckDBPyConnection, call: str) -> Table:
    found = database.sql(f"FROM {call}")
    leaves = [
        leaf
        for name, duck_type in zip(found.columns, found.types, strict=True)
        for leaf in _leaves(identifier(name), (clean(name),), duck_type)
    ]
    selected = ", ".join(f"{sql} AS c{index}" for index, (sql, _, _) in enumerate(leaves))
    query = f"SELECT {selected} FROM {call}"
    rows = _sample(database, f"SELECT COLUMNS(*)::VARCHAR FROM ({query})")
    columns = [
        Column(f"c{index}", path[-1], [row[index] for row in rows], kind, path[:-1])
        for index, (_, path, kind) in enumerate(leaves)
    ]
    return Table(query, columns)


def _leaves(
    sql: str, path: tuple[str, ...], duck_type: Any
) -> Iterator[tuple[str, tuple[str, ...], Kind]]:
    """As on the wire, a nested object is a child room unless it has a `value`."""
    if duck_type.id == "struct":
        children = dict(duck_type.children)
        if "value" in children:
            yield from _leaves(f'({sql})."value"', path, children["value"])
            return
        for name, child in children.items():
            yield from _leaves(f"({sql}).{identifier(name)}", (*path, clean(name)), child)
    elif _NUMBER_TYPES.fullmatch(duck_type.id):
        yield f"{sql}::DOUBLE" if duck_type.id == "float" else sql, path, "number"
    elif duck_type.id.startswith(("timestamp", "date")):
        yield sql, path, "time" if "zone" in duck_type.id or "tz" in duck_type.id else "local time"
    elif duck_type.id in ("list", "array"):
        yield f"to_json({sql})::VARCHAR", path, "text"
    else:
        yield f"{sql}::VARCHAR", path, "text"


def _sample(database: DuckDBPyConnection, query: str) -> list[list[str]]:
    rows = database.sql(f"{query} LIMIT {SAMPLE_ROWS}").fetchall()
    return [[clean(cell) if cell else "" for cell in row] for row in rows]
