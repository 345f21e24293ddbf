"""Prometheus remote write 1.0."""

from itertools import compress

import cramjam
import numpy as np

from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.formats.prometheus.write_request import WriteRequest, labels
from collective_services.sensor.limits import (
    AHEAD_SECONDS_MAX,
    EARLIEST_TS,
    SERIES_CACHED,
)
from collective_services.sensor.naming.prometheus import (
    FamilyType,
    PrometheusSeries,
    SeriesIdentity,
)
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal, check_inflated
from collective_services.sensor.rows import RowCollector

_STALE_BITS = 0x7FF0000000000002
_TYPES: dict[int, FamilyType] = {1: "counter", 2: "gauge", 3: "distribution", 5: "distribution"}
_UNWANTED = SeriesIdentity(None, RowKind.NUMBER)


class RemoteWriteReader:
    def __init__(self, settings: NamingSettings) -> None:
        self._series = PrometheusSeries(settings)
        # By the hash of a series' encoded labels. Most series are direct, and take a fast path.
        self._direct: dict[int, tuple[str, int]] = {}
        self._others: dict[int, SeriesIdentity | Refusal] = {}

    def read(self, rows: RowCollector, body: bytes) -> Frame:
        """Returns the samples that need no conversion as a frame, and adds the rest to `rows`."""
        request = WriteRequest(_inflated(body))
        self._declare(request.metadata())
        rows.skipped["native_histogram"] += request.native_histograms
        encoded, samples = request.label_bytes(), request.samples
        ts, value = samples["ts_ms"] / 1e3, samples["bits"].view(np.float64)
        stale = samples["bits"] == _STALE_BITS
        known = list(map(self._direct.get, map(hash, encoded)))
        direct = np.fromiter(map(bool, known), np.bool_, len(known))
        direct &= (ts >= EARLIEST_TS) & (ts <= rows.arrival + AHEAD_SECONDS_MAX)
        columns = (column[~direct].tolist() for column in (ts, value, stale))
        for series, at, number, is_stale in zip(compress(encoded, ~direct), *columns, strict=True):
            try:
                self._add(rows, series, at, None if is_stale else number)
            except Refusal as refusal:
                rows.refuse(refusal)
        chosen = [each for each in compress(known, direct.tolist()) if each]
        names, series_of_row = Names.of([name for name, _ in chosen]).distinct()
        row_kind = np.where(stale[direct], RowKind.STALE, [row_kind for _, row_kind in chosen])
        return Frame.of(names, series_of_row, ts[direct], value[direct], row_kind=row_kind)

    def _add(self, rows: RowCollector, encoded: bytes, ts: float, value: float | None) -> None:
        series = self._identify(encoded)
        if isinstance(series, Refusal):
            rows.refuse(series)
        elif series is _UNWANTED:
            rows.skipped["excluded"] += 1
        else:
            for name, number, row_kind in self._series.readings(series, ts, value):
                rows.add(name, ts, number, row_kind)

    def _identify(self, encoded: bytes) -> SeriesIdentity | Refusal:
        key = hash(encoded)
        if series := self._others.get(key):
            return series
        if direct := self._direct.get(key):
            return SeriesIdentity(direct[0], RowKind(direct[1]))
        if len(self._direct) + len(self._others) >= SERIES_CACHED:
            self._clear_caches()
        series = self._first_seen(encoded)
        if isinstance(series, SeriesIdentity) and series.name and series.is_direct:
            self._direct[key] = series.name, series.row_kind.value
        else:
            self._others[key] = series
        return series

    def _first_seen(self, encoded: bytes) -> SeriesIdentity | Refusal:
        try:
            series = self._series.identify(labels(encoded)) or _UNWANTED
            for name in filter(None, (series.name, series.mean_name)):
                checked_name(*split_name(name))
        except Refusal as refusal:
            return Refusal(refusal.reason, str(refusal))  # a copy: the traceback holds the body
        return series

    def _declare(self, metadata: list[tuple[str, int]]) -> None:
        is_new = [
            self._series.declare(name, _TYPES.get(kind, "unknown")) for name, kind in metadata
        ]
        if any(is_new):
            self._clear_caches()

    def _clear_caches(self) -> None:
        self._direct.clear()
        self._others.clear()


def _inflated(body: bytes) -> bytes:
    try:
        check_inflated(cramjam.snappy.decompress_raw_len(body))
        return bytes(cramjam.snappy.decompress_raw(body))
    except cramjam.DecompressionError:
        raise Refusal("malformed", "the body is not compressed in Snappy's block format") from None
