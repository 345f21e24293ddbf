"""Prometheus remote write, 1.0 and 2.0."""

import struct
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import cramjam
import numpy as np

from collective_ai.runtime.arrays import Floats, Mask
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.formats.prometheus.messages import buckets_of, malformed, parse
from collective_services.sensor.formats.prometheus.write_request import WriteRequest, labels
from collective_services.sensor.limits import (
    AHEAD_SECONDS_MAX,
    EARLIEST_TS,
    ROWS_MAX,
    SERIES_CACHED,
)
from collective_services.sensor.naming.prometheus import (
    UNWANTED,
    FamilyType,
    PrometheusSeries,
    SeriesIdentity,
    native_series,
)
from collective_services.sensor.refusals import Refusal, check_inflated
from collective_services.sensor.rows import RowCollector

_STALE_BITS = 0x7FF0000000000002
_TYPES: dict[int, FamilyType] = {1: "counter", 2: "gauge", 3: "distribution", 5: "distribution"}


class Written(NamedTuple):
    """What a 2.0 sender is told that the request held."""

    samples: int
    histograms: int


class RemoteWriteReader:
    """It only caches names. What takes more than one sample is left to `signals`."""

    def __init__(self, settings: NamingSettings) -> None:
        self._series = PrometheusSeries(settings)
        # By the hash of a series' labels. Most series take a fast path, once they are known.
        self._fast: dict[int, SeriesIdentity] = {}
        self._others: dict[int, SeriesIdentity | Refusal] = {}

    def read(self, rows: RowCollector, body: bytes) -> list[Frame]:
        """1.0. Returns the samples of known series as frames, and adds the rest to `rows`."""
        request = WriteRequest(_inflated(body))
        self._declare(rows, request.metadata())
        for series in request.native_histograms():
            given = {label.name: label.value for label in series.labels}
            self._add_histograms(rows, given, series.histograms)
        encoded, samples = request.label_bytes(), request.samples
        ts, value = samples["ts_ms"] / 1e3, samples["bits"].view(np.float64)
        stale = samples["bits"] == _STALE_BITS
        known = list(map(self._fast.get, map(hash, encoded)))
        fast = np.fromiter(map(bool, known), np.bool_, len(known))
        fast &= (ts >= EARLIEST_TS) & (ts <= rows.arrival + AHEAD_SECONDS_MAX)
        columns = (column[~fast].tolist() for column in (ts, value, stale))
        for series, at, number, is_stale in zip(compress(encoded, ~fast), *columns, strict=True):
            identity = self._identify(series, partial(labels, series))
            _add(rows, identity, at, None if is_stale else number)
        chosen = [each for each in compress(known, fast.tolist()) if each]
        return _frames(chosen, ts[fast], value[fast], stale[fast])

    def read_version_2(self, rows: RowCollector, body: bytes) -> Written:
        request = parse("Request2", _inflated(body))
        symbols = list(request.symbols)
        written = Written(
            sum(len(series.samples) for series in request.series),
            sum(len(series.histograms) for series in request.series),
        )
        if sum(written) > ROWS_MAX:
            raise Refusal("too_large", f"a request holds at most {ROWS_MAX} samples")
        for series in request.series:
            if len(series.labels) % 2 or max(series.labels, default=-1) >= len(symbols):
                raise malformed("2.0")
            texts = tuple(map(symbols.__getitem__, series.labels))
            given = dict(zip(texts[::2], texts[1::2], strict=True))
            if kind := series.metadata.type:
                self._declare(rows, [(_family(given.get("__name__", ""), kind), kind)])
            self._add_histograms(rows, given, series.histograms)
            identity = self._identify(texts, given.copy) if series.samples else UNWANTED
            for sample in series.samples:
                _add(rows, identity, sample.ts_ms / 1e3, _unless_stale(sample.value))
        return written

    def _add_histograms(
        self, rows: RowCollector, given: dict[str, str], histograms: Iterable[Any]
    ) -> None:
        for histogram in histograms:
            count, total = histogram.count_int or histogram.count_float, histogram.sum
            for series, value in native_series(
                given, count, _unless_stale(total), buckets_of(histogram)
            ):
                identity = self._identify(tuple(series.items()), series.copy)
                _add(rows, identity, histogram.ts_ms / 1e3, value)

    def _identify(
        self, series: Hashable, read_labels: Callable[[], dict[str, str]]
    ) -> SeriesIdentity | Refusal:
        key = hash(series)
        if found := self._fast.get(key) or self._others.get(key):
            return found
        if len(self._fast) + len(self._others) >= SERIES_CACHED:
            self._clear_caches()
        try:
            found = self._series.identify(read_labels())
        except Refusal as refusal:
            found = Refusal(refusal.reason, str(refusal))  # a copy: the traceback holds the body
        if isinstance(found, Refusal) or found is UNWANTED or found.is_up:
            self._others[key] = found
        else:
            self._fast[key] = found
        return found

    def _declare(self, rows: RowCollector, metadata: list[tuple[str, int]]) -> None:
        for family, number in metadata:
            kind = _TYPES.get(number, "unknown")
            if self._series.declare(family, kind):
                self._clear_caches()
            if name := self._series.declaration(family, kind):
                rows.add(name, rows.arrival, 0.0, RowKind.SAMPLE)

    def _clear_caches(self) -> None:
        self._fast.clear()
        self._others.clear()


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


def _frames(series: list[SeriesIdentity], ts: Floats, value: Floats, stale: Mask) -> list[Frame]:
    """The readings, and the SAMPLE rows. Each sample gives either, or both."""
    if not series:
        return []
    readings, row_kinds, samples, label_texts, *_ = zip(*series, strict=True)
    frames = []
    for names, kinds, stale_kind in (
        (readings, row_kinds, RowKind.STALE),
        (samples, RowKind.SAMPLE, RowKind.STALE_SAMPLE),
    ):
        if any(names):
            has_row = np.fromiter(map(bool, names), np.bool_, len(names))
            distinct, indexes = Names.of(list(filter(None, names))).distinct()
            row_kind = np.where(stale, stale_kind, kinds)[has_row]
            frame = Frame.of(distinct, indexes, ts[has_row], value[has_row], row_kind=row_kind)
            if names is readings:
                frame.set_labels(label_texts, has_row.nonzero()[0])
            frames.append(frame)
    return frames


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
