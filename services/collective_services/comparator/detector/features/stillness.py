"""How long a series has kept within a narrow range, against how long it ever has.

This finds a movement that has stopped while the noise goes on, as in a blocked gauge.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: A series is still while it stays within this share of its swing of where it came to rest.
SWING_SHARE = 0.04
#: A spell is too long at this many times the longest, and no fewer readings than this.
SPELL_MARGIN, SPELL_READINGS_MIN = 2.5, 48.0
#: The longest spell says enough only in a series that has lived so many times as long. That rules
#: out one that mostly rests, and one that rests at night and has yet to show a weekend.
LIVES_MIN = 200.0
#: Spells say nothing of a swing that has grown by this factor: its range may hold all the noise.
WIDENING_MAX = 2.0

STILLNESS = np.dtype(
    [
        ("anchor", "f4"),  # where the present spell began, from the centre
        ("run", "f4"),  # its readings
        ("longest", "f4"),
        ("readings", "f4"),  # in all earlier spells
    ]
)


@borrowing_kernel
def observe(stillness: Record, distance: float, swing: float) -> None:
    """Take in a reading at `distance` from the centre."""
    if abs(distance - stillness.anchor) >= SWING_SHARE * swing:
        # A spell that was found too long is learned only in part, so it is found next time too.
        learned = _threshold(stillness) if ratio(stillness) > 1 else stillness.run
        stillness.longest = max(stillness.longest, learned)
        stillness.readings += stillness.run
        stillness.anchor, stillness.run = distance, 0.0
    stillness.run += 1


@borrowing_kernel
def note_swing(stillness: Record, before: float, after: float) -> None:
    if after > WIDENING_MAX * before:
        stillness.readings = 0.0


@borrowing_kernel
def ratio(stillness: Record) -> float:
    """The present spell over its threshold."""
    is_known = stillness.readings >= LIVES_MIN * max(stillness.longest, 1.0)
    return float(stillness.run / _threshold(stillness)) if is_known else 0.0


@borrowing_kernel
def _threshold(stillness: Record) -> float:
    return float(max(SPELL_MARGIN * stillness.longest, SPELL_READINGS_MIN))
