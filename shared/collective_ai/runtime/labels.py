"""A series' labels, most of which its room's name already spells.

The room `node/db1:9100/cpu=0,mode=idle` spells `cpu` and `mode`. A *label text* holds the rest as
JSON, with a segment's index in place of a value that is one: `{"instance":1,"job":0}`. So nearly
all of a source's series share one text. Only a room that was shortened needs one of its own.
"""

import re
import sys
from collections.abc import Mapping
from functools import lru_cache
from hashlib import blake2b
from urllib.parse import unquote

import orjson

LABEL_TEXT_BYTES_MAX = 2048
_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_]")
_PAIR = re.compile(r"(?:^|[/,])([^/,=]+)=([^/,]+)")


def label_text_of(room: str, labels: Mapping[str, str]) -> str:
    """What `labels_of` needs beside the room. Past the limit, the longest labels are left out."""
    spelled = _spelled(room)
    indexes = {unquote(segment): index for index, segment in enumerate(room.split("/"))}
    named = {label_name(name): value for name, value in sorted(labels.items()) if value}
    rest = {n: indexes.get(value, value) for n, value in named.items() if spelled.get(n) != value}
    while len(text := orjson.dumps(rest, option=orjson.OPT_SORT_KEYS)) > LABEL_TEXT_BYTES_MAX:
        del rest[max(rest, key=lambda name: len(name) + len(str(rest[name])))]
    return sys.intern(text.decode())


def labels_of(room: str, label_text: str = "") -> dict[str, str]:
    """The labels that a series' source gave it. A text that is damaged adds none."""
    labels, segments = _spelled(room), room.split("/")
    for name, value in _parsed(label_text):
        if isinstance(value, str):
            labels[name] = value
        elif value < len(segments):
            labels[name] = unquote(segments[value])
    return labels


def written_labels(label_text: str) -> list[tuple[str, str]]:
    """The labels whose values are in the text, and not in the room."""
    return [(name, value) for name, value in _parsed(label_text) if isinstance(value, str)]


def moved_under(label_text: str, prefix: str) -> str:
    """The text of the same labels, once `prefix`, such as `site/`, is in front of their room."""
    if not (label_text and (depth := prefix.count("/"))):
        return label_text
    moved = {n: v if isinstance(v, str) else v + depth for n, v in _parsed(label_text)}
    return sys.intern(orjson.dumps(moved).decode())


def label_code_of(label_text: str) -> int:
    """A hash of a label text, which stands for it in a column. 0 is for none."""
    digest = blake2b(label_text.encode(), digest_size=8).digest()
    return int.from_bytes(digest) | 1 if label_text else 0


def shared_labels(first: Mapping[str, str], *others: Mapping[str, str]) -> dict[str, str]:
    """Those that have one value in all."""
    return {n: value for n, value in first.items() if all(each.get(n) == value for each in others)}


def _spelled(room: str) -> dict[str, str]:
    pairs = _PAIR.findall(room) if "=" in room else ()
    return {label_name(unquote(name)): unquote(value) for name, value in pairs}


@lru_cache(maxsize=4096)
def label_name(name: str) -> str:
    """As Prometheus writes it: OpenTelemetry's `service.name` is `service_name`."""
    plain = _NOT_IN_A_NAME.sub("_", name)
    return plain if plain and not plain[0].isdigit() else f"_{plain}"


@lru_cache(maxsize=4096)
def _parsed(label_text: str) -> tuple[tuple[str, str | int], ...]:
    try:
        items = orjson.loads(label_text or "{}").items()
    except (orjson.JSONDecodeError, AttributeError):
        return ()
    return tuple(
        (label_name(name), value)
        for name, value in items
        if type(value) is str or (type(value) is int and value >= 0)
    )
