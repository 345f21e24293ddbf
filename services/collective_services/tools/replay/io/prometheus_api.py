"""Reads samples from the query API of Prometheus, or of a store that serves the same one."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import orjson

from collective_ai.runtime.arrays import Floats
from collective_services.sensor.naming.histograms import listed_buckets
from collective_services.sensor.naming.prometheus import FamilyType, native_series
from collective_services.tools.replay.options import PrometheusOptions
from collective_services.tools.replay.recording import RecordingError

POINTS_MAX = 10_000  # A server evaluates a range query at no more than 11,000 steps.
# Pages start short, and their span then follows the density of the data.
PAGE_SAMPLES, FIRST_PAGE_MS, PAGE_GROWTH_MAX = 200_000, 60_000, 4
# Over a time with no data they would grow without end, and then hold all that follows it.
SPAN_MIN_MS, SPAN_MAX_MS = 1000, 6 * 3_600_000
REQUEST_SECONDS = 150  # A server gives up after 120 by default, and its error says more than ours.

_TOO_MUCH = re.compile("too many samples|maximum number of (samples|chunks)|maxSamplesPer")
_FAMILIES: dict[str, FamilyType] = {
    "counter": "counter",
    "gauge": "gauge",
    "histogram": "distribution",
    "summary": "distribution",
}

# Each series' labels, and its samples as rows of time and value.
Page = list[tuple[dict[str, str], Floats]]


class _TooMuch(RecordingError):
    """The server will not give so many samples at once."""


class QueryApi:
    def __init__(
        self,
        options: PrometheusOptions,
        step_seconds: float | None,
        note: Callable[[str, str], None],
    ) -> None:
        self._url, self._query = str(options.prometheus).rstrip("/"), options.query
        self._step_ms = step_seconds and max(1, round(step_seconds * 1000))
        self._headers, self._note = _headers(options), note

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
        span_max_ms = POINTS_MAX * unit_ms if self._step_ms else SPAN_MAX_MS
        first_ms, end_ms, span_ms = round(start * 1000), round(end * 1000), FIRST_PAGE_MS
        while first_ms <= end_ms:
            span_ms = max(1, min(span_ms, span_max_ms) // unit_ms) * unit_ms
            try:
                page = self._page(first_ms, min(first_ms + span_ms - unit_ms, end_ms))
            except _TooMuch:
                if span_ms <= max(unit_ms, SPAN_MIN_MS):
                    raise
                span_max_ms = span_ms // PAGE_GROWTH_MAX
                continue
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
            if "values" in each
        ]
        for each in found["result"]:
            page += _native(each["metric"], each.get("histograms", []))
        # Before version 3, a window also holds the sample at its open end.
        return [(labels, samples[samples[:, 0] >= first]) for labels, samples in page]

    def _call(self, endpoint: str, **query: Any) -> Any:
        url = f"{self._url}/api/v1/{endpoint}"
        try:
            reply = httpx.get(
                url,
                params=query,
                headers=self._headers,
                timeout=REQUEST_SECONDS,
                follow_redirects=True,
            )
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RecordingError(f"the server does not answer: {error}") from error
        if reply.status_code in (401, 403):
            raise RecordingError(
                f"the server refuses access (HTTP {reply.status_code}): see --bearer-token-file, "
                "--tenant and --header"
            )
        try:
            answer = orjson.loads(reply.content)
        except orjson.JSONDecodeError:
            answer = None
        match answer:
            case {"status": "success", "data": data}:
                for warning in answer.get("warnings") or ():
                    self._note("the server's answer may be partial", str(warning))
                return data
            case {"error": str(cause)} if _TOO_MUCH.search(cause):
                raise _TooMuch(cause)
            case {"error": cause, "errorType": "bad_data"} if not self._step_ms:
                raise RecordingError(f"{cause}. A query that is more than a selector needs --step")
            case {"error": cause}:
                raise RecordingError(str(cause))
        raise RecordingError(f"that is not the API of Prometheus (HTTP {reply.status_code})")


def _native(labels: dict[str, str], histograms: list[Any]) -> Page:
    samples = defaultdict(list)
    for ts, histogram in histograms:
        buckets = listed_buckets([tuple(map(float, b[1:])) for b in histogram.get("buckets", ())])
        count, total = float(histogram["count"]), float(histogram["sum"])
        for series, value in native_series({"__name__": "value", **labels}, count, total, buckets):
            samples[tuple(series.items())].append((ts, value))
    return [(dict(series), np.array(rows, np.float64)) for series, rows in samples.items()]


def _headers(options: PrometheusOptions) -> dict[str, str]:
    headers = {"X-Scope-OrgID": options.tenant} if options.tenant else {}
    for text in options.header:
        name, colon, value = text.partition(":")
        if not colon or not name.strip():
            raise RecordingError("--header is spelled 'Name: value'")
        headers[name.strip()] = value.strip()
    if options.bearer_token_file:
        try:
            token = Path(options.bearer_token_file).read_text().strip()
        except (OSError, ValueError) as error:
            raise RecordingError(f"cannot read --bearer-token-file: {error}") from None
        headers["Authorization"] = f"Bearer {token}"
    # The client's own error would quote the value, which may be a secret.
    if not all(
        (name + value).isascii() and (name + value).isprintable() for name, value in headers.items()
    ):
        raise RecordingError("a header or token must be one line of ASCII")
    return headers
