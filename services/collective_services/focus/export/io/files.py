"""CSV and Parquet, written while their rows are still being read."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from collective_services.focus.export.io.lines import LineFormat, LinePrinter, connect
from collective_services.focus.export.tables import Batch, Columns

PIPE_BYTES = 2**20
_SQL_TYPES = {"number": "DOUBLE", "count": "BIGINT", "flag": "BOOLEAN", "text": "VARCHAR"}
# Where the list separator is a semicolon, a spreadsheet also starts a cell after one.
_FORMULA_START = re.compile(r'(?:^|(?<=[;\t\r\n]))(?=[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20])')


class Table(NamedTuple):
    name: str
    columns: Columns
    batches: AsyncIterator[Batch]


def without_formulas(text: str) -> str:
    """After an apostrophe, a spreadsheet takes a cell for text."""
    return _FORMULA_START.sub("'", text)


async def csv_file(table: Table, timezone: str) -> AsyncGenerator[bytes, None]:
    def cell(name: str, kind: str) -> str:
        if kind == "time" and timezone == "UTC":  # ten times as fast as with a zone
            return f"strftime(make_timestamp({_microseconds(name)}), '%Y-%m-%dT%H:%M:%S.%fZ')"
        if kind == "time":
            local = f"strftime(make_timestamptz({_microseconds(name)}), '%Y-%m-%dT%H:%M:%S.%f%z')"
            return rf"regexp_replace({local}, '([-+]\d\d)$', '\1:00')"
        if kind == "mixed":
            return f'coalesce("{name}_text", "{name}"::VARCHAR)'
        return f'"{name}"::{_SQL_TYPES[kind]}'

    select = ", ".join(cell(*column) for column in table.columns.items())
    printer = LinePrinter(LineFormat(select, without_formulas), timezone)
    yield f"{','.join(table.columns)}\n".encode()
    async for batch in table.batches:
        yield await printer.lines(batch)


async def parquet_file(table: Table) -> AsyncGenerator[bytes, None]:
    """Without Arrow, DuckDB takes a stream only as a file. So CSV goes in through one pipe, and
    Parquet comes out of another. If the rows fail, the footer is withheld."""
    cells, types, typed = [], {}, []
    for name, kind in table.columns.items():
        parts = {name: "number", f"{name}_text": "text"} if kind == "mixed" else {name: kind}
        for part, own in parts.items():
            types[part] = _SQL_TYPES.get(own, "BIGINT")
            cells.append(_microseconds(part) if own == "time" else f'"{part}"::{types[part]}')
            typed.append(
                f'make_timestamptz("{part}") AS "{part}"' if own == "time" else f'"{part}"'
            )
    printer = LinePrinter(LineFormat(", ".join(cells), str), "UTC")
    (csv_out, csv_in), (parquet_out, parquet_in) = os.pipe(), os.pipe()
    loop, threads = asyncio.get_running_loop(), ThreadPoolExecutor(3, "parquet")

    def convert() -> None:
        with open(csv_out, "rb"), open(parquet_in, "wb"), connect() as database:
            database.execute(f"""
                COPY (SELECT {", ".join(typed)} FROM read_csv('/dev/fd/{csv_out}', header = false,
                    auto_detect = false, columns = {types}, new_line = '\\n', quote = '"',
                    escape = '"', allow_quoted_nulls = false, buffer_size = {4 * PIPE_BYTES}))
                TO '/dev/fd/{parquet_in}' (FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false)""")

    # A buffered file closes only after the read or write that another thread is in.
    sink, source = open(csv_in, "wb"), open(parquet_out, "rb")  # noqa: SIM115

    async def feed() -> None:
        async for batch in table.batches:
            await loop.run_in_executor(threads, sink.write, await printer.lines(batch))

    def close_sink() -> None:
        with suppress(BrokenPipeError):
            sink.close()

    converting, feeding = loop.run_in_executor(threads, convert), asyncio.create_task(feed())
    feeding.add_done_callback(lambda _: loop.run_in_executor(None, close_sink))
    try:
        while piece := await loop.run_in_executor(threads, source.read1, PIPE_BYTES):
            if feeding.done():
                feeding.result()
            yield piece
        await asyncio.gather(converting, feeding)
    finally:
        feeding.cancel()
        converting.cancel()
        loop.run_in_executor(None, source.close)
        threads.shutdown(wait=False)


def _microseconds(name: str) -> str:
    return f'("{name}" * 1e6)::BIGINT'
