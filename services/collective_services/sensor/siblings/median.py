"""A median for kernels. Numba's `np.median` takes seconds to compile."""

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.kernels import borrowing_kernel


@borrowing_kernel
def median_in_place(values: Floats) -> float:
    """Of one value or more, which it reorders."""
    count = len(values)
    return (_select(values, (count - 1) // 2) + _select(values, count // 2)) / 2


@borrowing_kernel
def _select(values: Floats, rank: int) -> float:
    """The value that sorting would put at `rank`, by Hoare's quickselect."""
    first, last = 0, len(values) - 1
    while first < last:
        pivot, left, right = values[rank], first, last
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        first = left if right < rank else first
        last = right if rank < left else last
    return float(values[rank])
