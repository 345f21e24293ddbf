"""What a Prometheus series becomes, whether it is written to us or read from a server's history."""

from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.names import room_segment, series_name
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.naming.increments import Increments
from collective_services.sensor.naming.labels import RoomNamer

ROOM = "{job}/{instance}"
FOLDED_ROOM = "{job}/{namespace}"
FAMILIES_MAX = 100_000

FamilyType = Literal["counter", "gauge", "distribution", "unknown"]
_ROW_KINDS = {"counter": RowKind.COUNTER, "gauge": RowKind.GAUGE}


class SeriesIdentity(NamedTuple):
    name: str | None  # None for a series that is wanted only for its histogram's mean
    row_kind: RowKind
    role: Literal["plain", "up", "sum", "count"] = "plain"
    mean_name: str | None = None
    folded: bool = False
    origin: int = 0  # tells apart what is folded together; a sum and its count have the same

    @property
    def is_direct(self) -> bool:
        """Whether its samples are readings with no conversion."""
        return self.role == "plain" and not self.folded


class PrometheusSeries:
    def __init__(self, settings: NamingSettings) -> None:
        self._namer = RoomNamer(settings)
        self._types: dict[int, FamilyType] = {}  # by the hash of a name, which may be long
        self._increments = Increments()

    def declare(self, family: str, kind: FamilyType) -> bool:
        """Record a metric's type, and return whether it was not yet known."""
        if hash(family) in self._types or len(self._types) >= FAMILIES_MAX:
            return False
        self._types[hash(family)] = kind
        return True

    def identify(self, labels: Mapping[str, str]) -> SeriesIdentity | None:
        """None for buckets, quantiles and excluded series. `labels` include `__name__`."""
        rest = dict(labels)
        metric = room_segment(rest.pop("__name__", ""))
        if "quantile" in rest or ("le" in rest and metric.endswith("_bucket")):
            return None
        folded = self._namer.folds(rest)
        room = self._namer.room(rest, FOLDED_ROOM if folded else ROOM)
        family, _, suffix = metric.rpartition("_")
        name, mean_name = self._wanted(room, metric), None
        declared = self._types.get(hash(metric))
        role: Literal["plain", "up", "sum", "count"] = "up" if metric == "up" else "plain"
        row_kind = _ROW_KINDS.get(declared or "", RowKind.NUMBER)
        if suffix in ("sum", "count") and declared in (None, "unknown"):
            role = "sum" if suffix == "sum" else "count"
            name = name if role == "count" else None
            mean_name, metric = self._wanted(room, f"{family}_mean"), family
            row_kind = (
                RowKind.COUNTER if self._types.get(hash(family)) == "distribution" else row_kind
            )
        if (suffix == "total" and row_kind is RowKind.NUMBER) or (
            name and self._namer.is_counter(name)
        ):
            row_kind = RowKind.COUNTER
        if name is None and mean_name is None:
            return None
        return SeriesIdentity(
            name, row_kind, role, mean_name, folded, hash((metric, *sorted(rest.items())))
        )

    def readings(
        self, series: SeriesIdentity, ts: float, value: float | None
    ) -> Iterator[tuple[str, float, RowKind]]:
        """The names, values and kinds that one sample gives; a value of None is a stale marker.

        Sums and counts must come roughly in order of time.
        """
        if value is None:
            if not series.folded:  # a workload outlives its pods
                yield from ((n, 0.0, RowKind.STALE) for n in (series.name, series.mean_name) if n)
            return
        if series.mean_name:
            numerator, denominator = (value, None) if series.role == "sum" else (None, value)
            if (
                mean := self._increments.ratio(series.origin, ts, numerator, denominator)
            ) is not None:
                yield series.mean_name, mean, RowKind.GAUGE
        if series.name is None:
            return
        if series.role == "up" and value == 0:
            # A failed scrape marks every other series of its target stale, so only `up` reports it.
            yield series.name, value, RowKind.INVALID
        elif not (series.folded and series.row_kind is RowKind.COUNTER):
            yield series.name, value, series.row_kind
        elif (rate := self._increments.rate(series.origin, ts, value)) is not None:
            yield series.name, rate, RowKind.GAUGE

    def _wanted(self, room: str, event_type: str) -> str | None:
        name = series_name(room, event_type)
        return name if self._namer.wants(name) else None
