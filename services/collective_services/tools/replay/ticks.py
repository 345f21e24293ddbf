"""Where a replay puts its ticks. It has no clock, so they fall at points that the data fixes."""

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_ai.runtime.kernels import kernel

# A tick costs as much as a thousand readings, so ticks thin out as instants (distinct times) mount.
SPACING_MIN, SPACING_SHARE, SPACING_MAX = 8, 16, 16_384
# A pause of twice the longest recent one is a hole; a tick at its end finds missing data.
# So that no hole hides the next, one counts as at most that long, and early ones soon fade.
HOLE_FACTOR, PAUSE_FADE, EARLY_INSTANTS = 2.0, 0.001, 8
# An instant with this many rows fewer than any recent one may be a collector that has stopped,
# while other series go on. Ticks are then close again, as at the start.
MISSING_ROWS, ROWS_FADE = 5, 0.01

_CLOCK = np.dtype(
    [(name, "f8") for name in ("now", "longest_pause", "fewest_rows")]
    + [(name, "i8") for name in ("instants", "ticked", "thinning_from", "rows")]
)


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
            clock["rows"] += 1
            continue
        if clock["instants"]:
            fewest = clock["fewest_rows"] or clock["rows"]
            if clock["rows"] <= fewest - MISSING_ROWS:
                clock["thinning_from"] = clock["instants"]
            clock["fewest_rows"] = min(fewest + ROWS_FADE * (clock["rows"] - fewest), clock["rows"])
            spacing = (clock["instants"] - clock["thinning_from"]) // SPACING_SHARE
            spacing = min(max(spacing, SPACING_MIN), SPACING_MAX)
            is_due = clock["instants"] - clock["ticked"] >= spacing
            if is_due or pause > HOLE_FACTOR * clock["longest_pause"]:
                rows[count], clock["ticked"] = row, clock["instants"]
                count += 1
            longest = clock["longest_pause"] or pause
            fade = max(PAUSE_FADE, EARLY_INSTANTS / (EARLY_INSTANTS + clock["instants"]))
            clock["longest_pause"] = max(min(pause, HOLE_FACTOR * longest), (1 - fade) * longest)
        clock["now"], clock["rows"] = arrivals[row], 1
        clock["instants"] += 1
    return count
