"""A series' first few readings, kept whole so that the model can start from their medians.

Sensors often begin with a zero or a wild value, and a mean would carry that for hours.
"""

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.kernels import borrowing_kernel

#: Enough for a wild value, which makes two wild steps, to leave the median step alone.
COUNT = 7

FIRST_READINGS = np.dtype([("values", "f8", COUNT), ("steps", "f8", COUNT - 1)])


@borrowing_kernel
def median(values: Floats, count: int) -> float:
    """The middle one of the first `count` values, or the later of the middle two; 0 for none."""
    for at in range(count - 1, -1, -1):
        below = above = 0
        for other in range(count):
            below += values[other] < values[at]
            above += values[other] > values[at]
        if 2 * max(below, above) <= count:
            return float(values[at])
    return 0.0
