"""Readings as history keeps them, and the ways to arrange them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from collective_ai.runtime.arrays import Ints, Keys, Mask, Records
from collective_ai.runtime.kernels import kernel

# The last three are differences, which need fewer digits. They are NaN if nothing was forecast.
POINT = np.dtype(
    [
        ("ts", "f8"),
        ("value", "f8"),
        ("error", "f4"),  # predicted - value
        ("below", "f4"),  # predicted - lower
        ("above", "f4"),  # upper - predicted
    ]
)
# NumPy copies structured items field by field, and opaque ones many times faster.
_OPAQUE = np.dtype(f"V{POINT.itemsize}")


def joined(parts: Sequence[Records]) -> Records:
    return np.concatenate([np.zeros(0, _OPAQUE), *(p.view(_OPAQUE) for p in parts)]).view(POINT)


def picked(points: Records, which: Mask | Ints) -> Records:
    return points.view(_OPAQUE)[which].view(POINT)


@dataclass(frozen=True, slots=True)
class PointBatch:
    """Points by series: those of `keys[i]` are `points[starts[i]:starts[i + 1]]`. Keys ascend."""

    keys: Keys
    starts: Ints
    points: Records

    @classmethod
    def of(cls, point_keys: Keys, points: Records) -> Self:
        """Group points by their keys. Each series' points keep their order."""
        keys, numbers = _number(point_keys)
        order = keys.argsort()
        starts = np.zeros(len(keys) + 1, np.int64)
        np.cumsum(np.bincount(numbers, minlength=len(keys))[order], out=starts[1:])
        next_places = np.empty(len(keys), np.int64)
        next_places[order] = starts[:-1]
        grouped = np.empty(len(points), POINT)
        _scatter(points, numbers, next_places, grouped)
        return cls(keys[order], starts, grouped)

    @classmethod
    def merged(cls, batches: Sequence[Self]) -> Self:
        point_keys = np.concatenate([batch.point_keys() for batch in batches])
        return cls.of(point_keys, joined([batch.points for batch in batches]))

    def point_keys(self) -> Keys:
        return self.keys.repeat(np.diff(self.starts))

    def series(self, key: np.uint64) -> Records:
        first, last = self.keys.searchsorted(key), self.keys.searchsorted(key, "right")
        return self.points[self.starts[first] : self.starts[last]]

    def cut(self, start: int, stop: int) -> "PointBatch":
        """Points `start` to `stop`, which may begin and end in the middle of a series."""
        first, last = self.starts.searchsorted(start, "right") - 1, self.starts.searchsorted(stop)
        starts = self.starts[first : last + 1].clip(start, stop) - start
        return PointBatch(self.keys[first:last], starts, self.points[start:stop])

    def thinned(self, bucket_seconds: float) -> "PointBatch":
        kept = _extremes(self.starts, self.points, 0.0, bucket_seconds)
        return PointBatch.of(self.point_keys()[kept], picked(self.points, kept))


def in_time_order(points: Records, since: float, until: float) -> Records:
    """One series' points in that range. Of repeats, the one that was forecast is kept."""
    ts = points["ts"]
    if not (ts[1:] > ts[:-1]).all():
        points = picked(points, ts.argsort(kind="stable"))
        points = picked(points, _first_copies(points))
    ts = np.ascontiguousarray(points["ts"])
    return points[ts.searchsorted(since) : ts.searchsorted(until, "right")]


def downsampled(points: Records, points_max: int) -> Records:
    """At most so many of one series' ordered points: the lowest and highest of equal spans."""
    if len(points) <= points_max:
        return points
    first, span = points["ts"][0], points["ts"][-1] - points["ts"][0]
    # The margin keeps the last point from opening a bucket of its own.
    bucket_seconds = span / (points_max // 2) * (1 + 1e-9) or 1.0
    return picked(points, _extremes(np.array([0, len(points)]), points, first, bucket_seconds))


@kernel
def _number(point_keys: Keys) -> tuple[Keys, Ints]:
    """The distinct keys as they first appear, and each point's place among them."""
    last = 1
    while last < 2 * len(point_keys):
        last = 2 * last + 1
    slots = np.zeros(last + 1, np.int32)
    keys = np.empty(len(point_keys), np.uint64)
    numbers = np.empty(len(point_keys), np.int64)
    count = 0
    for at in range(len(point_keys)):
        slot = np.int64(point_keys[at]) & last
        while slots[slot] and keys[slots[slot] - 1] != point_keys[at]:
            slot = (slot + 1) & last
        if not slots[slot]:
            keys[count] = point_keys[at]
            count += 1
            slots[slot] = count
        numbers[at] = slots[slot] - 1
    return keys[:count], numbers


@kernel
def _scatter(points: Records, numbers: Ints, next_places: Ints, grouped: Records) -> None:
    for at in range(len(points)):
        grouped[next_places[numbers[at]]] = points[at]
        next_places[numbers[at]] += 1


@kernel
def _extremes(starts: Ints, points: Records, origin: float, bucket_seconds: float) -> Mask:
    """Marks the lowest and the highest of each run of a series' points within one bucket."""
    kept = np.zeros(len(points), np.bool_)
    for series in range(len(starts) - 1):
        lowest = highest = starts[series]
        bucket = np.floor((points[lowest]["ts"] - origin) / bucket_seconds)
        for at in range(starts[series], starts[series + 1]):
            own_bucket = np.floor((points[at]["ts"] - origin) / bucket_seconds)
            if own_bucket != bucket:
                kept[lowest] = kept[highest] = True
                bucket, lowest, highest = own_bucket, at, at
            elif points[at]["value"] < points[lowest]["value"]:
                lowest = at
            elif points[at]["value"] >= points[highest]["value"]:
                highest = at
        kept[lowest] = kept[highest] = True
    return kept


# Bounds the search for a repeat when a fast sender gives thousands of readings one timestamp.
_SAME_TIME_MAX = 256


@kernel
def _first_copies(points: Records) -> Mask:
    kept = np.ones(len(points), np.bool_)
    for at in range(1, len(points)):
        for earlier in range(at - 1, max(at - _SAME_TIME_MAX, 0) - 1, -1):
            if points[earlier]["ts"] != points[at]["ts"]:
                break
            one, other = points[earlier]["value"], points[at]["value"]
            if kept[earlier] and (one == other or (np.isnan(one) and np.isnan(other))):
                kept[earlier if np.isnan(points[earlier]["error"]) else at] = False
                break
    return kept
