"""What a Prometheus series becomes, whether it is written to us or read from a server's history."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.labels import moved_under
from collective_ai.runtime.names import room_segment, series_name, split_name
from collective_ai.runtime.settings.metric_defaults import UP, times_requests
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.naming.histograms import finite_bound
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.naming.samples import Feed, Sample, origin_of
from collective_services.sensor.naming.workloads import counts_requests, feed_of, unit_of

ROOM = "{job}/{instance}"
FOLDED_ROOM = "{job}/{namespace}"
RULES_ROOM = "rules"  # A recording rule may have summed away both `job` and `instance`.
FAMILIES_MAX, HISTOGRAMS_CACHED = 100_000, 8192
#: Marks a `_bucket` series that stands for one bucket of a native histogram.
NATIVE_LABEL = "__native__"

FamilyType = Literal["counter", "gauge", "distribution", "unknown"]
_ROW_KINDS = {"counter": RowKind.COUNTER, "gauge": RowKind.GAUGE}


class SeriesIdentity(NamedTuple):
    """The rows that each sample of a series gives. An empty name gives none."""

    name: str = ""  # of a reading
    row_kind: int = RowKind.NUMBER.value
    sample: str = ""  # of a SAMPLE row
    label_text: str = ""  # of the reading
    is_up: bool = False
    folded_up: str = ""  # the workload's own `up`, which hears only of scrapes that succeed
    folded_label_text: str = ""

    def label_text_of(self, name: str) -> str:
        """For a name that `rows` gave."""
        return self.folded_label_text if name == self.folded_up else self.label_text

    def rows(self, value: float | None) -> Iterator[tuple[str, float, RowKind]]:
        """Names, values and kinds. A value of None is a stale marker."""
        is_down = self.is_up and value == 0
        if self.name and value is None:
            yield self.name, 0.0, RowKind.STALE
        elif self.name and value is not None:
            # A failed scrape marks every other series of its target stale, so only `up` reports it.
            yield self.name, value, RowKind.INVALID if is_down else RowKind(self.row_kind)
        if self.folded_up and value:
            yield self.folded_up, value, RowKind.GAUGE
        if self.sample and (is_down or not self.is_up):
            kind = RowKind.STALE_SAMPLE if value is None else RowKind.SAMPLE
            yield self.sample, value or 0.0, kind


UNWANTED = SeriesIdentity()


class PrometheusSeries:
    """Metadata reaches one replica, and late. It sharpens a series' kind, and nothing needs it."""

    def __init__(self, settings: NamingSettings) -> None:
        self._namer = RoomNamer(settings)
        self._pod_namer = RoomNamer(settings.model_copy(update={"fold_pods": False}))
        self._folds_pods = settings.fold_pods
        self._types: dict[int, FamilyType] = {}  # by the hash of a name, which may be long
        self._histogram_feeds: dict[str, Feed | None] = {}  # by origin

    def declare(self, family: str, kind: FamilyType) -> bool:
        """Record a metric's type, and return whether it was not yet known."""
        if hash(family) in self._types or len(self._types) >= FAMILIES_MAX:
            return False
        self._types[hash(family)] = kind
        return True

    def declaration(self, family: str, kind: FamilyType) -> str:
        """The name of the SAMPLE row, if any, that puts this type into the log."""
        is_needed = self._folds_pods and kind == "counter" and not family.endswith("_total")
        return Sample("counter_type", room_segment(family)[:512]).encoded() if is_needed else ""

    def identify(self, labels: Mapping[str, str], prefix: str = "") -> SeriesIdentity:
        """`labels` include `__name__`. Raises `Refusal` for a series that cannot be named."""
        rest = dict(labels)
        metric = room_segment(rest.pop("__name__", ""))
        if "quantile" in rest:
            return UNWANTED
        if "le" in rest and metric.endswith("_bucket"):
            return _identity("", RowKind.NUMBER, self._bucket(metric[:-7], rest), prefix)
        if metric == UP:
            return self._up(rest, prefix)
        name, row_kind, sample = self._plain(metric, rest)
        derived = (sample.name or sample.mean_name or sample.count_name) if sample else ""
        text = (
            self._namer.label_text(split_name(name or derived)[0], rest) if name or derived else ""
        )
        if sample and derived:
            sample = replace(sample, label_text=text)
        return _identity(name, row_kind, sample, prefix, text)

    def _plain(self, metric: str, labels: dict[str, str]) -> tuple[str, RowKind, Sample | None]:
        family, _, suffix = metric.rpartition("_")
        is_folded, name = self._namer.folds(labels), self._name(labels, metric)
        row_kind = self._row_kind(metric, name)
        if suffix == "count" and times_requests(family):
            feed = self._feed(family, labels, name)
        elif counts_requests(metric, labels, is_counter=suffix == "total"):
            feed = self._feed(metric, labels, name)
        else:
            feed = None
        # An unfolded series is a reading as it stands, unless it may be a histogram's sum.
        is_direct = not is_folded and (suffix != "sum" or row_kind != RowKind.NUMBER)
        sample = Sample("feed", origin_of(metric, labels), is_folded=is_folded, feed=feed)
        if not is_direct:
            sample = replace(sample, name=name, row_kind=row_kind)
        if suffix in ("sum", "count"):
            mean_name, origin = self._name(labels, f"{family}_mean"), origin_of(family, labels)
            role: Literal["sum", "count"] = "sum" if suffix == "sum" else "count"
            count_name = self._name(labels, f"{family}_count") if is_folded else ""
            if mean_name or count_name or sample.name:
                sample = replace(
                    sample, role=role, origin=origin, mean_name=mean_name, count_name=count_name
                )
        elif sample.name:
            sample = replace(sample, role="folded")
        is_used = sample.role != "feed" or feed
        return name if is_direct else "", row_kind, sample if is_used else None

    def _bucket(self, family: str, labels: dict[str, str]) -> Sample | None:
        text, is_native = labels.pop("le"), labels.pop(NATIVE_LABEL, None)
        try:
            bound = float(text)
        except ValueError:
            return None
        if not times_requests(family):
            return None
        origin = origin_of(family, labels)
        if not (feed := self._histogram_feed(origin, family, labels)):
            return None
        counts: Literal["bucket", "cumulative"] = "bucket" if is_native else "cumulative"
        feed = replace(feed, counts=counts, bound=finite_bound(bound), code="", label_text="")
        return Sample("feed", origin, unit=unit_of(family), feed=feed)

    def _histogram_feed(self, origin: str, family: str, labels: dict[str, str]) -> Feed | None:
        """A histogram's buckets share it, and come close together."""
        feeds = self._histogram_feeds
        if origin not in feeds:
            if len(feeds) >= HISTOGRAMS_CACHED:
                feeds.clear()
            feeds[origin] = self._feed(family, labels, self._name(labels, f"{family}_mean"))
        return feeds[origin]

    def _up(self, labels: dict[str, str], prefix: str) -> SeriesIdentity:
        """One pod that is down must not be lost among those that are up, so it is never folded."""
        name = series_name(self._pod_namer.room(labels, _template(labels, is_folded=False)), UP)
        folded = self._name(labels, UP) if self._namer.folds(labels) else ""
        if not (folded or self._namer.wants(name)):
            return UNWANTED
        text = self._pod_namer.label_text(split_name(name)[0], labels)
        down = Sample("down", "", feed=self._feed("", labels, ""))
        identity = _identity(name, self._row_kind(UP, name), down, prefix, text)
        folded = prefix + folded if folded and folded != name else ""
        text = folded and self._namer.label_text(split_name(folded)[0], labels)
        return identity._replace(is_up=True, folded_up=folded, folded_label_text=text)

    def _feed(self, metric: str, labels: dict[str, str], explains: str) -> Feed | None:
        template = _template(labels, self._namer.folds(labels))
        return feed_of(self._namer, metric, labels, template, explains)

    def _row_kind(self, metric: str, name: str) -> RowKind:
        family, _, suffix = metric.rpartition("_")
        declared = _ROW_KINDS.get(self._types.get(hash(metric), ""))
        is_count = suffix == "count" and self._types.get(hash(family)) == "distribution"
        if (not declared and (suffix == "total" or is_count)) or self._namer.is_counter(name):
            return RowKind.COUNTER
        return declared or RowKind.NUMBER

    def _name(self, labels: dict[str, str], event_type: str) -> str:
        """Empty if the settings exclude it."""
        room = self._namer.room(labels, _template(labels, self._namer.folds(labels)))
        name = series_name(room, event_type)
        return name if self._namer.wants(name) else ""


def native_series(
    labels: Mapping[str, str], count: float, total: float | None, buckets: Mapping[float, float]
) -> Iterator[tuple[dict[str, str], float | None]]:
    """A native histogram as the series of a classic one. A `total` of None is a stale marker."""
    family = labels.get("__name__", "")
    for bound, within in buckets.items() if times_requests(family) and total is not None else ():
        yield (
            {**labels, "__name__": f"{family}_bucket", "le": repr(bound), NATIVE_LABEL: "1"},
            within,
        )
    yield {**labels, "__name__": f"{family}_sum"}, total
    yield {**labels, "__name__": f"{family}_count"}, None if total is None else float(count)


def _template(labels: Mapping[str, str], is_folded: bool) -> str:
    if is_folded:
        return FOLDED_ROOM
    return ROOM if labels.get("job") or labels.get("instance") else RULES_ROOM


def _identity(
    name: str, row_kind: RowKind, sample: Sample | None, prefix: str, label_text: str = ""
) -> SeriesIdentity:
    name = name and checked_name(*split_name(prefix + name))
    if not (name or sample):
        return UNWANTED
    encoded = sample.under(prefix).encoded() if sample else ""
    return SeriesIdentity(name, row_kind.value, encoded, moved_under(label_text, prefix))
