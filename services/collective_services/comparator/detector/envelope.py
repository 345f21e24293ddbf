"""How far a statistic normally strays, learned from its peak in each block of readings.

Two bars follow from that, and a reading may break either:

- The record bar lies just above anything seen lately. It finds what is new, however modest.
- The outlier bar lies far above the typical peak, and is lifted only a little by records. It finds
  what is large, even if the same thing happened last week.

Nothing is assumed about the statistic's distribution. Blocks are spans of time, so a series that
reports often does not earn more false gaps for it.
"""

import numpy as np

from collective_ai.kernels import borrowing_kernel
from collective_ai.models.forecast import Record

#: The typical peak is a mean over five days of blocks, to which one block adds a bounded amount.
TYPICAL_RATE = 0.016
TYPICAL_RISE_MAX = 3.0
#: A record fades towards the typical peak over this many blocks, plus the series' age in blocks:
#: the longer the experience, the rarer the event that it knows to be normal.
RECORD_BLOCKS = 150.0
AGE_SHARE = 1.5
#: One block raises a record by at most this factor, times a root of what is left over.
RECORD_RISE = 1.7
RECORD_RISE_EXPONENT = 0.12
#: The record bar is this far above the record, and never nearer than this to the typical peak.
RECORD_MARGIN = 1.25
TYPICAL_MARGIN = 2.7
#: The outlier bar is a multiple of typical^(1 - this) × record^this.
RECORD_EXPONENT = 0.33
#: The first move of a series that was flat is learned at this share, so that the next is found too.
YW = 2.0
FIRST_MOVE_SHARE = 0.1

ENVELOPE = np.dtype(
    [
        ("value", "f4"),  # the statistic
        ("peak", "f4"),  # its largest magnitude in this block
        ("typical", "f4"),
        ("record", "f4"),
        ("record_bar", "f4"),
        ("outlier_bar", "f4"),
        ("muted", "u4"),  # its excess is old news: it is neither judged nor learned until it falls
    ]
)


@borrowing_kernel
def learn(envelope: Record, blocks: float, floor: float, is_suspect: bool) -> None:
    """Close a block, after `blocks` earlier ones. A suspect peak is believed only in part."""
    peak, typical = np.float64(envelope.peak), np.float64(envelope.typical)
    if typical <= floor:
        envelope.typical = envelope.record = peak * (FIRST_MOVE_SHARE if is_suspect else 1.0)
        return
    record = envelope.record + (typical - envelope.record) / (RECORD_BLOCKS + AGE_SHARE * blocks)
    allowed = RECORD_RISE * record
    if is_suspect and peak > allowed:
        record = allowed * (peak / allowed) ** RECORD_RISE_EXPONENT
    else:
        record = max(record, peak)
    counted = min(peak, TYPICAL_RISE_MAX * typical) if is_suspect else peak
    envelope.typical += max(TYPICAL_RATE, YW / (blocks + YW)) * (counted - typical)
    # A record far beyond what so few blocks could hold was a start-up transient.
    envelope.record = min(max(record, envelope.typical), (blocks + 1) * envelope.typical)


@borrowing_kernel
def set_bars(envelope: Record, record_scale: float, outlier_scale: float, floor: float, least: float) -> None:
    typical, record = max(envelope.typical, floor), max(envelope.record, floor)
    envelope.record_bar = record_scale * max(RECORD_MARGIN * record, TYPICAL_MARGIN * typical, least)
    envelope.outlier_bar = max(least, outlier_scale * typical * (record / typical) ** RECORD_EXPONENT)
