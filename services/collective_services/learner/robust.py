"""Statistics that an outlier cannot move, cheap enough for short arrays."""

import numpy as np

from collective_ai.runtime.arrays import Floats

_MAD_TO_SIGMA = 1.4826
# A median needs no more than this many values to be good to a few percent.
_SAMPLE_MAX = 1024


def median(values: Floats) -> float:
    """The median of an even sample, or 0 of nothing."""
    sample = np.sort(values[:: len(values) // _SAMPLE_MAX | 1])
    return (
        float(sample[(len(sample) - 1) // 2] + sample[len(sample) // 2]) / 2 if len(sample) else 0.0
    )


def spread(deviations: Floats) -> float:
    """The standard deviation that Gaussian noise with this median size would have."""
    return _MAD_TO_SIGMA * median(np.abs(deviations))


def nth_largest(values: Floats, rank: int) -> float:
    """Counted from 1; the smallest if there are not so many."""
    return float(np.sort(values)[max(len(values) - rank, 0)])
