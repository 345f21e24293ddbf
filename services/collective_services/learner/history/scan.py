"""Cuts a read of many series over a long time into pages that each fit in memory.

Series go in the order of their keys, as chunks do, so a chunk is read for few pages.
"""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Keys, Records
from collective_services.learner.history import catalog
from collective_services.learner.history.published import TWIN

# The chunks of a page hold at most so many blocks' points. About two are other series'.
PAGE_BLOCKS_MAX = 5
PAGE_SERIES_MAX = 1024


class Extent(NamedTuple):
    """A page has the first `series` up to `until`. Only a page of one series ends early."""

    series: int
    until: float


def with_twins(keys: Keys) -> Keys:
    return np.sort(np.concatenate([keys, keys ^ TWIN]))


def next_extent(chunks: Records, keys: Keys, since: float, until: float) -> Extent:
    """As many of these ascending keys as fit, or else as much of the first one's time."""
    points_max = PAGE_BLOCKS_MAX * catalog.BLOCK_POINTS_MAX

    def holding(series: int) -> Records:
        return chunks[catalog.holding(chunks, None, with_twins(keys[:series]), since, until)]

    counts = range(1, min(len(keys), PAGE_SERIES_MAX) + 1)
    if series := bisect_right(counts, points_max, key=lambda n: int(holding(n)["points"].sum())):
        return Extent(series, until)
    own = np.sort(holding(1), order="since")
    too_many = own["since"][(own["points"].cumsum() > points_max) & (own["since"] > since)]
    return Extent(1, float(np.nextafter(too_many[0], -np.inf)) if len(too_many) else until)
