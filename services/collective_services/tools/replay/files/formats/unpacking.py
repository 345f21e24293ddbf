"""A file as uncompressed UTF-8, in a place where DuckDB can read it more than once."""

import codecs
import gzip
import shutil
import zlib
from pathlib import Path
from typing import Any

from collective_services.tools.replay.recording import RecordingError

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_CHARS = 2**20
WINDOWS_ENCODING = "cp1252"


def unzipped(path: Path, scratch: Path) -> Path:
    with path.open("rb") as raw:
        zipped = raw.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
        if not zipped and path.is_file():
            return path
        source: Any = gzip.open(raw) if zipped else raw  # noqa: SIM115
        try:
            with (copy := scratch / "unzipped").open("wb") as target:
                shutil.copyfileobj(source, target)
        except (EOFError, zlib.error) as error:
            raise RecordingError(f"the gzip file is damaged: {error}") from error
    return copy


def encoding_of(path: Path) -> str:
    """Besides UTF-8, a spreadsheet saves UTF-16 with a byte-order mark, or in a code page."""
    with path.open(encoding="utf-8", newline="") as text:
        if text.buffer.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            return "utf-16"
        text.seek(0)
        try:
            while text.read(_CHUNK_CHARS):
                pass
        except UnicodeError:
            return WINDOWS_ENCODING
    return "utf-8"


def as_utf8(path: Path, encoding: str, scratch: Path) -> Path:
    if encoding == "utf-8":
        return path
    copy = scratch / "utf-8"
    try:
        with (
            path.open(encoding=encoding, newline="") as source,
            copy.open("w", encoding="utf-8", newline="") as target,
        ):
            shutil.copyfileobj(source, target)
    except UnicodeError as error:
        raise RecordingError(f"the text is not {encoding}: name its own with --encoding") from error
    return copy
