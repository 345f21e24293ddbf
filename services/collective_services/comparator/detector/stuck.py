"""A value that repeats for far longer than this series' values ever do."""

import numpy as np

from collective_ai.kernels import borrowing_kernel
from collective_ai.models.forecast import Record

#: A series that has changed less often than this is a set-point, and cannot be stuck.
CHANGES_MIN = 30
#: Run lengths have geometric tails, so four times the longest is next to impossible by chance.
RUN_MARGIN = 4.0
RUN_READINGS_MIN = 30.0
#: The longest run is forgotten over about twenty thousand changes.
FADE = 5e-5

REPEATS = np.dtype([("value", "f8"), ("run", "f4"), ("longest", "f4"), ("changes", "u4")])


@borrowing_kernel
def count(repeats: Record, value: float) -> bool:
    """Take in a reading, and return whether it repeats the one before."""
    if value == repeats.value and repeats.run > 0:
        repeats.run += 1
        return True
    # A run that was reported is learned only as far as its bar, so that it is found next time too.
    learned = repeats.run if repeats.changes < CHANGES_MIN else min(repeats.run, _bar(repeats))
    repeats.longest = max(repeats.longest * (1 - FADE), learned)
    repeats.changes += repeats.changes < CHANGES_MIN
    repeats.value, repeats.run = value, 1
    return False


@borrowing_kernel
def score(repeats: Record) -> float:
    """The present run against its bar."""
    return float(repeats.run / _bar(repeats)) if repeats.changes >= CHANGES_MIN else 0.0


@borrowing_kernel
def _bar(repeats: Record) -> float:
    return float(max(RUN_READINGS_MIN, RUN_MARGIN * repeats.longest))
