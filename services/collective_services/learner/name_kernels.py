"""Loops over the bytes of series' names, for `browse`. A span is `text[starts[i]:ends[i]]`."""

from collective_ai.runtime.arrays import Bytes, Ints, Mask
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import SEPARATOR

_SEPARATOR, _SLASH = ord(SEPARATOR), ord("/")


@borrowing_kernel
def narrow_to(text: Bytes, offsets: Ints, word: Bytes, found: Mask, depths: Ints) -> None:
    for name in range(len(found)):
        if not found[name]:
            continue
        found[name] = False
        for start in range(offsets[name], offsets[name + 1] - len(word) + 1):
            at = 0
            while at < len(word) and text[start + at] == word[at]:
                at += 1
            if at == len(word):
                found[name], depth = True, 0
                for place in range(offsets[name], start + at - 1):
                    depth += text[place] == _SLASH
                depths[name] = max(depths[name], depth)
                break


@borrowing_kernel
def to_segment_ends(text: Bytes, places: Ints) -> None:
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
def _place(text: Bytes, starts: Ints, ends: Ints, span: int, ordered: Ints) -> int:
    """How many of the `ordered` spans sort before this one."""
    low, high = 0, len(ordered)
    while low < high:
        middle = (low + high) // 2
        if _order(text, starts, ends, span, ordered[middle]) > 0:
            low = middle + 1
        else:
            high = middle
    return low


@borrowing_kernel
def count_spans(text: Bytes, starts: Ints, ends: Ints, ordered: Ints, counts: Ints) -> None:
    """The `ordered` spans come first. Counts how many of the others equal each."""
    for span in range(len(ordered), len(starts)):
        place = _place(text, starts, ends, span, ordered)
        if place < len(ordered) and _order(text, starts, ends, span, place) == 0:
            counts[place] += 1


@borrowing_kernel
def keep_first(
    text: Bytes, starts: Ints, ends: Ints, best: Ints, counts: Ints, deeper: Mask
) -> int:
    """An insertion sort that keeps only the first `len(best) - 1` distinct spans."""
    size, limit = 0, len(best) - 1
    for span in range(len(starts)):
        if size == limit and _order(text, starts, ends, span, best[size - 1]) > 0:
            continue
        low = _place(text, starts, ends, span, best[:size])
        if low == size or _order(text, starts, ends, span, best[low]) != 0:
            for at in range(size, low, -1):
                best[at], counts[at], deeper[at] = best[at - 1], counts[at - 1], deeper[at - 1]
            best[low], counts[low], deeper[low] = span, 0, False
            size = min(size + 1, limit)
        counts[low] += 1
        deeper[low] |= ends[span] < len(text) and text[ends[span]] == _SLASH
    return size


@borrowing_kernel
def shared_depth(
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
