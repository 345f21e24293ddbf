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
        self, origin: Hashable, ts: float, above: float | None, below: float | None
    ) -> float | None:
        """How much `above` grew for each unit of `below` since the point before.

        The two may come in separate calls. There is no ratio until both have, nor if `below`
        stood still or was reset.
        """
        points = self._points(origin)
        point = points.setdefault(ts, [None, None])
        above = point[0] = point[0] if above is None else above
        below = point[1] = point[1] if below is None else below
        times = sorted(points, reverse=True)
        if len(times) > POINTS_KEPT:
            del points[times.pop()]
        if above is not None and below is not None:
            for time in times:
                above_then, below_then = points[time]
                if time < ts and above_then is not None and below_then is not None:
                    grown = below - below_then
                    return (above - above_then) / grown if grown > 0 else None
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
