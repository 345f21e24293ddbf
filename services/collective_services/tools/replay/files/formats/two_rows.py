"""A header of two rows, with a machine above and its signals below. The upper row gives rooms."""

import re
from collections.abc import Sequence

Heading = tuple[tuple[str, ...], str]  # a column's rooms, and its name
_LIKE_DATA = re.compile(r"[-+.]?\d")


def two_row_header(rows: list[list[str]], at: int) -> tuple[list[Heading], int] | None:
    """The headings and the index of the row below them, if row `at` alone would not do.

    It would not if it names a column twice, or leaves one unnamed that the next row names.
    """
    header, below = rows[at], rows[at + 1] if at + 1 < len(rows) else []
    has_repeats = not _are_distinct([name for name in header if name])
    has_blanks = any(
        lower and not upper for upper, lower in zip(header[1:], below[1:], strict=False)
    )
    uppers = [at] * (has_repeats or has_blanks) + [at - 1] * has_repeats
    for upper in uppers:
        if 0 <= upper < len(rows) - 2 and all(map(_holds_names, rows[upper : upper + 2])):
            headings = _headings(rows[upper], rows[upper + 1])
            if _are_distinct([heading for heading in headings if heading[1]]):
                return headings, upper + 2
    return None


def _headings(uppers: list[str], lowers: list[str]) -> list[Heading]:
    """A cell that spans several columns is saved in the first. The first column is the time's."""
    headings: list[Heading] = [((), lowers[0] or uppers[0])]
    spanning = ""
    for upper, lower in zip(uppers[1:], lowers[1:], strict=True):
        spanning = upper or spanning
        headings.append(((spanning,), lower) if spanning and lower else ((), lower or upper))
    return headings


def _holds_names(row: list[str]) -> bool:
    cells = list(filter(None, row))
    return len(cells) > 1 and not any(map(_LIKE_DATA.match, cells))


def _are_distinct(items: Sequence[object]) -> bool:
    return len(set(items)) == len(items)
