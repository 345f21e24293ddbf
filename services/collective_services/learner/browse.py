"""Finding series among many: by words in their names, by room, and by nearness in the room tree.

Each partition lists its own first few in byte order, so the first few of all are among them.
"""

from typing import TypedDict

import numpy as np

from collective_ai.runtime.arrays import Bytes, Ints, Mask
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import SEPARATOR

_SEPARATOR, _SLASH = ord(SEPARATOR), ord("/")
# A search ignores the case of ASCII letters, and reads a name as `room/event_type`.
_FOLDED = bytes.maketrans(SEPARATOR.encode(), b"/").lower()


class ChildRoom(TypedDict):
    room: str
    series_count: int  # in it and below it
    has_children: bool


def search(
    names: Names, words: str, root: str, limit: int, direct: bool = False
) -> tuple[Ints, int]:
    """The first series under `root` (or directly in it) with every word in the name; a total."""
    found = names.under(root)
    if words.split():
        folded = _bytes(names.text.tobytes().translate(_FOLDED))
        for word in words.split():
            _narrow_to(folded, names.offsets, _bytes(word.encode().translate(_FOLDED)), found)
    rows = found.nonzero()[0]
    if direct:
        rows = rows[names.text[names.offsets[rows] + len(root.encode())] == _SEPARATOR]
    return _first(names, rows, names.offsets[rows + 1], limit)[0], len(rows)


def children(names: Names, room: str, limit: int) -> tuple[list[ChildRoom], int]:
    """A room's first children, and the number of series in it and below."""
    rows = names.under(room).nonzero()[0]
    total, ends = len(rows), names.offsets[rows] + len(room.encode())
    below = names.text[ends] != _SEPARATOR
    rows, ends = rows[below], ends[below] + bool(room)
    _to_segment_ends(names.text, ends)
    firsts, counts, deeper = _first(names, rows, ends, limit)
    spans = zip(names.offsets[firsts], ends[rows.searchsorted(firsts)], strict=True)
    rooms = [names.text[start:end].tobytes().decode() for start, end in spans]
    return [
        {"room": child, "series_count": count, "has_children": has_children}
        for child, count, has_children in zip(rooms, counts.tolist(), deeper.tolist(), strict=True)
    ], total


def shared_depth(names: Names, rows: Ints, name: str) -> Ints:
    """How many leading room segments each shares with `name`; -1 if its event type differs."""
    shared = np.empty(len(rows), np.int64)
    own = name.encode()
    _shared_depth(
        names.text, names.offsets, rows, _bytes(own), len(own) - own.index(_SEPARATOR), shared
    )
    return shared


def _bytes(text: bytes) -> Bytes:
    return np.frombuffer(bytearray(text), np.uint8)


def _first(names: Names, rows: Ints, ends: Ints, limit: int) -> tuple[Ints, Ints, Mask]:
    """The first distinct prefixes: a row of each, its count, and whether a slash follows."""
    best, counts = np.zeros((2, limit + 1), np.int64)
    deeper = np.zeros(limit + 1, np.bool_)
    size = _keep_first(names.text, names.offsets[rows], ends, best, counts, deeper)
    return rows[best[:size]], counts[:size], deeper[:size]


@borrowing_kernel
def _narrow_to(text: Bytes, offsets: Ints, word: Bytes, found: Mask) -> None:
    for name in range(len(found)):
        if not found[name]:
            continue
        found[name] = False
        for start in range(offsets[name], offsets[name + 1] - len(word) + 1):
            at = 0
            while at < len(word) and text[start + at] == word[at]:
                at += 1
            if at == len(word):
                found[name] = True
                break


@borrowing_kernel
def _to_segment_ends(text: Bytes, places: Ints) -> None:
    for at in range(len(places)):
        while text[places[at]] != _SLASH and text[places[at]] != _SEPARATOR:
            places[at] += 1


@borrowing_kernel
def _order(text: Bytes, starts: Ints, ends: Ints, one: int, other: int) -> int:
    """Negative, zero or positive, as one span sorts before, with or after the other."""
    length, other_length = ends[one] - starts[one], ends[other] - starts[other]
    for at in range(min(length, other_length)):
        if text[starts[one] + at] != text[starts[other] + at]:
            return 1 if text[starts[one] + at] > text[starts[other] + at] else -1
    return int(length - other_length)


@borrowing_kernel
def _keep_first(
    text: Bytes, starts: Ints, ends: Ints, best: Ints, counts: Ints, deeper: Mask
) -> int:
    """An insertion sort that keeps only the first `len(best) - 1` distinct spans."""
    size, limit = 0, len(best) - 1
    for span in range(len(starts)):
        if size == limit and _order(text, starts, ends, span, best[size - 1]) > 0:
            continue
        low, high = 0, size
        while low < high:
            middle = (low + high) // 2
            if _order(text, starts, ends, span, best[middle]) > 0:
                low = middle + 1
            else:
                high = middle
        if low == size or _order(text, starts, ends, span, best[low]) != 0:
            for at in range(size, low, -1):
                best[at], counts[at], deeper[at] = best[at - 1], counts[at - 1], deeper[at - 1]
            best[low], counts[low], deeper[low] = span, 0, False
            size = min(size + 1, limit)
        counts[low] += 1
        deeper[low] |= ends[span] < len(text) and text[ends[span]] == _SLASH
    return size


@borrowing_kernel
def _shared_depth(
    text: Bytes, offsets: Ints, rows: Ints, name: Bytes, tail_bytes: int, shared: Ints
) -> None:
    for at in range(len(rows)):
        start, end = offsets[rows[at]], offsets[rows[at] + 1]
        same = 0
        while same < min(tail_bytes, end - start) and text[end - 1 - same] == name[-1 - same]:
            same += 1
        shared[at] = 0 if same == tail_bytes else -1
        for place in range(min(end - start, len(name)) if same == tail_bytes else 0):
            if text[start + place] != name[place]:
                break
            shared[at] += name[place] == _SLASH
