"""What the detector reports.

A departure begins with a `GAP`, and its findings all carry the time of that reading as `since`.
`RECOVERED` also ends every departure of the series that began after its `since`.
"""

from enum import IntEnum

import numpy as np


class Stage(IntEnum):
    """Where in its life a departure is."""

    GAP = 0
    ONGOING = 1
    RECOVERED = 2
    SETTLED = 3


FINDING = np.dtype(
    [
        ("index", "i8"),  # of the reading, in the arrays given to `detect`
        ("since", "f8"),
        ("delta", "f8"),  # of the score; for `ONGOING`, of how far out the series is now
        ("predicted", "f8"),  # what was expected of this reading, and the threshold around that
        ("lower", "f8"),
        ("upper", "f8"),
        ("span", "f8"),  # see `features.span`
        ("readings", "u4"),  # in the departure so far
        ("age", "u4"),  # the readings on which the judgement rests
        ("stage", "u1"),
        ("kind", "u1"),
        ("is_returning", "?"),  # the series had settled, and has moved towards its old level
    ],
    align=True,
)
