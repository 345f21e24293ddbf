"""A file becomes one table, `readings`, in time order; frames are slices of it."""

import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import duckdb
import numpy as np

from collective_ai.runtime.arrays import Mask
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.files.catalog import value_of
from collective_services.tools.replay.files.formats.opening import format_of, open_table
from collective_services.tools.replay.files.formats.prometheus import is_answer, read_answer
from collective_services.tools.replay.files.formats.unpacking import unzipped
from collective_services.tools.replay.files.loading import LoadedFile, load
from collective_services.tools.replay.files.tables import stem_of
from collective_services.tools.replay.options import FileOptions
from collective_services.tools.replay.recording import Recording, RecordingError

MEMORY_BYTES = 2**30  # Past this, DuckDB works on disk.
COLUMNS_IN_MEMORY = 2000  # Each thread holds some thousand cells of every column.
FRAME_ROWS = 2**18


class FileReader:
    """Reads files one after another: a recording ends when the next is opened."""

    def __init__(self, settings: Settings, options: FileOptions) -> None:
        self._settings, self._options = settings, options
        self._scratch = tempfile.TemporaryDirectory(prefix="collective-")
        self._database = duckdb.connect(
            config={
                "memory_limit": f"{MEMORY_BYTES}B",
                "temp_directory": self._scratch.name,
                "autoinstall_known_extensions": False,
            }
        )
        self._database.execute("SET timezone = 'UTC'; SET calendar = 'gregorian'")
        # This optimizer would hoist slow fallback parsers out of their branches, onto every cell.
        self._database.execute("SET disabled_optimizers = 'common_subexpressions'")
        [(self._threads,)] = self._database.sql("SELECT current_setting('threads')").fetchall()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()
        self._scratch.cleanup()

    def read(self, path: Path, room: str) -> Recording:
        file_format = format_of(path, self._options)
        try:
            plain = unzipped(path, Path(self._scratch.name))
            if not plain.stat().st_size:
                raise RecordingError("the file is empty")
            if file_format == "jsonl" and is_answer(plain):
                return read_answer(plain, stem_of(path), room, self._settings)
            try:
                loaded = self._load(plain, file_format, room, parallel=True)
            except duckdb.Error as error:
                # Several threads cannot read lines of uneven length that have breaks in quotes.
                if "parallel scanner" not in str(error):
                    raise
                loaded = self._load(plain, file_format, room, parallel=False)
        except OSError as error:
            raise RecordingError(error.strerror or str(error)) from error
        except duckdb.Error as error:
            raise RecordingError(_cause(error)) from error
        period, frames = (loaded.first_ts, loaded.last_ts), self._frames(loaded)
        return Recording(stem_of(path), room, *period, frames, loaded.notes, loaded.zone)

    def _load(self, path: Path, file_format: str, room: str, parallel: bool) -> LoadedFile:
        scratch = Path(self._scratch.name)
        table = open_table(self._database, path, file_format, self._options, scratch, parallel)
        threads = min(self._threads, max(1, COLUMNS_IN_MEMORY // len(table.columns)))
        self._database.execute(f"SET threads = {threads}")
        return load(self._database, table, self._options, self._settings, room)

    def _frames(self, loaded: LoadedFile) -> Iterator[Frame]:
        for start in range(0, loaded.rows, FRAME_ROWS):
            rows = f"FROM readings WHERE rowid >= {start} AND rowid < {start + FRAME_ROWS}"
            frame = self._frame(rows, loaded)
            if len(frame):
                yield frame

    def _frame(self, rows: str, loaded: LoadedFile) -> Frame:
        catalog = loaded.catalog
        found: dict[str, Any] = self._database.sql(
            f"SELECT coalesce(ts, 0) AS ts, coalesce(value, 'NaN') AS value, is_bad,"
            f" {catalog.index_sql} AS series {rows}"
        ).fetchnumpy()
        series = catalog.series[found["series"]]
        frame = Frame.of(catalog.names, series, found["ts"], found["value"])
        frame.set_series_units(catalog.units)
        is_kept = (series >= 0) & (frame.ts > 0)
        if loaded.has_texts:
            self._add_texts(frame, is_kept, rows)
        if found["is_bad"].any():
            frame.value[found["is_bad"] & (frame.row_kind == RowKind.STATE)] = np.nan
            frame.row_kind[found["is_bad"]] = RowKind.INVALID
        return frame if is_kept.all() else frame.select(is_kept)

    def _add_texts(self, frame: Frame, is_kept: Mask, rows: str) -> None:
        numbered = f"SELECT row_number() OVER () - 1 AS row, text {rows}"
        found = self._database.sql(f"FROM ({numbered}) WHERE text IS NOT NULL").fetchnumpy()
        texts = found["text"].tolist()
        distinct = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        which = np.fromiter(map(distinct.__getitem__, texts), np.int64, len(texts))
        values = [value_of(text, frame.literals) for text in distinct]
        at = found["row"]
        is_kept[at] &= np.array([value is not None for value in values], np.bool_)[which]
        pairs = np.array([value or (0, 0) for value in values]).reshape(-1, 2)
        frame.value[at], frame.row_kind[at] = pairs[which].T


def _cause(error: duckdb.Error) -> str:
    """DuckDB's message, without its advice on options that are not ours."""
    if re.search("unicode|utf-?8", str(error), re.IGNORECASE):
        return "the file is not UTF-8: name its encoding, as in --encoding utf-16-le"
    if isinstance(error, duckdb.OutOfMemoryException):
        return (
            f"its rows are too wide for {MEMORY_BYTES >> 20} MiB: save fewer columns in each file"
        )
    if ours := re.search("the row at .*", str(error)):
        return ours[0]
    message = re.split(r"Possible (?:fix|Solution)|The search space|Try |\nLINE ", str(error))[0]
    return " ".join(message.split())[:400] + " (--format names the kind of file)"
