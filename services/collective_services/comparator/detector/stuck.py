"""A value that repeats for far longer than this series' values ever do."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: A series that has changed less often than this is a set-point, and cannot be stuck.
CHANGES_MIN = 30
#: Run lengths have geometric tails, so four times the longest is next to impossible by chance.
RUN_MARGIN = 4.0
RUN_READINGS_MIN = 30.0
#: The longest run is forgotten over about twenty thousand changes.
RUN_FADE = 5e-5

REPEATS = np.dtype([("value", "f8"), ("run", "f4"), ("longest", "f4"), ("changes", "i8")])


@borrowing_kernel
def count(repeats: Record, value: float) -> float:
    """Take in a reading, and return the size of its step from the one before."""
    step = abs(value - repeats.value) if repeats.run > 0 else 0.0
    if step > 0:
        # A run that was reported is learned only as far as its threshold, so it is found next time
        # too.
        learned = min(repeats.run, _threshold(repeats))
        repeats.longest = max(repeats.longest * (1 - RUN_FADE), learned)
        repeats.changes += 1
        repeats.run = 0
    repeats.value = value
    repeats.run += 1
    return float(step)


@borrowing_kernel
def score(repeats: Record) -> float:
    """The present run against its threshold: above 0 for any repeat, and above 1 if it is stuck."""
    return float((repeats.run - 1) / _threshold(repeats))


@borrowing_kernel
def _threshold(repeats: Record) -> float:
    if repeats.changes < CHANGES_MIN:
        return 1e18
    return float(max(RUN_READINGS_MIN, RUN_MARGIN * repeats.longest))
