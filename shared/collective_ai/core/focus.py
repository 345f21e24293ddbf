"""Gaps in the order in which they deserve attention."""

import threading
from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from collective_ai.core.arguments import require_instance, require_text
from collective_ai.core.compare import GapSeverity
from collective_ai.core.gap import GapSignal

GAPS_MAX = 10_000


class FocusQueue:
    """Gaps, highest focus score first and ties by arrival. Past `GAPS_MAX` the last is dropped."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._gaps: list[GapSignal] = []
        self._ranks: list[float] = []  # Each gap's negated score, so that bisect runs in C.

    @property
    def gaps(self) -> list[GapSignal]:
        """A copy of the queue."""
        with self._lock:
            return self._gaps.copy()

    def add(self, gap: GapSignal) -> None:
        """Put a gap in its place."""
        require_instance("gap", gap, GapSignal)
        rank = -gap.focus_score
        with self._lock:
            if len(self._ranks) == GAPS_MAX:
                if rank >= self._ranks[-1]:
                    return
                del self._ranks[-1], self._gaps[-1]
            index = bisect_right(self._ranks, rank)
            self._ranks.insert(index, rank)
            self._gaps.insert(index, gap)

    def top(self, n: int = 5) -> list[GapSignal]:
        """The first `n` gaps."""
        if not isinstance(n, int) or n < 0:
            raise ValueError(f"n must be a whole number, 0 or more, not {n!r}")
        with self._lock:
            return self._gaps[:n]

    def by_room(self, room: str) -> list[GapSignal]:
        """The gaps of a room and of the rooms below it."""
        require_text("room", room)
        subtree = room.rstrip("/") + "/"
        return [gap for gap in self.gaps if f"{gap.room}/".startswith(subtree)]

    def by_severity(self, min_severity: GapSeverity = GapSeverity.MEDIUM) -> list[GapSignal]:
        """The gaps of this severity or worse."""
        mildest_first = list(GapSeverity)
        wanted = mildest_first[mildest_first.index(GapSeverity(min_severity)) :]
        return [gap for gap in self.gaps if gap.severity in wanted]

    def clear_resolved(self, gap_ids: Iterable[str]) -> None:
        """Remove these gaps. Unknown ids are ignored."""
        if isinstance(gap_ids, str) or not isinstance(gap_ids, Iterable):
            raise ValueError(f"gap_ids must be a collection of ids, not {gap_ids!r}")
        resolved = set(gap_ids)
        with self._lock:
            self._gaps = [gap for gap in self._gaps if gap.gap_id not in resolved]
            self._ranks = [-gap.focus_score for gap in self._gaps]

    def summary(self) -> dict[str, Any]:
        """How many gaps there are, how many are critical and how many high, and the first three."""
        gaps = self.gaps
        severities = [gap.severity for gap in gaps]
        return {
            "total_gaps": len(gaps),
            "critical": severities.count(GapSeverity.CRITICAL),
            "high": severities.count(GapSeverity.HIGH),
            "top_focus": [
                {"room": gap.room, "delta": gap.delta, "focus": gap.focus_score} for gap in gaps[:3]
            ],
        }

    def __len__(self) -> int:
        return len(self._gaps)

    def __repr__(self) -> str:
        return f"FocusQueue({len(self)} gaps)"
