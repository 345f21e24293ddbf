"""Prometheus remote write, 1.0 and 2.0."""

import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import cramjam
import numpy as np

from collective_ai.runtime.arrays import Floats, Ints
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import room_segment
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.formats.prometheus.known_series import EXCLUDED, KnownSeries
from collective_services.sensor.formats.prometheus.messages import buckets_of, malformed, parse
from collective_services.sensor.formats.prometheus.write_request import WriteRequest, labels
from collective_services.sensor.limits import ROWS_MAX, SERIES_CACHED
from collective_services.sensor.naming.prometheus import (
    UNWANTED,
    FamilyType,
    PrometheusSeries,
    SeriesIdentity,
    native_series,
)
from collective_services.sensor.refusals import Refusal, check_inflated
from collective_services.sensor.rows import RowCollector, is_timely

_STALE_BITS = 0x7FF0000000000002
_TYPES: dict[int, FamilyType] = {1: "counter", 2: "gauge", 3: "distribution", 5: "distribution"}

Series = TypeVar("Series", bound=Hashable)  # its labels, in any form


class _Samples(NamedTuple):
    series: Ints  # an index among the request's series
    ts_ms: Ints
    value: Floats


class Written(NamedTuple):
    """What a 2.0 sender is told that the request held."""

    samples: int
    histograms: int


class RemoteWriteReader:
    """It only caches names. What takes more than one sample is left to `signals`."""

    def __init__(self, settings: NamingSettings) -> None:
        self._series = PrometheusSeries(settings)
        self._known = KnownSeries()

    def read(self, rows: RowCollector, body: bytes) -> list[Frame]:
        """1.0. Returns the samples of known series as frames, and adds the rest to `rows`."""
        request = WriteRequest(_inflated(body))
        self._declare(rows, request.metadata())
        for series in request.native_histograms():
            given = {label.name: label.value for label in series.labels}
            self._add_histograms(rows, given, series.histograms)
        samples = request.samples
        encoded, series = request.label_bytes()
        columns = series, samples["ts_ms"], samples["bits"].view(np.float64)
        return self._add_samples(rows, encoded, labels, _Samples(*columns))

    def read_version_2(self, rows: RowCollector, body: bytes) -> tuple[list[Frame], Written]:
        request = parse("Request2", _inflated(body))
        symbols, all_series = list(request.symbols), list(request.series)
        samples = [series.samples[:] for series in all_series]
        written = Written(
            sum(map(len, samples)), sum([len(series.histograms) for series in all_series])
        )
        if sum(written) > ROWS_MAX:
            raise Refusal("too_large", f"a request holds at most {ROWS_MAX} samples")
        texts = [_texts(series.labels[:], symbols) for series in all_series]
        typed = zip(map(_metric, texts), [each.metadata.type for each in all_series], strict=True)
        self._declare(rows, [(_family(*each), each[1]) for each in dict.fromkeys(typed) if each[1]])
        for series, own in zip(all_series, texts, strict=True) if written.histograms else ():
            self._add_histograms(rows, _paired(own), series.histograms)
        flat = [*chain.from_iterable(samples)]
        columns = _Samples(
            np.arange(len(samples)).repeat([*map(len, samples)]),
            np.array([sample.ts_ms for sample in flat], np.int64),
            np.array([sample.value for sample in flat], np.float64),
        )
        return self._add_samples(rows, texts, _paired, columns), written

    def _add_samples(
        self,
        rows: RowCollector,
        series: Sequence[Series],
        read_labels: Callable[[Series], dict[str, str]],
        samples: _Samples,
    ) -> list[Frame]:
        ts, value = samples.ts_ms / 1e3, samples.value
        is_stale = value.view(np.int64) == _STALE_BITS
        numbers = self._known.numbers([*map(hash, series)])[samples.series]
        is_known = (numbers >= 0) & is_timely(ts, rows.arrival)
        rows.skipped["excluded"] += int((numbers == EXCLUDED).sum())
        is_left = ~is_known & (numbers != EXCLUDED)
        columns = numbers[is_known], ts[is_known], value[is_known], is_stale[is_known]
        frames = [self._known.frame(*columns)] if is_known.any() else []
        rest = (column[is_left].tolist() for column in (samples.series, ts, value, is_stale))
        for index, at, number, has_ended in zip(*rest, strict=True):
            identity = self._identify(series[index], read_labels)
            _add(rows, identity, at, None if has_ended else number)
        return frames

    def _add_histograms(
        self, rows: RowCollector, given: dict[str, str], histograms: Iterable[Any]
    ) -> None:
        for histogram in histograms:
            count, total = histogram.count_int or histogram.count_float, histogram.sum
            for series, value in native_series(
                given, count, _unless_stale(total), buckets_of(histogram)
            ):
                identity = self._identify(tuple(series.items()), dict)
                _add(rows, identity, histogram.ts_ms / 1e3, value)

    def _identify(
        self, series: Series, read_labels: Callable[[Series], dict[str, str]]
    ) -> SeriesIdentity | Refusal:
        key = hash(series)
        if found := self._known.get(key):
            return found
        if self._known.size >= SERIES_CACHED:
            self._known = KnownSeries()
        given: dict[str, str] = {}
        try:
            given = read_labels(series)
            found = self._series.identify(given)
        except Refusal as refusal:
            found = Refusal(refusal.reason, str(refusal))  # a copy: the traceback holds the body
        self._known.add(key, room_segment(given.get("__name__", "")), found)
        return found

    def _declare(self, rows: RowCollector, metadata: list[tuple[str, int]]) -> None:
        for family, number in metadata:
            kind = _TYPES.get(number, "unknown")
            if self._series.declare(family, kind):
                self._known.forget(family)
                self._known.forget(f"{family}_count")
            if name := self._series.declaration(family, kind):
                rows.add(name, rows.arrival, 0.0, RowKind.SAMPLE)


def _add(
    rows: RowCollector, identity: SeriesIdentity | Refusal, ts: float, value: float | None
) -> None:
    if isinstance(identity, Refusal):
        rows.refuse(identity)
    elif identity is UNWANTED:
        rows.skipped["excluded"] += 1
    else:
        try:
            for name, number, row_kind in identity.rows(value):
                rows.label_text = identity.label_text_of(name)
                rows.add(name, ts, number, row_kind)
        except Refusal as refusal:
            rows.refuse(refusal)


def _texts(references: list[int], symbols: list[str]) -> tuple[str, ...]:
    """A 2.0 series' labels: a name, its value, and so on."""
    with suppress(IndexError):
        if len(references) % 2 == 0:
            return tuple([symbols[each] for each in references])
    raise malformed("2.0")


def _paired(texts: tuple[str, ...]) -> dict[str, str]:
    return dict(zip(texts[::2], texts[1::2], strict=True))


def _metric(texts: tuple[str, ...]) -> str:
    """Labels are sorted, so the name mostly comes first."""
    return texts[1] if texts[:1] == ("__name__",) else _paired(texts).get("__name__", "")


def _family(metric: str, kind: int) -> str:
    """2.0 gives a type with each series, and not with the name of its family."""
    stem, _, suffix = metric.rpartition("_")
    is_part = _TYPES.get(kind) == "distribution" and suffix in ("sum", "count", "bucket")
    return stem if is_part else metric


def _unless_stale(value: float) -> float | None:
    is_stale = value != value and struct.pack("<d", value) == _STALE_BITS.to_bytes(8, "little")
    return None if is_stale else value


def _inflated(body: bytes) -> bytes:
    try:
        check_inflated(cramjam.snappy.decompress_raw_len(body))
        return bytes(cramjam.snappy.decompress_raw(body))
    except cramjam.DecompressionError:
        raise Refusal("malformed", "the body is not compressed in Snappy's block format") from None
