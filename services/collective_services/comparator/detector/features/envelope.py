"""How far a statistic normally strays, learned from its peak in each block of readings.

An envelope keeps the typical peak, and a slowly fading record for rises and another for falls.
Nothing is assumed about the statistic's distribution.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel

#: The typical peak is a mean over sixty blocks.
TYPICAL_RATE = 0.016
#: A record fades towards the typical peak over this many blocks, plus a multiple of the series' age
#: in blocks: the longer the experience, the rarer the event that it knows to be normal.
RECORD_BLOCKS = 100.0
RECORD_AGES = 1.8
#: One block counts as at most this many typical peaks, and this many records, so that one fault
#: does not hide the next.
TYPICAL_RISE_MAX = 2.6
RECORD_RISE_MAX = 2.0
#: A mostly flat series has no noise to go by. Its n-th move is learned at n over this, so its first
#: few are gaps even if they are alike, and a series that just moves rarely is soon left alone.
FIRST_MOVES = 12
FIRST_MOVE_SHARE = 1 / FIRST_MOVES

#: A unit that rests on n blocks is larger by this over n.
DOUBT_BLOCKS = 1.0

RISE, FALL = 0, 1
ENVELOPE = np.dtype(
    [
        ("value", "f4"),  # the statistic
        ("units", "f4", 2),  # in which a rise and a fall are measured; 0 during warm-up
        ("peaks", "f4", 2),  # of this block: its largest rise and fall
        ("typical", "f4"),
        ("records", "f4", 2),
        ("blocks", "u2"),  # that it has learned from
        ("latched_blocks", "u2"),  # while above 0 it is old news: neither judged nor learned
    ]
)


@borrowing_kernel
def learning_rate(blocks: float, settled_rate: float) -> float:
    """The weight of the next block in a mean. Early blocks are short, and count for less."""
    return max(settled_rate, 2 / (blocks + 2))


@borrowing_kernel
def learn(envelope: Record, floor: float, is_flat: bool, rise_share: float) -> None:
    """Learn from the block's peaks. `rise_share` scales the limits on how far they may raise it."""
    peak, typical = np.float64(max(envelope.peaks[RISE], envelope.peaks[FALL])), envelope.typical
    blocks = np.float64(envelope.blocks)
    envelope.blocks += envelope.blocks < 0xFFFF
    # A second block that is far smaller than the first shows that the first was a wild value.
    if typical <= floor or (blocks == 1 and peak < FIRST_MOVE_SHARE * typical):
        envelope.typical = FIRST_MOVE_SHARE * peak if is_flat else peak
        envelope.records[RISE] = envelope.records[FALL] = envelope.typical
        return
    counted = min(peak, (1 + rise_share * (TYPICAL_RISE_MAX - 1)) * typical)
    envelope.typical += learning_rate(blocks, TYPICAL_RATE) * (counted - typical)
    if is_flat and blocks < FIRST_MOVES:
        envelope.typical = max(envelope.typical, (blocks + 1) * FIRST_MOVE_SHARE * peak)
    for side in (RISE, FALL):
        record = envelope.records[side]
        record += (typical - record) / (RECORD_BLOCKS + RECORD_AGES * blocks)
        reached = envelope.peaks[side]
        record = max(record, min(reached, (1 + rise_share * (RECORD_RISE_MAX - 1)) * record))
        # A record far beyond what so few blocks could hold was a start-up transient.
        envelope.records[side] = min(max(record, envelope.typical), (blocks + 1) * envelope.typical)


@borrowing_kernel
def rescale(envelope: Record, factor: float) -> None:
    envelope.typical *= factor
    for side in (RISE, FALL):
        envelope.units[side] *= factor
        envelope.records[side] *= factor


@borrowing_kernel
def exceeds(envelope: Record, units: float) -> bool:
    rise, fall = envelope.units[RISE], envelope.units[FALL]
    return bool(rise > 0 and (envelope.value > units * rise or -envelope.value > units * fall))


@borrowing_kernel
def is_at_record(envelope: Record) -> bool:
    return bool(envelope.value > envelope.records[RISE] or -envelope.value > envelope.records[FALL])


@borrowing_kernel
def set_units(envelope: Record, record_share: float, floor: float) -> None:
    """A unit is a geometric mean of the typical peak and the record."""
    for side in (RISE, FALL):
        over_typical = (envelope.records[side] + TINY) / (envelope.typical + TINY)
        unit = envelope.typical * np.float64(over_typical) ** record_share
        envelope.units[side] = max(unit * (1 + DOUBT_BLOCKS / (envelope.blocks + 1)), floor)
