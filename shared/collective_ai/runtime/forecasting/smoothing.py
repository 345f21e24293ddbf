"""The small functions from which the models' running estimates are made."""

from collective_ai.runtime.kernels import borrowing_kernel

#: A young estimate weighs its n-th sample by n to the power of this, less one. A plain mean
#: would carry a start-up transient, such as a first reading of zero, for far too long.
EARLY_WEIGHT = 3.0
#: Two spans of time are alike within this ratio.
ALIKE_RATIO_MAX = 1.5


@borrowing_kernel
def rate_after(samples: float, settled_rate: float) -> float:
    """The weight of the next sample in a moving average that has had `samples` so far."""
    if samples * settled_rate >= EARLY_WEIGHT:
        return settled_rate
    return max(settled_rate, EARLY_WEIGHT / (samples + EARLY_WEIGHT))


@borrowing_kernel
def clipped(value: float, limit: float) -> float:
    """`value`, but no further from zero than `limit`."""
    return min(max(value, -limit), limit)


@borrowing_kernel
def are_alike(seconds: float, other: float) -> bool:
    return seconds <= ALIKE_RATIO_MAX * other and other <= ALIKE_RATIO_MAX * seconds
