"""Follows a run of bad readings, so that it gives one gap and ever rarer reminders."""

from collections.abc import Callable
from enum import IntEnum

from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.report import Evidence, Report, Trouble


class Turn(IntEnum):
    """What a reading does to a streak."""

    NONE = 0
    BEGINS = 1
    LASTS = 2  # at its 2nd, 4th, 8th, ... reading
    ENDS = 3


@borrowing_kernel
def next_turn(length: int, is_bad: bool) -> tuple[int, int]:
    """A streak's new length, and the turn that it takes."""
    if not is_bad:
        return 0, Turn.ENDS.value if length else Turn.NONE.value
    if length == 0:
        return 1, Turn.BEGINS.value
    return length + 1, Turn.NONE.value if length & (length + 1) else Turn.LASTS.value


def tell(turn: int, trouble: Trouble, evidence: Callable[[], Evidence], report: Report) -> None:
    if turn == Turn.ENDS:
        report.end(trouble)
    else:
        report.lasts(trouble, evidence())
