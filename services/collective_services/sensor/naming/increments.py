"""Ratios of increments of cumulative values: a histogram's mean, or one pod's rate."""

from collections import OrderedDict
from collections.abc import Hashable

ORIGINS_MAX = 100_000
# Enough for a sum and its count to arrive a few scrapes apart, or for a request to be sent again.
POINTS_KEPT = 8

_Points = dict[float, list[float | None]]


class Increments:
    """Remembers each origin's last few points, in memory: a restart costs each origin one ratio."""

    def __init__(self) -> None:
        self._origins: OrderedDict[Hashable, _Points] = OrderedDict()

    def ratio(
        self, origin: Hashable, ts: float, numerator: float | None, denominator: float | None
    ) -> float | None:
        """The numerator's increase over the denominator's, since the previous point.

        The two may come in separate calls. There is no ratio until both have, nor if the
        denominator stood still or was reset.
        """
        points = self._points(origin)
        point = points.setdefault(ts, [None, None])
        numerator = point[0] = point[0] if numerator is None else numerator
        denominator = point[1] = point[1] if denominator is None else denominator
        times = sorted(points, reverse=True)
        if len(times) > POINTS_KEPT:
            del points[times.pop()]
        if numerator is not None and denominator is not None:
            for time in times:
                numerator_then, denominator_then = points[time]
                if time < ts and numerator_then is not None and denominator_then is not None:
                    grown = denominator - denominator_then
                    return (numerator - numerator_then) / grown if grown > 0 else None
        return None

    def rate(self, origin: Hashable, ts: float, count: float) -> float | None:
        """A counter's growth per second; none across a reset."""
        rate = self.ratio(("rate", origin), ts, count, ts)
        return rate if rate is not None and rate >= 0 else None

    def _points(self, origin: Hashable) -> _Points:
        points = self._origins.setdefault(origin, {})
        self._origins.move_to_end(origin)
        if len(self._origins) > ORIGINS_MAX:
            self._origins.popitem(last=False)
        return points
