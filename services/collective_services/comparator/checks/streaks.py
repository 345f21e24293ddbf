"""Follows a run of bad readings, so that it gives one gap and ever rarer reminders."""

from collections.abc import Callable
from enum import IntEnum

from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.news import is_news_due
from collective_services.comparator.report import SeriesReport


class StreakStep(IntEnum):
    """What a reading does to a streak."""

    NONE = 0
    BEGINS = 1
    ONGOING = 2  # see `is_news_due`
    ENDS = 3
    WORSENS = 4  # so much that it is another gap


@borrowing_kernel
def advance_streak(length: int, is_bad: bool, waits_to_page: bool) -> tuple[int, int]:
    """A streak's new length, and what to report of it."""
    if not is_bad:
        return 0, StreakStep.ENDS.value if length else StreakStep.NONE.value
    if length == 0:
        return 1, StreakStep.BEGINS.value
    is_due = is_news_due(length + 1, waits_to_page)
    return length + 1, StreakStep.ONGOING.value if is_due else StreakStep.NONE.value


def report_streak(
    step: int, condition: Condition, evidence: Callable[[], GapDetails], report: SeriesReport
) -> None:
    if step == StreakStep.ENDS:
        report.end(condition)
    elif step == StreakStep.WORSENS:
        report.gap(condition, evidence())
    else:
        report.ongoing(condition, evidence())
