"""Which pages or gaps of one run have no counterpart in the other."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

from collective_ai.runtime.protocol.preview import PREVIEW_LISTED_MAX, Difference, Finding


class Found(NamedTuple):
    """Two are counterparts if they share a series, and their spans overlap."""

    start: float
    end: float
    time: float
    series: tuple[str, ...]
    finding: Finding


def difference(before: Sequence[Found], after: Sequence[Found]) -> Difference:
    before, after = (sorted(run, key=lambda each: each.start) for run in (before, after))
    pairs = _pairs(before, after)
    kept = set(pairs.values())
    lost = [each for at, each in enumerate(before) if at not in pairs]
    gained = [each for at, each in enumerate(after) if at not in kept]
    delays = [after[new].time - before[old].time for old, new in pairs.items()]
    return {
        "before": len(before),
        "after": len(after),
        "gained_count": len(gained),
        "lost_count": len(lost),
        "sooner_count": sum(delay < 0 for delay in delays),
        "later_count": sum(delay > 0 for delay in delays),
        "gained": _latest(gained),
        "lost": _latest(lost),
    }


def _pairs(before: Sequence[Found], after: Sequence[Found]) -> dict[int, int]:
    """Places in `before`, each with that of its one counterpart. What is the same pairs first."""
    unchanged = {(each.time, each.series): at for at, each in enumerate(before)}
    pairs, moved = {}, []
    for new, each in enumerate(after):
        if (old := unchanged.pop((each.time, each.series), None)) is None:
            moved.append(new)
        else:
            pairs[old] = new
    waiting = defaultdict[str, deque[int]](deque)
    for old, each in enumerate(before):
        for name in each.series:
            waiting[name].append(old)
    for new in moved:
        for queue in (waiting[name] for name in after[new].series):
            while queue and (queue[0] in pairs or before[queue[0]].end < after[new].start):
                queue.popleft()
            if queue and before[queue[0]].start <= after[new].end:
                pairs[queue[0]] = new
                break
    return pairs


def _latest(found: list[Found]) -> list[Finding]:
    found.sort(key=lambda each: -each.time)
    return [each.finding for each in found[:PREVIEW_LISTED_MAX]]
