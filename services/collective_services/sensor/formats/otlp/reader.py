"""The points of an OTLP request as readings."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceRequest,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1 import metrics_pb2

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.limits import SERIES_CACHED
from collective_services.sensor.naming.increments import Increments
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal, short_repr
from collective_services.sensor.rows import RowCollector

_NO_VALUE = metrics_pb2.DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK
_DELTA = metrics_pb2.AGGREGATION_TEMPORALITY_DELTA
_SERVICE = ("service.namespace", "service.name", "service.instance.id")


class _Scope(NamedTuple):
    """The labels that a resource and an instrumentation scope give all their points."""

    key: int
    template: str
    labels: dict[str, str]
    descriptive: dict[str, str]
    folded: bool


class _Metric(NamedTuple):
    name: str
    unit: str
    kind: str
    is_delta: bool
    is_monotonic: bool


class OtlpReader:
    def __init__(self, settings: NamingSettings) -> None:
        self._namer = RoomNamer(settings)
        self._increments = Increments()
        self._rooms: dict[int, str] = {}

    def read(self, rows: RowCollector, request: ExportMetricsServiceRequest) -> None:
        rows.namer = self._namer if self._namer.has_patterns else None
        for resource in request.resource_metrics:
            attributes = _labels(resource.resource.attributes)
            for group in resource.scope_metrics:
                scope = self._scope(attributes, group.scope.name)
                for metric in group.metrics:
                    self._metric(rows, scope, metric)

    def _scope(self, resource: dict[str, str], name: str) -> _Scope:
        folded = self._namer.folds(resource)
        # An instance id is unique, so the resource's other attributes are left out of the name.
        unique = "service.instance.id" in resource and not folded
        labels = {
            key: value
            for key, value in resource.items()
            if key in _SERVICE or not (unique or key.startswith("telemetry."))
        }
        path = [f"{{{key}}}" for key in _SERVICE if resource.get(key)] or ["otlp"]
        key = hash((name, *resource.items()))
        return _Scope(key, "/".join(path), labels | {"scope": name}, resource, folded)

    def _metric(self, rows: RowCollector, scope: _Scope, metric: metrics_pb2.Metric) -> None:
        if (kind := metric.WhichOneof("data")) is None:
            return
        data = getattr(metric, kind)
        is_delta = getattr(data, "aggregation_temporality", None) == _DELTA
        about = _Metric(
            metric.name, metric.unit, kind, is_delta, kind == "sum" and data.is_monotonic
        )
        for point in data.data_points:
            origin = hash((scope.key, *map(KeyValue.SerializeToString, point.attributes)))
            room = self._rooms.get(origin) or self._room(scope, point, origin)
            ts = point.time_unix_nano / 1e9 or rows.arrival
            try:
                for event_type, value, row_kind, unit in self._readings(about, point, ts, origin):
                    if scope.folded and row_kind is RowKind.COUNTER:
                        value = self._increments.rate((origin, event_type), ts, value or 0.0)
                        row_kind = RowKind.GAUGE
                    if value is not None and not (scope.folded and row_kind is RowKind.STALE):
                        rows.add(checked_name(room, event_type), ts, value, row_kind, unit)
            except Refusal as refusal:
                rows.refuse(refusal, f"metric {short_repr(about.name)}")

    def _room(self, scope: _Scope, point: Any, origin: int) -> str:
        own = _labels(point.attributes)
        labels = scope.labels | {f"point.{k}" if k in scope.labels else k: own[k] for k in own}
        if len(self._rooms) >= SERIES_CACHED:
            self._rooms.clear()
        room = self._namer.room(labels, scope.template, descriptive=scope.descriptive)
        self._rooms[origin] = room
        return room

    def _readings(
        self, metric: _Metric, point: Any, ts: float, origin: int
    ) -> Iterator[tuple[str, float | None, RowKind, str]]:
        name, unit = metric.name, metric.unit
        is_number = metric.kind in ("gauge", "sum")
        if point.flags & _NO_VALUE:
            for event_type in [name] if is_number else [f"{name}_count", f"{name}_mean"]:
                yield event_type, 0.0, RowKind.STALE, ""
        elif is_number:
            value = point.as_double or float(point.as_int) if point.WhichOneof("value") else None
            if value is not None:
                yield name, *_amount(value, point, metric.is_delta, metric.is_monotonic), unit
        else:
            count = float(point.count)
            yield f"{name}_count", *_amount(count, point, metric.is_delta, True), ""
            if metric.kind == "summary" or point.HasField("sum"):
                if metric.is_delta:
                    mean = point.sum / count if count else None
                else:
                    mean = self._increments.ratio((origin, name), ts, point.sum, count)
                yield f"{name}_mean", mean, RowKind.GAUGE, unit


def _amount(value: float, point: Any, is_delta: bool, is_monotonic: bool) -> tuple[float, RowKind]:
    if not is_delta:
        return value, RowKind.COUNTER if is_monotonic else RowKind.GAUGE
    start, end = point.start_time_unix_nano, point.time_unix_nano
    return value / ((end - start) / 1e9) if 0 < start < end else value, RowKind.GAUGE


def _labels(attributes: Iterable[KeyValue]) -> dict[str, str]:
    return {attribute.key: _text(attribute.value) for attribute in attributes}


def _text(value: AnyValue) -> str:
    match value.WhichOneof("value"):
        case None:
            return ""
        case "array_value":
            return f"[{' '.join(map(_text, value.array_value.values))}]"
        case "kvlist_value":
            pairs = sorted(_labels(value.kvlist_value.values).items())
            return f"{{{' '.join(f'{key}:{text}' for key, text in pairs)}}}"
        case "bool_value":
            return str(value.bool_value).lower()
        case kind:
            return str(getattr(value, kind))
