"""What the learner and the comparator must agree on about a coalition's relation.

Each member is *implied* by the others: a weighted sum of their standard scores. Its *residual* is
its own standard score less the implied one, and its *strain* is the residual, smoothed.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel

#: More members say little more about who is at fault, and a round costs their square.
MEMBERS_MAX = 8
#: A fault shows nine tenths of its size within eight readings.
SMOOTHING = 0.25

STRAIN = np.dtype([("level", "f4"), ("latest", "f4"), ("previous", "f4")])


@borrowing_kernel
def follow(strain: Record, residual: float) -> None:
    """The median of three residuals is smoothed: one odd reading is the detector's business."""
    low, high = min(strain.latest, strain.previous), max(strain.latest, strain.previous)
    strain.level += SMOOTHING * (min(max(residual, low), high) + TINY - strain.level)
    strain.previous, strain.latest = strain.latest, residual
