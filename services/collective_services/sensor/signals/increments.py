"""Readings from two samples of one origin: a histogram's mean, and a folded pod's rate.

A name alone does not say whether `x_sum` and `x_count` belong to a histogram. They do if both come.
"""

import math
from dataclasses import dataclass, field

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.names import split_name
from collective_services.sensor.naming.samples import Sample
from collective_services.sensor.signals.output import Output
from collective_services.sensor.signals.scrapes import is_overdue

ORIGINS_MAX = 200_000
COUNTER_TYPES_MAX = 100_000


@dataclass(slots=True)
class Point:
    ts: float
    arrival: float
    sum: float | None = None
    count: float | None = None


@dataclass(slots=True)
class Track:
    """The recent samples of one origin."""

    arrival: float
    last: Point | None = None  # the newest from which an increase can be measured
    halves: list[Point] = field(default_factory=list)  # each waits for its sum or its count
    is_alone: bool = False  # the other half never comes, so this is no histogram


@dataclass(slots=True)
class Increments:
    tracks: dict[str, Track] = field(default_factory=dict)  # by origin
    counter_types: dict[str, bool] = field(default_factory=dict)  # metrics, in the order declared

    def declare_counter(self, metric: str) -> None:
        if len(self.counter_types) < COUNTER_TYPES_MAX:
            self.counter_types[metric] = True

    def add(self, sample: Sample, ts: float, value: float, out: Output) -> bool:
        """Returns False if there is no room for the sample's origin."""
        if sample.role == "folded" and not self._is_counter(sample):
            out.reading(sample.name, ts, value, sample.unit, sample.row_kind)
            return True
        if (track := self.tracks.get(sample.origin)) is None:
            if len(self.tracks) >= ORIGINS_MAX:
                return False
            track = self.tracks[sample.origin] = Track(out.arrival)
        track.arrival = out.arrival
        if math.isfinite(value) and (track.last is None or ts > track.last.ts):
            if sample.role == "folded":
                _rate(sample, track, Point(ts, out.arrival, count=value), out)
            else:
                self._pair(sample, track, ts, value, out)
        return True

    def end(self, sample: Sample, ts: float, out: Output) -> None:
        """A stale marker. A workload outlives its pods, so it retires no folded series."""
        track = self.tracks.pop(sample.origin, None)
        name = sample.name if track and track.is_alone else sample.mean_name
        if track and name and not sample.is_folded:
            out.retire(name, ts)

    def forget_before(self, arrival: float) -> None:
        self.tracks = {key: each for key, each in self.tracks.items() if each.arrival >= arrival}

    def _is_counter(self, sample: Sample) -> bool:
        return sample.row_kind == RowKind.COUNTER or (
            sample.row_kind == RowKind.NUMBER and split_name(sample.name)[1] in self.counter_types
        )

    def _pair(self, sample: Sample, track: Track, ts: float, value: float, out: Output) -> None:
        point = next((each for each in track.halves if each.ts == ts), None)
        if point is None:
            track.halves.append(point := Point(ts, out.arrival))
        setattr(point, sample.role, value)
        if point.sum is not None and point.count is not None:
            _complete(sample, track, point, out)
        elif track.is_alone or is_overdue(len(track.halves), track.halves[0].arrival, out.arrival):
            self._release_alone(sample, track, out)

    def _release_alone(self, sample: Sample, track: Track, out: Output) -> None:
        """The newest stays, in case its other half comes after all."""
        released = track.halves[-1:] if track.is_alone else track.halves
        track.halves, track.is_alone = track.halves[-1:], True
        for point in released if sample.name else ():
            value = getattr(point, sample.role)
            if value is not None and sample.is_folded and self._is_counter(sample):
                _rate(sample, track, Point(point.ts, point.arrival, count=value), out)
            elif value is not None:
                out.reading(sample.name, point.ts, value, sample.unit, sample.row_kind)


def _complete(sample: Sample, track: Track, point: Point, out: Output) -> None:
    last = track.last
    if track.is_alone and sample.mean_name and not sample.is_folded:  # It was taken for a series.
        out.retire(f"{sample.mean_name.removesuffix('_mean')}_sum", point.ts)
    track.last, track.is_alone = point, False
    track.halves = [each for each in track.halves if each.ts > point.ts]
    if last is None or last.sum is None or last.count is None:
        return
    grown = (point.count or 0.0) - last.count
    if sample.count_name and grown >= 0:
        out.reading(sample.count_name, point.ts, grown / (point.ts - last.ts))
    if sample.mean_name and grown > 0:
        mean = ((point.sum or 0.0) - last.sum) / grown
        out.reading(sample.mean_name, point.ts, mean, sample.unit)


def _rate(sample: Sample, track: Track, point: Point, out: Output) -> None:
    """A counter's growth per second; none across a reset."""
    last, track.last = track.last, point
    if last and point.ts > last.ts and (grown := (point.count or 0) - (last.count or 0)) >= 0:
        out.reading(sample.name, point.ts, grown / (point.ts - last.ts), sample.unit)
