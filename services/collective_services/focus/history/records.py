"""The records of the chain, and their form on the stream.

A record is one line of JSON that begins `{"hash":"<64 hex digits>",`. The hash is the SHA-256 of
the rest of the line, which holds the hash of the record before. So it covers the stored bytes, and
checking it needs no canonical form.
"""

from collections.abc import Iterator
from hashlib import sha256
from typing import Any, Literal, TypeAlias, TypedDict

import orjson

from collective_ai.runtime.state.migrations import format_of, migrate

Kind: TypeAlias = Literal["incident", "coalition"]
Step: TypeAlias = Literal["form", "join", "leave", "merge", "dissolve"]
Series: TypeAlias = tuple[str, str]  # room and event type
Row: TypeAlias = tuple[Kind, str, str, str, float, str]  # kind, group, series, since, cause

GENESIS = "0" * 64
_CURRENT = format_of("groupings")
_FORMAT = {"format": _CURRENT} if _CURRENT > 1 else {}
_OPENING = b'{"hash":"%s",'
_BODY_START = len(_OPENING % GENESIS.encode())


class ChangeRecord(TypedDict):
    change: Step
    kind: Kind
    group_id: str
    series: list[Series]  # that came or left; a dissolve ends all, and lists none
    absorbed: list[str]  # the groups that a merge ends
    time: float  # event time
    cause: str


class SnapshotRecord(TypedDict):
    """A part of the memberships with which a segment begins."""

    change: Literal["snapshot"]
    part: int  # from 0
    memberships: list[Row]


class ChainLink(TypedDict):
    hash: str
    number: int  # from 1
    previous: str


def seal(entry: ChangeRecord | SnapshotRecord, number: int, previous: str) -> tuple[str, bytes]:
    """A record's hash, and its line."""
    body = orjson.dumps({"number": number, "previous": previous, **entry, **_FORMAT})[1:]
    digest = sha256(body).hexdigest()
    return digest, _OPENING % digest.encode() + body


def is_intact(line: bytes) -> bool:
    return line[:_BODY_START] == _OPENING % sha256(line[_BODY_START:]).hexdigest().encode()


def unseal(line: bytes) -> tuple[ChainLink, ChangeRecord | SnapshotRecord]:
    record = _in_current_format(orjson.loads(line))
    return record, record


def entries_of(message: bytes) -> Iterator[ChangeRecord | SnapshotRecord]:
    """A message's records, parsed in one call. Their hashes are not checked."""
    return map(_in_current_format, orjson.loads(b"[%b]" % message[:-1].replace(b"\n", b",")))


def series_pattern(series: Series) -> bytes:
    """Bytes in every record that lists the series, snapshots included."""
    return orjson.dumps(series)[1:-1]


def dissolve_pattern(kind: Kind, group_id: str) -> bytes:
    """Bytes in the record that dissolves a group, which lists no series."""
    return orjson.dumps({"change": "dissolve", "kind": kind, "group_id": group_id})[1:-1]


def find_line(patterns: list[bytes], message: bytes, start: int) -> tuple[bytes, int] | None:
    """The first line from `start` that holds any of the signs, and where it ends."""
    places = [place for pattern in patterns if (place := message.find(pattern, start)) >= 0]
    if not places:
        return None
    first = message.rfind(b"\n", 0, min(places)) + 1
    line = message[first:].partition(b"\n")[0]
    return line, first + len(line)


def _in_current_format(record: dict[str, Any]) -> Any:
    """The hash covers the stored bytes, so an old record is converted each time it is read."""
    stored = record.pop("format", 1)
    return record if stored == _CURRENT else migrate("groupings", record, stored)
