"""A series' note that outgrows a parcel, as with thousands of open predictions, goes in pieces.

Each piece travels in a parcel of its own, with a copy of the series' row.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from collective_ai.runtime.state.table import SeriesTable

PIECE_BYTES_MAX = 96 * 1024  # as JSON; it fits a parcel even if it does not compress


def pieces_of(value: Any) -> Iterator[Any]:
    """Objects are divided by their keys, and lists between their items."""
    is_divisible = isinstance(value, dict) or (isinstance(value, list) and len(value) > 1)
    if not is_divisible or len(orjson.dumps(value)) <= PIECE_BYTES_MAX:
        yield value
    elif len(value) == 1:
        ((key, child),) = value.items()
        yield from ({key: piece} for piece in pieces_of(child))
    else:
        items = list(value.items() if isinstance(value, dict) else value)
        for half in (items[: len(items) // 2], items[len(items) // 2 :]):
            yield from pieces_of(type(value)(half))


def with_whole_notes(blocks: Iterable[SeriesTable]) -> list[SeriesTable]:
    """The tables of some parcels, with each further piece joined to its first."""
    whole: list[SeriesTable] = []
    for block in blocks:
        if whole and block.size == 1 and list(block.names) == list(whole[-1].names):
            _join(whole[-1].notes, block.notes)
        else:
            whole.append(block)
    return whole


def _join(first: Any, more: Any) -> Any:
    if isinstance(first, list) and isinstance(more, list):
        first += more
    elif isinstance(first, dict) and isinstance(more, dict):
        for key, value in more.items():
            first[key] = _join(first[key], value) if key in first else value
    return first
