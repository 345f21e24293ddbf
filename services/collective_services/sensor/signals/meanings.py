"""What the names of SAMPLE rows say. Each is decoded once."""

import sys
from typing import NamedTuple

from collective_ai.runtime.arrays import Rows
from collective_ai.runtime.frames.name_table import NameIndex, Names
from collective_services.sensor.naming.samples import Feed, Sample, decode_sample


class Meaning(NamedTuple):
    sample: Sample | None  # None for a damaged name
    feed: Feed | None = None  # if its value counts towards golden signals
    key: str = ""  # among its instance's running totals
    place: str = ""  # stands for its workload, metric and instance
    is_only_feed: bool = False


class Meanings:
    def __init__(self, size_max: int) -> None:
        """Past `size_max` names it starts again, which costs only time."""
        self._size_max = size_max
        self._index, self._meanings = NameIndex(), list[Meaning]()

    def of(self, names: Names, wanted: Rows) -> list[Meaning]:
        if self._index.size >= self._size_max:
            self._index, self._meanings = NameIndex(), []
        index, meanings = self._index, self._meanings
        numbers = index.place(names, wanted, index.size + len(wanted))
        known = index.names
        meanings += [_meaning(known[number]) for number in range(len(meanings), index.size)]
        return [*map(meanings.__getitem__, numbers.tolist())]


def _meaning(name: str) -> Meaning:
    if (sample := decode_sample(name)) is None:
        return Meaning(None)
    is_only_feed = sample.role == "feed"
    if (feed := sample.feed) is None or sample.role == "down":
        return Meaning(sample, is_only_feed=is_only_feed)
    key = f"{sample.origin} {feed.counts[0]}{feed.bound:g}"
    place = sys.intern(repr((feed.workload, feed.metric, feed.instance)))
    return Meaning(sample, feed, key, place, is_only_feed)
