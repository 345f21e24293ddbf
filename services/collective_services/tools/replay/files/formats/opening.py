"""Opens a file with the reader for its kind."""

import glob
from dataclasses import replace
from pathlib import Path

from duckdb import DuckDBPyConnection

from collective_services.tools.replay.files.formats.delimited import csv_table
from collective_services.tools.replay.files.formats.typed import json_as_text, typed_table
from collective_services.tools.replay.files.formats.unpacking import (
    WINDOWS_ENCODING,
    as_utf8,
    encoding_of,
)
from collective_services.tools.replay.files.formats.workbook import sheet_as_csv
from collective_services.tools.replay.files.sql import quoted
from collective_services.tools.replay.files.tables import Table, without_gz
from collective_services.tools.replay.options import FileOptions

_FORMATS = (
    dict.fromkeys((".parquet", ".pq"), "parquet")
    | dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl")
    | dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook")
)


def format_of(path: Path, options: FileOptions) -> str:
    return options.format or _FORMATS.get(without_gz(path).suffix.lower(), "csv")


def open_table(
    database: DuckDBPyConnection,
    path: Path,
    file_format: str,
    options: FileOptions,
    scratch: Path,
    parallel: bool,
) -> Table:
    """A sheet, or text that is not UTF-8, is written out in the folder `scratch`."""
    if file_format == "parquet":
        return typed_table(database, f"read_parquet({_file_sql(path)})")
    if file_format == "workbook":
        file = _file_sql(sheet_as_csv(path, options.sheet, scratch))
        return csv_table(database, file, replace(options, delimiter=","), parallel)
    encoding = options.encoding or encoding_of(path)
    file = _file_sql(as_utf8(path, encoding, scratch))
    if file_format == "csv":
        table = csv_table(database, file, options, parallel)
    else:
        table = typed_table(database, json_as_text(database, file))
    if encoding == WINDOWS_ENCODING and not options.encoding:
        note = "it is not UTF-8, and is read as Windows-1252: if names look wrong, see --encoding"
        return replace(table, notes=(note,))
    return table


def _file_sql(path: Path) -> str:
    return f"{quoted(glob.escape(str(path.resolve())))}, hive_partitioning=false"
