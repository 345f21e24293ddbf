"""How far a statistic normally strays, learned from its peak in each block of readings.

Two thresholds follow from that, and a reading may break either:

- The record threshold lies just above anything seen lately. It finds what is new, however modest.
- The outlier threshold lies far above the typical peak, and records lift it only a little.
  It finds what is large, even if the same thing happened last week.

Nothing is assumed about the statistic's distribution.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: The typical peak is a mean over sixty blocks, to which a suspect one adds a bounded amount.
TYPICAL_RATE = 0.016
TYPICAL_RISE_MAX = 2.6
#: A record fades towards the typical peak over this many blocks, plus a multiple of the series' age
#: in blocks: the longer the experience, the rarer the event that it knows to be normal.
RECORD_BLOCKS = 100.0
RECORD_AGES = 1.8
#: A suspect block raises the record by at most this factor, so one fault does not hide the next.
RECORD_RISE_MAX = 2.0
#: The record threshold is this far above the record, and at least this far above the typical peak.
RECORD_MARGIN = 1.35
TYPICAL_MARGIN = 3.3

ENVELOPE = np.dtype(
    [
        ("value", "f4"),  # the statistic
        ("peak", "f4"),  # its largest magnitude in this block
        ("typical", "f4"),
        ("record", "f4"),
        ("record_bar", "f4"),  # both thresholds are 0 during warm-up
        ("outlier_bar", "f4"),
        ("muted", "u4"),  # its excess is old news: it is neither judged nor learned until it falls
    ]
)


@borrowing_kernel
def threshold(envelope: Record) -> float:
    """The lower of the two thresholds."""
    return float(np.float64(min(envelope.record_bar, envelope.outlier_bar)))


@borrowing_kernel
def block_rate(blocks: float, settled_rate: float) -> float:
    """The weight of the next block in a mean. Early blocks are short, and count for less."""
    return max(settled_rate, 2 / (blocks + 2))


@borrowing_kernel
def learn(
    envelope: Record, blocks: float, rate: float, floor: float, is_suspect: bool, is_slow: bool
) -> None:
    """Close a block, after `blocks` earlier ones.

    A suspect peak is believed only in part, and so is any peak by a slow feature's typical one.
    """
    peak, typical = np.float64(envelope.peak), np.float64(envelope.typical)
    if typical <= floor:
        envelope.typical = envelope.record = peak
        return
    record = envelope.record + (typical - envelope.record) / (RECORD_BLOCKS + RECORD_AGES * blocks)
    record = max(record, min(peak, RECORD_RISE_MAX * record) if is_suspect else peak)
    counted = min(peak, TYPICAL_RISE_MAX * typical) if is_suspect or is_slow else peak
    envelope.typical += rate * (counted - typical)
    # A record far beyond what so few blocks could hold was a start-up transient.
    envelope.record = min(max(record, envelope.typical), (blocks + 1) * envelope.typical)


@borrowing_kernel
def believe(envelope: Record, share: float) -> None:
    """Take at least a share of this block's peak as typical."""
    envelope.typical = max(envelope.typical, share * envelope.peak)
    envelope.record = max(envelope.record, envelope.typical)


@borrowing_kernel
def record_bar(envelope: Record) -> float:
    return float(max(RECORD_MARGIN * envelope.record, TYPICAL_MARGIN * envelope.typical))


@borrowing_kernel
def outlier_unit(envelope: Record, record_weight: float) -> float:
    """A geometric mean of the typical peak and the record."""
    return float(envelope.typical ** (1 - record_weight) * envelope.record**record_weight)


@borrowing_kernel
def rescale(envelope: Record, factor: float) -> None:
    envelope.typical *= factor
    envelope.record *= factor
    envelope.record_bar *= factor
    envelope.outlier_bar *= factor
