"""Finding series among many: by words in their names, by room, and by nearness in the room tree.

Each partition lists its own first few in byte order, so the first few of all are among them.
"""

from typing import TypedDict

import numpy as np

from collective_ai.runtime.arrays import Bytes, Ints, Mask
from collective_ai.runtime.folding import folded
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import SEPARATOR
from collective_services.learner import name_kernels

_SEPARATOR = ord(SEPARATOR)
_END_OF_NAME = 0xFF  # No UTF-8 text has this byte.


class ChildRoom(TypedDict):
    room: str
    series_count: int  # in it and below it
    has_children: bool


def search(
    names: Names, words: str, root: str, limit: int, direct: bool = False
) -> tuple[Ints, int]:
    """The first series under `root` (or directly in it) with every word in the name; a total."""
    rows, _ = _having(names, words, root)
    if direct:
        rows = rows[names.text[names.offsets[rows] + len(root.encode())] == _SEPARATOR]
    return _first(names, rows, names.offsets[rows + 1], limit)[0], len(rows)


def search_rooms(names: Names, words: str, root: str, limit: int) -> list[str]:
    """The first rooms, from `root` down, whose path has every word while their parent's has not."""
    rows, depths = _having(names, words, root)
    depths, ends = np.maximum(depths, root.count("/")), names.offsets[rows]
    for depth in range(depths.max(initial=0)):
        deeper = depths > depth
        ends[deeper] = _segment_ends(names, ends[deeper])
        # At the event type, the words were not all in the room.
        kept = ~deeper | (names.text[ends] != _SEPARATOR)
        rows, depths, ends = rows[kept], depths[kept], (ends + deeper)[kept]
    return _first_rooms(names, rows, _segment_ends(names, ends), limit)[0]


def child_sizes(names: Names, room: str, chosen: list[str]) -> list[int]:
    """The number of series in and below each of some children of a room."""
    if not chosen:
        return []
    rows, ends, _ = _child_spans(names, room)
    ordered = Names.of(sorted(chosen))
    text, offsets = np.concatenate([names.text, ordered.text]), ordered.offsets + len(names.text)
    starts = np.concatenate([offsets[:-1], names.offsets[rows]])
    ends, counts = np.concatenate([offsets[1:], ends]), np.zeros(len(chosen), np.int64)
    name_kernels.count_spans(text, starts, ends, np.arange(len(chosen)), counts)
    sizes = dict(zip(ordered, counts.tolist(), strict=True))
    return [sizes[child] for child in chosen]


def children(names: Names, room: str, limit: int) -> tuple[list[ChildRoom], int]:
    """A room's first children, and the number of series in it and below."""
    rows, ends, total = _child_spans(names, room)
    rooms, counts, deeper = _first_rooms(names, rows, ends, limit)
    return [
        {"room": child, "series_count": count, "has_children": has_children}
        for child, count, has_children in zip(rooms, counts.tolist(), deeper.tolist(), strict=True)
    ], total


def shared_depth(names: Names, rows: Ints, name: str) -> Ints:
    """How many leading room segments each shares with `name`; -1 if its event type differs."""
    shared = np.empty(len(rows), np.int64)
    own = name.encode()
    name_kernels.shared_depth(
        names.text, names.offsets, rows, _bytes(own), len(own) - own.index(_SEPARATOR), shared
    )
    return shared


def _having(names: Names, words: str, root: str) -> tuple[Ints, Ints]:
    """The rows with every word in `room/event_type`, and the segment by which all have come."""
    found, depths = names.under(root), np.zeros(len(names), np.int64)
    if wanted := folded(words).split():
        text, offsets = _folded_names(names)
        for word in wanted:
            name_kernels.narrow_to(text, offsets, _bytes(word.encode()), found, depths)
    return found.nonzero()[0], depths[found]


def _folded_names(names: Names) -> tuple[Bytes, Ints]:
    """Folding changes the lengths of names that are not ASCII, so their ends are marked first."""
    if (plain := names.text.tobytes()).isascii():
        return _bytes(plain.lower().replace(SEPARATOR.encode(), b"/")), names.offsets
    marked = np.insert(names.text, names.offsets[1:], _END_OF_NAME).tobytes()
    whole = folded(marked.decode(errors="surrogateescape")).replace(SEPARATOR, "/")
    text = _bytes(whole.encode(errors="surrogateescape"))
    return text, np.concatenate([[0], (text == _END_OF_NAME).nonzero()[0] + 1])


def _child_spans(names: Names, room: str) -> tuple[Ints, Ints, int]:
    """The rows below a room, where the child's path ends in each, and the room's own total."""
    rows = names.under(room).nonzero()[0]
    ends = names.offsets[rows] + len(room.encode())
    below = names.text[ends] != _SEPARATOR
    return rows[below], _segment_ends(names, ends[below] + bool(room)), len(rows)


def _segment_ends(names: Names, places: Ints) -> Ints:
    name_kernels.to_segment_ends(names.text, places)
    return places


def _first_rooms(names: Names, rows: Ints, ends: Ints, limit: int) -> tuple[list[str], Ints, Mask]:
    firsts, counts, deeper = _first(names, rows, ends, limit)
    spans = zip(names.offsets[firsts], ends[rows.searchsorted(firsts)], strict=True)
    return [names.text[start:end].tobytes().decode() for start, end in spans], counts, deeper


def _bytes(text: bytes) -> Bytes:
    return np.frombuffer(bytearray(text), np.uint8)


def _first(names: Names, rows: Ints, ends: Ints, limit: int) -> tuple[Ints, Ints, Mask]:
    """The first distinct prefixes: a row of each, its count, and whether a slash follows."""
    best, counts = np.zeros((2, limit + 1), np.int64)
    deeper = np.zeros(limit + 1, np.bool_)
    size = name_kernels.keep_first(names.text, names.offsets[rows], ends, best, counts, deeper)
    return rows[best[:size]], counts[:size], deeper[:size]
