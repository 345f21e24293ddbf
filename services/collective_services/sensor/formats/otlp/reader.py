"""The points of an OTLP request as readings."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from opentelemetry.proto.common.v1.common_pb2 import InstrumentationScope, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2
from opentelemetry.proto.resource.v1.resource_pb2 import Resource

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.formats.otlp.wire import Request, labels_of, parse_part
from collective_services.sensor.limits import RESOURCE_BYTES_MAX, ROWS_MAX, SERIES_CACHED
from collective_services.sensor.naming.histograms import explicit_buckets, exponential_buckets
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.otlp import Point, PointNames, name_distribution, name_number
from collective_services.sensor.naming.samples import origin_of
from collective_services.sensor.naming.workloads import WORKLOAD_LABELS
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector

SCOPE_BYTES_CACHED, _SCOPE_BYTES_MIN = 32 * 1024**2, 1024

_NO_VALUE = metrics_pb2.DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK
_DELTA = metrics_pb2.AGGREGATION_TEMPORALITY_DELTA
# Looking up an enum's member costs as much as reading a field.
_GAUGE, _COUNTER, _SAMPLE = RowKind.GAUGE, RowKind.COUNTER, RowKind.SAMPLE
_INSTANCE_ID = "service.instance.id"
_SERVICE = ("service.namespace", "service.name", _INSTANCE_ID)
_HOSTS = ("k8s.pod.name", "host.name")
_RANDOM_ID = re.compile(
    r"[0-9a-f]{8}(-?)[0-9a-f]{4}\1[4][0-9a-f]{3}\1[89ab][0-9a-f]{3}\1[0-9a-f]{12}"
)


class _Scope(NamedTuple):
    """The labels that a resource and an instrumentation scope give all their points."""

    key: int
    template: str
    labels: dict[str, str]
    descriptive: dict[str, str]
    folded: bool  # several senders may share its rooms
    is_json: bool  # as its points' attributes are written


class _Metric(NamedTuple):
    name: str
    unit: str
    kind: str
    is_delta: bool
    is_monotonic: bool


class OtlpReader:
    """It only caches names. What takes more than one point is left to `signals`."""

    def __init__(self, settings: NamingSettings) -> None:
        self._namer = RoomNamer(settings)
        self._series: dict[int, PointNames] = {}
        self._scopes: dict[int, _Scope] = {}
        self._scope_bytes = 0

    def read(self, rows: RowCollector, request: Request) -> None:
        rows.namer = self._namer if self._namer.has_patterns else None
        points = 0
        for resource in request.resources:
            encoded = bytes(resource.resource)
            for group in resource.scope_metrics:
                scope = self._cached_scope(encoded, bytes(group.scope), request.is_json)
                metrics = [*filter(None, map(_metric_and_points, group.metrics))]
                points += sum([len(own) for _, own in metrics]) or 1
                if points > ROWS_MAX:
                    raise Refusal("too_large", f"a request holds at most {ROWS_MAX} points")
                for metric, own in metrics:
                    self._read_points(rows, scope, metric, own)

    def _cached_scope(self, resource: bytes, scope: bytes, is_json: bool) -> _Scope:
        if found := self._scopes.get(key := hash((resource, scope, is_json))):
            return found
        shared = parse_part(Resource, resource, is_json)
        library = parse_part(InstrumentationScope, scope, is_json)
        if (size := shared.ByteSize() + library.ByteSize()) > RESOURCE_BYTES_MAX:
            raise Refusal("too_large", f"a resource is at most {RESOURCE_BYTES_MAX} bytes")
        if self._scope_bytes > SCOPE_BYTES_CACHED:
            self._scopes, self._scope_bytes = {}, 0
        found = self._scopes[key] = self._scope(labels_of(shared.attributes), library.name, is_json)
        self._scope_bytes += size + _SCOPE_BYTES_MIN
        return found

    def _scope(self, resource: dict[str, str], name: str, is_json: bool) -> _Scope:
        folded, lasting = self._namer.folds(resource), resource
        # A random id would begin new series at each start. The pod or host takes its place.
        if is_random := bool(_RANDOM_ID.fullmatch(resource.get(_INSTANCE_ID, ""))):
            lasting = resource | {_INSTANCE_ID: next(filter(None, map(resource.get, _HOSTS)), "")}
        # An instance id is unique, so the resource's other attributes are left out of the name.
        unique = _INSTANCE_ID in resource and not folded
        labels = {
            key: value
            for key, value in lasting.items()
            if key in _SERVICE or not (unique or key.startswith("telemetry."))
        }
        path = [f"{{{key}}}" for key in _SERVICE if lasting.get(key)] or ["otlp"]
        # A user's own template or dropped labels have already said what names a series.
        shares = folded or (is_random and not self._namer.names_without(_INSTANCE_ID))
        key = hash((is_json, name, *resource.items()))
        return _Scope(key, "/".join(path), labels | {"scope": name}, resource, shares, is_json)

    def _read_points(
        self, rows: RowCollector, scope: _Scope, metric: _Metric, points: Iterable[Any]
    ) -> None:
        add = _add_number if metric.kind in ("gauge", "sum") else _add_distribution
        shared = hash((scope.key, metric))
        for point in points:
            key = hash((shared, *map(bytes, point.attributes[:])))
            try:
                names = self._series.get(key) or self._name(scope, metric, point, key)
                rows.label_text = names.label_text
                add(rows, names, metric, point, point.time_unix_nano / 1e9 or rows.arrival)
            except Refusal as refusal:
                rows.refuse(refusal, f"metric {short_repr(metric.name)}")

    def _name(self, scope: _Scope, metric: _Metric, point: Any, key: int) -> PointNames:
        own = labels_of(
            parse_part(KeyValue, bytes(each), scope.is_json) for each in point.attributes
        )
        labels = scope.labels | {f"point.{k}" if k in scope.labels else k: own[k] for k in own}
        room = self._namer.room(labels, scope.template, descriptive=scope.descriptive)
        everything = scope.descriptive | own
        target = self._namer.target_room(scope.descriptive | scope.labels, scope.template)
        # Of the attributes that are not in the room, only those that last are kept.
        lasting = self._namer.chosen(scope.descriptive, scope.template, WORKLOAD_LABELS)
        text = self._namer.label_text(room, lasting | labels)
        point_of = Point(metric.name, metric.unit, room, target, scope.template, everything, text)
        origin = origin_of(metric.name, scope.descriptive, labels)
        kinds = {"is_folded": scope.folded, "is_delta": metric.is_delta}
        if len(self._series) >= SERIES_CACHED:
            self._series.clear()
        if metric.kind in ("gauge", "sum"):
            names = name_number(self._namer, point_of, origin, metric.is_monotonic, **kinds)
        else:
            has_buckets = metric.kind != "summary"
            names = name_distribution(self._namer, point_of, origin, has_buckets, **kinds)
        self._series[key], names.label_text = names, text
        return names


def _metric_and_points(metric: Any) -> tuple[_Metric, Sequence[Any]] | None:
    if (kind := metric.WhichOneof("data")) is None:
        return None
    data = getattr(metric, kind)
    is_delta = kind not in ("gauge", "summary") and data.aggregation_temporality == _DELTA
    is_monotonic = kind == "sum" and data.is_monotonic
    return _Metric(metric.name, metric.unit, kind, is_delta, is_monotonic), data.data_points[:]


def _add_number(
    rows: RowCollector, names: PointNames, metric: _Metric, point: Any, ts: float
) -> None:
    if point.flags & _NO_VALUE:
        _add_stale(rows, names, ts)
        return
    value = point.as_double or float(point.as_int or 0)
    if value or point.HasField("as_double") or point.HasField("as_int"):
        if names.reading:
            amount, row_kind = _amount(value, point, metric.is_delta, metric.is_monotonic)
            rows.add(names.reading, ts, amount, row_kind, metric.unit)
        if names.sample:
            rows.add(names.sample, ts, value, _SAMPLE)


def _add_distribution(
    rows: RowCollector, names: PointNames, metric: _Metric, point: Any, ts: float
) -> None:
    if point.flags & _NO_VALUE:
        _add_stale(rows, names, ts)
        return
    count, has_sum = float(point.count), metric.kind == "summary" or point.HasField("sum")
    total = point.sum or 0.0
    if names.reading:
        rows.add(names.reading, ts, *_amount(count, point, metric.is_delta, True))
    if names.delta_mean and has_sum and count:
        rows.add(names.delta_mean, ts, total / count, _GAUGE, metric.unit)
    if names.sum and has_sum:
        rows.add(names.sum, ts, total, _SAMPLE)
    for bound, within in _buckets(metric, point).items() if names.bucket else ():
        rows.add(names.bucket_name(bound), ts, within, _SAMPLE)
    if names.sample:
        rows.add(names.sample, ts, count, _SAMPLE)


def _add_stale(rows: RowCollector, names: PointNames, ts: float) -> None:
    for name in filter(None, (names.reading, names.delta_mean) if not names.is_folded else ()):
        rows.add(name, ts, 0.0, RowKind.STALE)
    if names.sample:
        rows.add(names.sample, ts, 0.0, RowKind.STALE_SAMPLE)


def _buckets(metric: _Metric, point: Any) -> dict[float, float]:
    if metric.kind == "histogram":
        return explicit_buckets(point.explicit_bounds[:], enumerate(point.bucket_counts[:]))
    # OTLP numbers a bucket by its lower bound.
    counts = enumerate(point.positive.bucket_counts, point.positive.offset + 1)
    return exponential_buckets(point.scale, point.zero_count, counts)


def _amount(value: float, point: Any, is_delta: bool, is_monotonic: bool) -> tuple[float, RowKind]:
    if not is_delta:
        return value, _COUNTER if is_monotonic else _GAUGE
    start, end = point.start_time_unix_nano, point.time_unix_nano
    return value / ((end - start) / 1e9) if 0 < start < end else value, _GAUGE
