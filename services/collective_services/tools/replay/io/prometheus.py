"""A range from a Prometheus server, named and typed as remote write would have it."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import chain

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.settings import Settings
from collective_services.sensor.formats.times import parse_time
from collective_services.sensor.limits import EARLIEST_TS
from collective_services.sensor.naming.prometheus import (
    UNWANTED,
    FamilyType,
    PrometheusSeries,
    SeriesIdentity,
)
from collective_services.sensor.refusals import Refusal
from collective_services.tools.durations import parse_duration
from collective_services.tools.replay.io.prometheus_api import Page, QueryApi
from collective_services.tools.replay.options import PrometheusOptions
from collective_services.tools.replay.recording import Recording, RecordingError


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
    server = QueryApi(options, step, partial(_note, notes))
    converter = Converter(settings, server.families(), room, notes)
    frames = filter(len, map(converter.frame_of, server.pages(start, end)))
    first = next(frames, None)
    if first is None:
        raise RecordingError("the query gives no readings in that range: see --start and --end")
    return Recording("prometheus", room, float(first.ts[0]), end, chain([first], frames), notes)


class Converter:
    def __init__(
        self, settings: Settings, families: dict[str, FamilyType], room: str, notes: list[str]
    ) -> None:
        self._series = PrometheusSeries(settings.sensor.prometheus)
        self._prefix, self._notes = room and f"{room}/", notes
        self._declarations: list[str] = []
        for name, kind in families.items():
            self._series.declare(name, kind)
            self._declarations += filter(None, [self._series.declaration(name, kind)])

    def frame_of(self, page: Page) -> Frame:
        """Its SAMPLE rows are left for the sensor, or for a replay's own `Deriver`."""
        parts = [part for labels, rows in page for part in _parts(self._identify(labels), rows)]
        if parts := [part for part in parts if len(part[2])]:
            first = np.array([[min(rows[0, 0] for _, _, rows, _ in parts), 0.0]])
            parts[:0] = [(name, RowKind.SAMPLE, first, "") for name in self._declarations]
            self._declarations = []
        else:
            return FrameBuilder().build()
        named, row_kinds, samples, label_texts = zip(*parts, strict=True)
        names, indexes = Names.of(named).distinct()
        counts = list(map(len, samples))
        ts, values = np.concatenate(samples).T
        kinds = np.repeat(row_kinds, counts)
        frame = Frame.of(names, indexes.repeat(counts), ts, values, row_kind=kinds)
        frame.set_labels(label_texts, np.arange(len(parts)).repeat(counts))
        return frame.select(frame.ts.argsort(kind="stable"))

    def _identify(self, labels: dict[str, str]) -> SeriesIdentity:
        """The result of an expression has no name, and is called `value`."""
        try:
            return self._series.identify({"__name__": "value", **labels}, self._prefix)
        except Refusal as refusal:
            _note(self._notes, "some series are left out", str(refusal))
            return UNWANTED


def _parts(series: SeriesIdentity, samples: Floats) -> Iterator[tuple[str, RowKind, Floats, str]]:
    """The samples that go under each name. Only whether a value is 0 decides which those are."""
    is_zero = samples[:, 1] == 0
    for chosen, value in ((is_zero, 0.0), (~is_zero, 1.0)):
        for name, _, row_kind in series.rows(value):
            yield name, row_kind, samples[chosen], series.label_text_of(name)


def _note(notes: list[str], topic: str, detail: str) -> None:
    """Only the first of each topic is kept."""
    if not any(note.startswith(topic) for note in notes):
        notes.append(f"{topic}: {detail}")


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
