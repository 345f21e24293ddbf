"""A range from a Prometheus server, named and typed as remote write would have it."""

import time
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter
from typing import Any

import httpx
import numpy as np
import orjson

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.frames.frame import Frame, FrameBuilder
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings import Settings
from collective_services.sensor.formats.times import parse_time
from collective_services.sensor.limits import EARLIEST_TS
from collective_services.sensor.naming.prometheus import (
    FamilyType,
    PrometheusSeries,
    SeriesIdentity,
)
from collective_services.sensor.naming.rooms import checked_name
from collective_services.sensor.refusals import Refusal
from collective_services.tools.durations import parse_duration
from collective_services.tools.replay.options import PrometheusOptions
from collective_services.tools.replay.recording import Recording, RecordingError

POINTS_MAX = 10_000  # A server evaluates a range query at no more than 11,000 steps.
# Pages start short, and their span then follows the density of the data.
PAGE_SAMPLES, FIRST_PAGE_MS, PAGE_GROWTH_MAX = 200_000, 60_000, 4
REQUEST_SECONDS = 150  # A server gives up after 120 by default, and its error says more than ours.

_FAMILIES: dict[str, FamilyType] = {
    "counter": "counter",
    "gauge": "gauge",
    "histogram": "distribution",
    "summary": "distribution",
}

# Each series' labels, and its samples as rows of time and value.
Page = list[tuple[dict[str, str], Floats]]


def read_range(options: PrometheusOptions, settings: Settings, room: str, zone: str) -> Recording:
    """`room`, if it is not empty, goes in front of every series' own."""
    now = time.time()
    start, end = (
        _parse_moment("--start", options.start, now, zone),
        _parse_moment("--end", options.end, now, zone),
    )
    if start >= end:
        raise RecordingError("--start must come before --end")
    step = parse_duration(options.step) if options.step else None
    if options.step and not step:
        raise RecordingError(f"--step {options.step} is not a span such as 30s, 5m or 1h")
    notes: list[str] = []
    server = _Server(options, step)
    converter = _Converter(settings, server.families(), room, notes)
    frames = filter(len, map(converter.frame_of, server.pages(start, end)))
    first = next(frames, None)
    if first is None:
        raise RecordingError("the query gives no readings in that range: see --start and --end")
    return Recording("prometheus", room, float(first.ts[0]), end, chain([first], frames), notes)


class _Server:
    def __init__(self, options: PrometheusOptions, step_seconds: float | None) -> None:
        self._url, self._query = str(options.prometheus).rstrip("/"), options.query
        self._step_ms = step_seconds and max(1, round(step_seconds * 1000))

    def families(self) -> dict[str, FamilyType]:
        """The types of metrics. Long-term stores often keep none, and names must then do."""
        try:
            found = self._call("metadata")
        except RecordingError:
            return {}
        return {name: _FAMILIES.get(each[0]["type"], "unknown") for name, each in found.items()}

    def pages(self, start: float, end: float) -> Iterator[Page]:
        """Every sample from `start` to `end`, once."""
        unit_ms = int(self._step_ms or 1)
        span_max_ms = POINTS_MAX * unit_ms if self._step_ms else 2**40
        first_ms, end_ms, span_ms = round(start * 1000), round(end * 1000), FIRST_PAGE_MS
        while first_ms <= end_ms:
            span_ms = max(1, min(span_ms, span_max_ms) // unit_ms) * unit_ms
            page = self._page(first_ms, min(first_ms + span_ms - unit_ms, end_ms))
            yield page
            first_ms += span_ms
            count = sum(len(samples) for _, samples in page)
            span_ms = int(span_ms * min(PAGE_GROWTH_MAX, PAGE_SAMPLES / max(count, 1)))

    def _page(self, first_ms: int, last_ms: int) -> Page:
        first, last = first_ms / 1000, last_ms / 1000
        if self._step_ms:
            step = f"{self._step_ms}ms"
            found = self._call("query_range", query=self._query, start=first, end=last, step=step)
        else:
            window = f"{self._query}[{last_ms - first_ms + 1}ms]"
            found = self._call("query", query=window, time=last)
        page = [
            (each["metric"], np.array(each["values"], object).astype(np.float64))
            for each in found["result"]
            if "values" in each  # A native histogram has none.
        ]
        # Before version 3, a window also holds the sample at its open end.
        return [(labels, samples[samples[:, 0] >= first]) for labels, samples in page]

    def _call(self, endpoint: str, **query: Any) -> Any:
        url = f"{self._url}/api/v1/{endpoint}"
        try:
            reply = httpx.get(url, params=query, timeout=REQUEST_SECONDS, follow_redirects=True)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RecordingError(f"the server does not answer: {error}") from error
        try:
            answer = orjson.loads(reply.content)
        except orjson.JSONDecodeError:
            answer = None
        match answer:
            case {"status": "success", "data": data}:
                return data
            case {"error": cause, "errorType": "bad_data"} if not self._step_ms:
                raise RecordingError(f"{cause}. A query that is more than a selector needs --step")
            case {"error": cause}:
                raise RecordingError(str(cause))
        raise RecordingError(f"that is not the API of Prometheus (HTTP {reply.status_code})")


class _Converter:
    def __init__(
        self, settings: Settings, families: dict[str, FamilyType], room: str, notes: list[str]
    ) -> None:
        self._series = PrometheusSeries(settings.sensor.prometheus)
        self._prefix, self._notes = room and f"{room}/", notes
        for name, kind in families.items():
            self._series.declare(name, kind)

    def frame_of(self, page: Page) -> Frame:
        known = [(series, rows) for labels, rows in page if (series := self._identify(labels))]
        frames = [self._derived([each for each in known if not each[0].is_direct])]
        if direct := [each for each in known if each[0].is_direct]:
            names = Names.of(f"{self._prefix}{series.name}" for series, _ in direct)
            names, indexes = names.distinct()
            counts = [len(rows) for _, rows in direct]
            ts, values = np.concatenate([rows for _, rows in direct]).T
            row_kinds = np.repeat([series.row_kind for series, _ in direct], counts)
            frames.append(Frame.of(names, indexes.repeat(counts), ts, values, row_kind=row_kinds))
        frame = Frame.concat(frames)
        return frame.select(frame.ts.argsort(kind="stable"))

    def _derived(self, known: list[tuple[SeriesIdentity, Floats]]) -> Frame:
        """Histograms' means and the like, which are worked out from samples in time order."""
        samples = [(ts, value, series) for series, rows in known for ts, value in rows.tolist()]
        builder = FrameBuilder()
        for ts, value, series in sorted(samples, key=itemgetter(0)):
            for name, number, row_kind in self._series.readings(series, ts, value):
                builder.add(self._prefix + name, ts, number, row_kind)
        return builder.build()

    def _identify(self, labels: dict[str, str]) -> SeriesIdentity | None:
        """The result of an expression has no name, and is called `value`."""
        series = self._series.identify({"__name__": "value", **labels})
        try:
            for name in filter(None, (series.name, series.mean_name) if series else ()):
                checked_name(*split_name(self._prefix + name))
        except Refusal as refusal:
            self._notes[:] = [f"some series are left out: {refusal}"]
            return None
        return series


def _parse_moment(option: str, text: str, now: float, zone: str) -> float:
    if (ago := parse_duration(text)) is not None:
        return now - ago
    try:
        moment = parse_time(text, zone)
    except Refusal:
        moment = 0
    if not moment >= EARLIEST_TS:
        raise RecordingError(f"{option} {text} is not ISO 8601, epoch seconds or a span like 12h")
    return min(moment, now)
