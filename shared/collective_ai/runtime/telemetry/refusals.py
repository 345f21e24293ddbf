"""The subjects whose input this process has refused lately. A NATS publisher is not told."""

import reprlib
import time
from collections import Counter, OrderedDict
from dataclasses import dataclass
from typing import TypedDict

from collective_ai.runtime.protocol.warnings import CountedWarning
from collective_ai.runtime.telemetry import metrics

SUBJECTS_MAX, LISTED_PER_REASON_MAX, TEXT_CHARS_MAX = 1000, 5, 300
# A refusal is ongoing until its sender has missed this many of its usual turns, within these times.
MISSED_TURNS, ONGOING_SECONDS_MIN, REMEMBERED_SECONDS = 2.5, 15.0, 600.0
# A sender's batch takes no longer than this, so the pauses within it are not its turns.
BATCH_SECONDS = 3.0

_SHORT = reprlib.Repr()
_SHORT.maxstring = 120


class RefusedSubject(TypedDict):
    subject: str
    reason: str
    detail: str  # of the latest refusal
    count: int
    seconds_ago: int
    is_ongoing: bool


@dataclass(slots=True)
class _Run:
    """The refusals of one subject for one reason."""

    last_at: float
    batch_at: float
    turn_seconds: float = 0.0
    count: int = 0
    detail: str = ""

    def is_ongoing(self, now: float) -> bool:
        return now - self.last_at < max(MISSED_TURNS * self.turn_seconds, ONGOING_SECONDS_MIN)


class RecentRefusals:
    def __init__(self) -> None:
        self._runs: OrderedDict[tuple[str, str], _Run] = OrderedDict()  # the latest last

    def note(self, reason: str, subject: str, detail: str, count: int, now: float) -> None:
        key = reason, subject[:TEXT_CHARS_MAX]
        run = self._runs.setdefault(key, _Run(now, now))
        self._runs.move_to_end(key)
        if now - run.batch_at > BATCH_SECONDS:
            run.turn_seconds, run.batch_at = now - run.last_at, now
        if now - run.last_at >= REMEMBERED_SECONDS:
            run.count = 0
        run.last_at, run.detail, run.count = now, detail[:TEXT_CHARS_MAX], run.count + count
        if len(self._runs) > SUBJECTS_MAX:
            self._runs.popitem(last=False)

    def listed(self, now: float) -> list[RefusedSubject]:
        """The latest few of each reason, so that a flood of one does not hide another."""
        found, seen = [], Counter[str]()
        for each in sorted(self._remembered(now), key=lambda each: not each["is_ongoing"]):
            seen[each["reason"]] += 1
            if seen[each["reason"]] <= LISTED_PER_REASON_MAX:
                found.append(each)
        return found

    def warnings(self, now: float) -> list[CountedWarning]:
        """One for each reason that is ongoing."""
        by_reason: dict[str, list[RefusedSubject]] = {}
        for each in self._remembered(now):
            if each["is_ongoing"]:
                by_reason.setdefault(each["reason"], []).append(each)
        return [_warning(alike) for alike in by_reason.values()]

    def _remembered(self, now: float) -> list[RefusedSubject]:
        return [
            {
                "subject": subject,
                "reason": reason,
                "detail": run.detail,
                "count": run.count,
                "seconds_ago": round(now - run.last_at),
                "is_ongoing": run.is_ongoing(now),
            }
            for (reason, subject), run in reversed(self._runs.items())
            if now - run.last_at < REMEMBERED_SECONDS
        ]


def _warning(alike: list[RefusedSubject]) -> CountedWarning:
    worst = max(alike, key=lambda each: each["count"])
    return {
        "topic": f"refused {worst['reason']}",
        "count": len(alike),
        "rank": worst["count"],
        "text": f"input on {_SHORT.repr(worst['subject'])} is refused as {worst['reason']}, "
        f"so it cannot alert: {worst['detail']}",
        "others": " (other subjects refused for this reason: {})",
    }


#: The process's own, as its metrics are.
RECENT = RecentRefusals()


def count_refusal(reason: str, subject: str, detail: str, count: int = 1) -> None:
    metrics.REJECTED.labels(reason).inc(count)
    RECENT.note(reason, subject, detail, count, time.monotonic())
