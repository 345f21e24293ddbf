"""What the detector reports, and what a user can tune.

A departure begins with a `GAP`, and its findings all carry the time of that reading as `since`:

    GAP -> (GAP, when clearly worse | ONGOING)* -> RECOVERED
                                                -> SETTLED -> RECOVERED, perhaps much later

`SETTLED` says that the series is steady at a new level and is judged there from now on. The old
level is remembered until the series returns to it or the new one is accepted. `RECOVERED` also ends
every departure of the series that began after its `since`. A stuck series never settles.
"""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.arrays import Records


class Stage(IntEnum):
    """Where in its life a departure is."""

    GAP = 0
    ONGOING = 1  # still away after 2, 4, 8, ... readings
    RECOVERED = 2
    SETTLED = 3


class Kind(IntEnum):
    """Which test fired. The lower-case names are the public gap kinds."""

    DEVIATION = 0
    DRIFT = 1
    VOLATILITY = 2
    STUCK = 3


FINDING = np.dtype(
    [
        ("index", "i8"),  # of the reading, in the arrays given to `detect`
        ("since", "f8"),  # when the departure began
        ("delta", "f8"),  # of the test that fired; for `ONGOING`, how far out it is now
        ("confidence", "f8"),
        ("predicted", "f8"),  # what the test expected of this reading, and the band around that
        ("lower", "f8"),
        ("upper", "f8"),
        ("level", "f8"),  # where the series is now
        ("old_level", "f8"),  # where it would be, had it not departed
        ("size", "f8"),  # the distance between the two, in half-widths of the band before it left
        ("readings", "u4"),  # in the departure so far
        ("age", "u4"),  # readings that the series has had
        ("stage", "u1"),
        ("kind", "u1"),
    ],
    align=True,
)

TUNING = np.dtype(
    [
        ("sensitivity", "f8"),  # divides every threshold
        ("least_deviation", "f8"),  # in the value's unit: anything smaller is no gap
        ("direction", "i1"),  # 1 reports only rises, -1 only falls, 0 both
    ],
    align=True,
)


def tuning(sensitivity: float = 1.0, least_deviation: float = 0.0, direction: int = 0) -> Records:
    """An array of one `TUNING` record."""
    return np.array([(sensitivity, least_deviation, direction)], TUNING)
