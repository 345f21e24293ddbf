"""A series' first few readings, kept whole so that the model can start from their medians.

Sensors often begin with a zero or a wild value, and a mean would carry that for hours.
"""

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.kernels import borrowing_kernel

#: Enough for a wild value, which makes two wild steps, to leave the median step alone.
COUNT = 7

FIRST_READINGS = np.dtype([("values", "f8", COUNT)])


@borrowing_kernel
def median(values: Floats, count: int, of_steps: bool) -> float:
    """Of the first `count` values, or steps between them: the later of two middle ones, or 0."""
    for at in range(count - 1, -1, -1):
        candidate, below, above = _item(values, at, of_steps), 0, 0
        for other in range(count):
            below += _item(values, other, of_steps) < candidate
            above += _item(values, other, of_steps) > candidate
        if 2 * max(below, above) <= count:
            return candidate
    return 0.0


@borrowing_kernel
def _item(values: Floats, at: int, is_step: bool) -> float:
    return float(abs(values[at + 1] - values[at]) if is_step else values[at])
