"""Has DuckDB print batches as lines of text, in a thread, so that focus goes on meanwhile."""

import asyncio
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import orjson

from collective_services.focus.export.tables import Batch, Texts

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class LineFormat(NamedTuple):
    select: str  # SQL over the batch's columns
    escape: Callable[[str], str]  # is applied to every text first
    options: str = ""  # more of those for COPY


def connect(timezone: str = "UTC") -> "DuckDBPyConnection":
    import duckdb  # 40 MB that a focus which never exports does not need

    config = {"threads": "1", "memory_limit": "256MB", "temp_directory": ""}
    database = duckdb.connect(config={**config})
    database.execute("SET enable_progress_bar = false")
    database.execute("SET TimeZone = ?", [timezone])
    return database


class LinePrinter:
    def __init__(self, line_format: LineFormat, timezone: str) -> None:
        self._format, self._timezone = line_format, timezone
        self._database: DuckDBPyConnection | None = None

    async def lines(self, batch: Batch) -> bytes:
        return await asyncio.to_thread(self._lines, batch)

    def _lines(self, batch: Batch) -> bytes:
        database = self._database = self._database or connect(self._timezone)
        select, escape, options = self._format
        arrays, texts, columns = {}, {}, []
        for name, column in batch.items():
            if isinstance(column, Texts):
                arrays[name] = np.ascontiguousarray(column.codes, np.int32)
                texts[name] = orjson.dumps(
                    [each and escape(each) for each in column.texts]
                ).decode()
                columns.append(f"""from_json(${name}, '["VARCHAR"]')["{name}" + 1] AS "{name}" """)
            else:
                arrays[name] = np.ascontiguousarray(column)
                columns.append(f'"{name}"')
        database.register("batch", arrays)
        query = f"SELECT {select} FROM (SELECT {', '.join(columns)} FROM batch)"
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "lines")
            database.execute(
                f"COPY ({query}) TO $path (FORMAT csv, HEADER false {options})",
                texts | {"path": str(path)},
            )
            return path.read_bytes()
