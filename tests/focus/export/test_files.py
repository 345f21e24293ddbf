"""The three formats, each read back by another library."""

import asyncio
import csv
import datetime as dt
import io
import os
import zipfile

import duckdb
import numpy as np
import pytest
from python_calamine import CalamineWorkbook

from collective_ai.runtime.protocol.export import READING_ROW
from collective_services.focus.export.io import workbook
from collective_services.focus.export.io.files import Table, csv_file, parquet_file
from collective_services.focus.export.tables import COLUMNS, readings_batch

TEXTS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", 'a,"b"\r\n<c>&\x01_x0041_ é']
NUMBERS = [0.1 + 0.2, -1e-300, 2.0**53 + 2, -7.0]
TS = 1_782_900_000.123  # 1 July 2026, 10:00 UTC


def readings(batches=1, error=None):
    """A row for each text, as a name, a unit and a state; then the numbers."""
    rows = np.zeros(len(TEXTS) + len(NUMBERS), READING_ROW)
    rows["ts"], rows["value"] = TS, [*range(len(TEXTS)), *NUMBERS]
    rows["series"][: len(TEXTS)], rows["is_state"][: len(TEXTS)] = range(len(TEXTS)), True
    page = {
        "series": [(text, text, text, False) for text in TEXTS],
        "states": {str(code): text for code, text in enumerate(TEXTS)},
    }

    async def generate():
        for _ in range(batches):
            yield readings_batch(page, rows)
        if error:
            raise error

    return Table("readings", COLUMNS["readings"], generate())


async def whole(pieces):
    return b"".join([piece async for piece in pieces])


async def test_csv_has_exact_numbers_an_offset_and_no_formula():
    text = (await whole(csv_file(readings(), "Europe/Berlin"))).decode()
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert {row["ts"] for row in rows} == {"2026-07-01T12:00:00.123000+02:00"}
    assert [float(row["value"]) for row in rows[len(TEXTS) :]] == NUMBERS
    guarded = [f"'{each}" for each in TEXTS[:6]] + ["a;'=1", TEXTS[7]]
    guarded[4] = "'\t'=1"
    for column in ("room", "event_type", "value", "unit"):
        assert [row[column] for row in rows[: len(TEXTS)]] == guarded


async def test_parquet_keeps_texts_numbers_and_times(tmp_path):
    (path := tmp_path / "a.parquet").write_bytes(await whole(parquet_file(readings(3))))
    found = duckdb.sql(f"SELECT epoch(ts), value, value_text FROM '{path}'").fetchall()
    assert found == 3 * ([(TS, None, t) for t in TEXTS] + [(TS, n, None) for n in NUMBERS])


async def test_parquet_whose_rows_fail_gets_no_footer_and_leaves_no_pipe_open():
    open_files, sent = len(os.listdir("/dev/fd")), b""
    with pytest.raises(ZeroDivisionError):
        async for piece in parquet_file(readings(3, ZeroDivisionError())):
            sent += piece
    assert not sent[4:].endswith(b"PAR1")
    async with asyncio.timeout(60):
        while len(os.listdir("/dev/fd")) > open_files:
            await asyncio.sleep(0.01)


async def test_a_workbook_has_no_formula_and_goes_on_in_further_sheets(monkeypatch):
    monkeypatch.setattr(workbook, "SHEET_ROWS_MAX", 8)
    content = await whole(workbook.workbook_file([readings(2)], "Europe/Berlin", ["a note"]))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    assert book.sheet_names == ["notes", "readings", "readings 2", "readings 3"]
    sheets = [
        book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names[1:]
    ]
    assert {sheet[0][0] for sheet in sheets} == {"ts (Europe/Berlin)"}
    rows = [row for sheet in sheets for row in sheet[1:]]
    assert {row[0] for row in rows} == {dt.datetime.fromisoformat("2026-07-01T12:00:00.123")}
    assert [row[3] for row in rows] == 2 * (TEXTS + NUMBERS)
    archive = zipfile.ZipFile(io.BytesIO(content))
    assert not any(b"<f>" in archive.read(name) for name in archive.namelist())
