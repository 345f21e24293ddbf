"""What the learner and the comparator must agree on about a coalition's relation.

Each member is *implied* by the others: a weighted sum of their standard scores. Its *residual* is
its own standard score less the implied one. The relation is broken when that, smoothed, passes the
member's threshold.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel

#: More members say little more about who is at fault, and a round costs their square.
MEMBERS_MAX = 8
#: A fault shows nine tenths of its size within eight readings.
SMOOTHING = 0.25

SMOOTHED_RESIDUAL = np.dtype([("level", "f4"), ("latest", "f4"), ("previous", "f4")])


@borrowing_kernel
def smooth_residual(smoothed: Record, residual: float) -> None:
    """The median of three residuals is smoothed: a lone outlier is left to the detector."""
    low, high = min(smoothed.latest, smoothed.previous), max(smoothed.latest, smoothed.previous)
    smoothed.level += SMOOTHING * (min(max(residual, low), high) + TINY - smoothed.level)
    smoothed.previous, smoothed.latest = smoothed.latest, residual
