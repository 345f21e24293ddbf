"""Saves an export from the HTTP API."""

import json
import secrets
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import httpx

from collective_ai.runtime.protocol.export import NOTES_HEADER

FORMATS = ("csv", "parquet", "xlsx")
# The longest pause is a search through a full stream for the few messages of one room.
_TIMEOUT = httpx.Timeout(600.0, connect=10.0)


def format_of(path: Path) -> str:
    if (suffix := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise ValueError(f"the name {path.name!r} must end in .csv, .parquet or .xlsx")
    return suffix


async def download_export(
    url: str, headers: Mapping[bytes, bytes], query: Mapping[str, Any], path: Path | None
) -> list[str]:
    """Returns the notes on what it may lack. With no path, it goes to standard output.

    Raises ValueError if the export is refused, and ConnectionError if it fails.
    """
    given = {name: value for name, value in query.items() if value is not None}
    try:
        with _whole_file(path) as file:
            async with (
                httpx.AsyncClient(headers=headers, timeout=_TIMEOUT) as client,
                client.stream("GET", f"{url}/api/v1/export", params=given) as reply,
            ):
                if NOTES_HEADER not in reply.headers:
                    await reply.aread()
                    raise _refusal(url, reply)
                async for piece in reply.aiter_bytes():
                    file.write(piece)
    except (httpx.RemoteProtocolError, httpx.ReadError) as error:
        raise ConnectionError("the export broke off: focus's log has the cause") from error
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ConnectionError(f"no answer from {url} ({error}): is Collective running?") from error
    notes: list[str] = json.loads(reply.headers[NOTES_HEADER])
    return notes


@contextmanager
def _whole_file(path: Path | None) -> Iterator[BinaryIO]:
    """The file gets its name only once it is complete."""
    if path is None:
        yield sys.stdout.buffer
        return
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise ValueError(f"cannot write {path}: it must be a plain file in a folder that exists")
    unfinished = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        with unfinished.open("wb") as file:
            yield file
        unfinished.replace(path.resolve())
    finally:
        unfinished.unlink(missing_ok=True)


def _refusal(url: str, reply: httpx.Response) -> Exception:
    cause = f"{url} answered {reply.status_code} {reply.reason_phrase}, and with no export"
    if reply.headers.get("content-type") == "application/json":
        cause = str(reply.json().get("detail", cause))
    return ValueError(cause) if reply.is_client_error else ConnectionError(cause)
