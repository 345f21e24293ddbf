"""Histograms that come whole, as native and OTLP ones do, as counts by upper bound."""

import math
from collections.abc import Iterable, Sequence

from collective_services.sensor.naming.samples import UNBOUNDED

#: Finer buckets are merged to this scale, four to each doubling. Senders change theirs at will.
SCALE = 2
# From a nanosecond to a thousand million, in whatever unit.
_INDEX_MAX = 30 << SCALE


def exponential_buckets(
    scale: int, zero_count: float, counts: Iterable[tuple[int, float]]
) -> dict[float, float]:
    """Each count is of the bucket that ends at 2 ** (index / 2**scale).

    An empty bucket is added below each, to give its lower bound.
    """
    buckets = {0.0: float(zero_count)}
    shift = min(max(scale - SCALE, -8), 32)
    width = 1 << max(-shift, 0)
    for index, count in counts:
        if count:
            merged = -(-index >> shift) if shift > 0 else index * width
            bound = _bound(merged)
            buckets[bound] = buckets.get(bound, 0.0) + count
            buckets.setdefault(_bound(merged - width), 0.0)
    return buckets


def explicit_buckets(
    bounds: Sequence[float], counts: Iterable[tuple[int, float]]
) -> dict[float, float]:
    """An index past the last bound is of the bucket that has none."""
    limits = [*map(finite_bound, bounds), UNBOUNDED]
    buckets = dict.fromkeys(limits, 0.0)
    for index, count in counts:
        buckets[limits[min(max(index, 0), len(bounds))]] += count
    return buckets


def listed_buckets(buckets: Iterable[Sequence[float]]) -> dict[float, float]:
    """From each bucket's lower bound, upper bound and count."""
    found: dict[float, float] = {0.0: 0.0}
    for lower, upper, count in buckets:
        found.setdefault(finite_bound(lower), 0.0)
        found[finite_bound(upper)] = found.get(finite_bound(upper), 0.0) + count
    return found


def finite_bound(bound: float) -> float:
    return UNBOUNDED if math.isnan(bound) else min(max(bound, 0.0), UNBOUNDED)


def _bound(index: int) -> float:
    return float(2 ** (min(max(index, -_INDEX_MAX), _INDEX_MAX) / 2**SCALE))
