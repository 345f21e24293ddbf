"""The rows that the points of one OTLP series give."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.settings.metric_defaults import times_requests
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.naming.samples import Feed, Sample
from collective_services.sensor.naming.workloads import counts_requests, feed_of

BOUNDS_CACHED = 1024


class Point(NamedTuple):
    metric: str
    unit: str
    room: str
    target_room: str
    template: str
    labels: dict[str, str]  # its own and its resource's
    label_text: str


@dataclass(slots=True)
class PointNames:
    """An empty name gives no row."""

    is_folded: bool
    reading: str = ""  # of its value or its count
    sample: str = ""  # likewise, as a SAMPLE row
    sum: str = ""
    delta_mean: str = ""
    bucket: Sample | None = None
    label_text: str = ""
    _bucket_names: dict[float, str] = field(default_factory=dict)

    def bucket_name(self, bound: float) -> str:
        if bound not in self._bucket_names and self.bucket and self.bucket.feed:
            if len(self._bucket_names) >= BOUNDS_CACHED:
                self._bucket_names.clear()
            feed = replace(self.bucket.feed, bound=bound)
            self._bucket_names[bound] = replace(self.bucket, feed=feed).encoded()
        return self._bucket_names[bound]


def name_number(
    namer: RoomNamer,
    point: Point,
    origin: str,
    is_counter: bool,
    *,
    is_folded: bool,
    is_delta: bool,
) -> PointNames:
    name = checked_name(point.room, point.metric)
    counts = is_counter and counts_requests(point.metric, point.labels, is_counter=True)
    sample = Sample("feed", origin, feed=_feed(namer, point, name, is_delta) if counts else None)
    if is_folded and is_counter and not is_delta and namer.wants(name):
        sample = replace(sample, role="folded", name=name, row_kind=RowKind.COUNTER)
        sample = replace(sample, is_folded=True, unit=point.unit, label_text=point.label_text)
        return PointNames(True, sample=sample.encoded())
    return PointNames(is_folded, name, sample.encoded() if sample.feed else "")


def name_distribution(
    namer: RoomNamer,
    point: Point,
    origin: str,
    has_buckets: bool,
    *,
    is_folded: bool,
    is_delta: bool,
) -> PointNames:
    count, mean = (checked_name(point.room, f"{point.metric}_{end}") for end in ("count", "mean"))
    feed = _feed(namer, point, count, is_delta) if times_requests(point.metric) else None
    names = PointNames(is_folded, "" if is_folded and not is_delta else count)
    sample = Sample("feed", origin, is_folded=is_folded, unit=point.unit, feed=feed)
    if feed and has_buckets:
        explains = mean if namer.wants(mean) else ""
        names.bucket = replace(
            sample, feed=replace(feed, counts="bucket", code="", explains=explains, label_text="")
        )
    if is_delta:
        names.delta_mean, names.sample = mean, sample.encoded() if feed else ""
        return names
    sample = replace(
        sample, mean_name=mean if namer.wants(mean) else "", label_text=point.label_text
    )
    if is_folded and namer.wants(count):
        sample = replace(sample, count_name=count)
    names.sample = replace(sample, role="count").encoded()
    names.sum = replace(sample, role="sum", feed=None).encoded()
    return names


def _feed(namer: RoomNamer, point: Point, explains: str, is_delta: bool) -> Feed | None:
    explains = explains if namer.wants(explains) else ""
    feed = feed_of(namer, point.metric, point.labels, point.template, explains)
    return feed and replace(feed, instance_room=point.target_room, is_delta=is_delta)
