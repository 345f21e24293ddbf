"""How long a series has been away from its usual range, against how long it ever is.

Brief excursions, such as a freezer's defrosts, make their size a habit. This finds one that is no
larger and does not end.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector.features.envelope import FALL, RISE

#: A stay begins so many of the series' swings outside its range, and ends within so many.
#: For a gap, half of it must be further out than a wandering level stays.
BEGIN_SWINGS, END_SWINGS, FAR_SWINGS = 1.0, 0.7, 1.5
#: It is too long at this many times the longest, and no fewer readings than this.
STAY_MARGIN, STAY_READINGS_MIN = 3.0, 30.0
#: That counts after so many stays like the longest, which must be no blip.
LIKE_STAYS_MIN, LIKE_SHARE, LONGEST_MIN = 6, 0.5, 6.0
#: A shorter one counts against them, since a wandering level makes stays of every length.
UNLIKE_COST = 1.0
#: A stay that was far too long is learned only in part, so it is found next time too.
LONGEST_RISE_MAX = 1.5
#: Each stay leaves this share of the longest, which may date from before the range was known.
LONGEST_KEPT = 0.97

OVERSTAY = np.dtype(
    [
        ("run", "f4"),  # readings in the present stay; negative below the range
        ("far_readings", "f4"),
        ("longest", "f4", 2),  # above it, and below
        ("like_stays", "f4", 2),
    ]
)


@borrowing_kernel
def observe(overstay: Record, outside: float, swing: float, is_departed: bool) -> None:
    """Take in a reading that lies `outside` its range."""
    if overstay.run != 0 and outside * np.sign(overstay.run) <= END_SWINGS * swing:
        end(overstay, is_departed)
    if overstay.run != 0 or abs(outside) > BEGIN_SWINGS * swing > 0:
        overstay.run += np.sign(outside)
        overstay.far_readings += abs(outside) > FAR_SWINGS * swing


@borrowing_kernel
def end(overstay: Record, is_departed: bool) -> None:
    """During a departure no stay is a usual one: a creep makes many as it crosses the line."""
    side, run = RISE if overstay.run > 0 else FALL, np.float64(abs(overstay.run))
    longest = overstay.longest[side]
    if ratio(overstay) > 1:
        run = LONGEST_RISE_MAX * longest
    elif LIKE_SHARE * run > longest:
        overstay.like_stays[side] = 0
    is_like = run >= LIKE_SHARE * longest and not is_departed
    stays = overstay.like_stays[side] + (1.0 if is_like else -UNLIKE_COST)
    overstay.like_stays[side] = min(max(stays, 0.0), 2 * LIKE_STAYS_MIN)
    overstay.longest[side] = max(LONGEST_KEPT * longest, run)
    overstay.run = overstay.far_readings = 0.0


@borrowing_kernel
def ratio(overstay: Record) -> float:
    """The present stay over its threshold."""
    side = RISE if overstay.run > 0 else FALL
    longest = overstay.longest[side]
    if longest < LONGEST_MIN or overstay.like_stays[side] < LIKE_STAYS_MIN:
        return 0.0
    readings = min(abs(overstay.run), 2 * overstay.far_readings)
    return float(readings / max(STAY_MARGIN * longest, STAY_READINGS_MIN))
