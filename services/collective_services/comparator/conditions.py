"""The ways in which a series is wrong now. Each check raises and clears its own."""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.arrays import Mask, Records

CONDITIONS = np.dtype(
    [
        ("retirement_issued_at", "f8"),
        ("relief_until", "f8"),  # until then, a move of `relief_sign` leaves a projected limit
        ("explained_until", "f8"),  # see `commands.Explain`
        ("gaps", "u4"),
        ("silent_gaps", "u4"),  # Apart from `gaps`, so that tick timing changes no other gap's id.
        ("active", "u2"),
        ("settled", "?"),  # at a new level, and not back since
        ("settling", "?"),  # settled, but the event waits for another condition to end
        ("retired", "?"),
        ("in_workload", "?"),  # it is of an instance whose requests give golden signals
        ("relief_sign", "i1"),
    ],
    align=True,
)


class Condition(IntEnum):
    """A way in which a series is wrong now, as one bit. Stored state holds these numbers."""

    DEPARTED = 1
    UNUSUAL_STATE = 2
    INVALID = 4
    PAST_LIMIT = 8
    ABSENT = 16
    MISPREDICTED = 32
    OUT_OF_RELATION = 64
    PROJECTED = 128  # has an incident of its own, so the series can recover from the rest meanwhile
    LATE_FAULT = 256  # its late readings are wrong; this too has an incident of its own
    HARMFUL = 2048  # a golden signal is off
    UNLIKE = 8192  # its siblings; it gives way to any other, which then says when all is well


WITH_OWN_INCIDENTS = Condition.PROJECTED | Condition.LATE_FAULT


def is_abnormal(conditions: Records) -> Mask:
    abnormal: Mask = (conditions["active"] > 0) | conditions["settled"]
    return abnormal
