"""JSON of a long list or a large dict, encoded a part at a time.

orjson holds the interpreter's lock for the whole of a call, so no other thread runs meanwhile.
"""

from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any

import orjson

ITEMS_PER_PART = 1000


def dump_list(items: Iterable[Any]) -> bytes:
    return b"[%b]" % _inside(items, list)


def dump_dict(mapping: Mapping[str, Any]) -> bytes:
    return b"{%b}" % _inside(mapping.items(), dict)


def _inside(items: Iterable[Any], kind: Callable[[Any], Any]) -> bytes:
    rest, parts = iter(items), []
    while part := kind(islice(rest, ITEMS_PER_PART)):
        parts.append(memoryview(orjson.dumps(part))[1:-1])
    return b",".join(parts)
