"""Departures that come at the same time every day, such as the first moment of a shift or a job.

Rooms on one schedule depart together then, and that says nothing about a common fault.
"""

import math
from collections import OrderedDict

import orjson

from collective_ai.runtime.times import DAY_SECONDS

MEMORY_DAYS = 7  # So that a weekly routine is known too.
SLACK_SECONDS = 60.0  # Schedulers count in minutes.
ECHO_SECONDS = 900.0  # People, and jobs that wait for others, are less punctual.
TIMES_PER_SERIES = 8
SERIES_MAX = 50_000


class Routines:
    """When each series last departed. Past the limit, the longest calm is forgotten."""

    def __init__(self, state: bytes | None) -> None:
        self._times: OrderedDict[str, list[float]] = OrderedDict(orjson.loads(state or b"[]"))

    def note(self, series: str, time: float) -> bool:
        """Note a departure, and say whether the series had one at this time on a recent day."""
        earlier = self._times.pop(series, [])
        self._times[series] = [*earlier, time][-TIMES_PER_SERIES:]
        if len(self._times) > SERIES_MAX:
            self._times.popitem(last=False)
        return any(_is_whole_days(time - each) for each in earlier)

    def echoes(self, series: str, time: float) -> tuple[int, int]:
        """On how many earlier days a series departed at about this time, and how often in all."""
        ago = [time - each for each in self._times.get(series, ())]
        days = {round(s / DAY_SECONDS) for s in ago if _off_whole_days(s) <= ECHO_SECONDS}
        return sum(each > 0 for each in days), len(ago)

    def save(self) -> bytes:
        return orjson.dumps(list(self._times.items()))


def _is_whole_days(seconds: float) -> bool:
    days = round(seconds / DAY_SECONDS)
    return 1 <= days <= MEMORY_DAYS and _off_whole_days(seconds) <= SLACK_SECONDS


def _off_whole_days(seconds: float) -> float:
    return abs(math.remainder(seconds, DAY_SECONDS))
