"""A series' unit is the last one that any of its readings gave."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from collective_ai.runtime.arrays import Ints, Rows
from collective_ai.runtime.frames.frame import UNIT_CHARS_MAX, Frame
from collective_ai.runtime.kernels import borrowing_kernel

UNIT_TEXT = f"S{4 * UNIT_CHARS_MAX}"  # UTF-8 takes up to four bytes a character.


def unit_changes(known_codes: NDArray[Any], rows: Rows, run: Frame) -> list[tuple[int, bytes]]:
    """The readings that change their series' unit, with the new one. Updates `known_codes`."""
    if run.unit_code is None:
        return []
    found = np.empty(len(rows), np.int64)
    count = _find_changes(known_codes, rows, run.unit_code, found)
    return [(at, (run.unit(at) or "").encode()) for at in found[:count].tolist()]


def unit_text(stored: bytes) -> str | None:
    """Format 1 cut units at 16 bytes, which may be inside a character."""
    return stored.decode(errors="ignore") or None


@borrowing_kernel
def _find_changes(known_codes: NDArray[Any], rows: Rows, codes: NDArray[Any], found: Ints) -> int:
    count = 0
    for at in range(len(rows)):
        if rows[at] >= 0 and codes[at] and codes[at] != known_codes[rows[at]]:
            known_codes[rows[at]], found[count] = codes[at], at
            count += 1
    return count
