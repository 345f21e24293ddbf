"""Where a replay puts its ticks. It has no clock, so they fall at points that the data fixes."""

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_ai.runtime.kernels import kernel

# A tick costs as much as a thousand readings, so ticks thin out as instants (distinct times) mount.
SPACING_MIN, SPACING_SHARE, SPACING_MAX = 8, 16, 16_384
# A pause of twice the longest recent one is a hole; a tick at its end finds missing data.
# So that no hole hides the next, one counts as at most that long, and early ones soon fade.
HOLE_FACTOR, PAUSE_FADE, EARLY_INSTANTS = 2.0, 0.001, 8

_CLOCK = np.dtype([("now", "f8"), ("longest_pause", "f8"), ("instants", "i8"), ("ticked", "i8")])


class Ticker:
    """Its choices depend on earlier rows and the row at hand, not on how rows are batched."""

    def __init__(self) -> None:
        self._clock = np.zeros(1, _CLOCK)

    def rows_after_ticks(self, arrivals: Floats) -> list[int]:
        """Of the next rows, those that a tick must precede."""
        rows = np.empty(len(arrivals), np.int64)
        count = _find_ticks(self._clock, np.ascontiguousarray(arrivals), rows)
        return list(rows[:count].tolist())


@kernel
def _find_ticks(clocks: Records, arrivals: Floats, rows: Ints) -> int:
    clock, count = clocks[0], 0
    for row in range(len(arrivals)):
        pause = arrivals[row] - clock["now"]
        if pause <= 0:
            continue
        if clock["instants"]:
            spacing = min(max(clock["instants"] // SPACING_SHARE, SPACING_MIN), SPACING_MAX)
            is_due = clock["instants"] - clock["ticked"] >= spacing
            if is_due or pause > HOLE_FACTOR * clock["longest_pause"]:
                rows[count], clock["ticked"] = row, clock["instants"]
                count += 1
            longest = clock["longest_pause"] or pause
            fade = max(PAUSE_FADE, EARLY_INSTANTS / (EARLY_INSTANTS + clock["instants"]))
            clock["longest_pause"] = max(min(pause, HOLE_FACTOR * longest), (1 - fade) * longest)
        clock["now"] = arrivals[row]
        clock["instants"] += 1
    return count
