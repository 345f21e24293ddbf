"""Labelled series as the detector sees them, and how its gaps score on them.

Forecasts do not depend on the detector, apart from the order of refits. So each series goes through
the whole loop once, and other weights are tried on the detector alone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.quality.accuracy import count_nab
from benchmarks.quality.labelled import LabelledRows, labelled_rows, with_margins
from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_ai.runtime.forecasting.status import FRESH, RowStatus
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.comparator.detector import DETECTOR, Readings, Stage, detect
from collective_services.tools.replay.files.reader import FileReader
from collective_services.tools.replay.labels import read_labels
from collective_services.tools.replay.loop import Loop
from collective_services.tools.replay.options import FileOptions
from tests.harness.kernels import rules
from tests.harness.simulations.everyday import SIGNALS, START


@dataclass
class ForecastSeries:
    labels: LabelledRows
    ts: Floats
    forecasts: Records
    has_outliers: bool = False  # see `everyday.Signal`

    def gaps(self, weights: Records, trace: Records | None = None) -> Ints:
        """The readings that are gaps. `trace` takes each reading's evidence."""
        restarts, found = np.flatnonzero(self.forecasts["flags"] & FRESH).tolist(), []
        for start, end in pairwise(sorted({0, *restarts, len(self.ts)})):
            ts, forecasts = self.ts[start:end], self.forecasts[start:end]
            rows = np.where(forecasts["status"] == RowStatus.JUDGED, 0, -1)
            readings = Readings(rows, np.zeros_like(rows), ts, ts, forecasts)
            part = None if trace is None else trace[start:end]
            findings = detect(np.zeros(1, DETECTOR), rules(), readings, weights, part)
            found.append(start + findings["index"][findings["stage"] == Stage.GAP])
        return np.concatenate(found)


def forecast(labels: LabelledRows, frames: Iterable[Frame]) -> ForecastSeries:
    loop = Loop(Settings())
    stepped = (step.frame for frame in frames for step in loop.feed(frame))
    whole = Frame.concat([each for each in stepped if each.row_kind[0] <= LAST_READING_KIND])
    if len(np.unique(whole.series)) > 1:
        raise SystemExit("the detector is fitted on sets with one series in each file")
    return ForecastSeries(labels, whole.ts, whole.forecasts)


def from_folder(folder: Path) -> Iterator[ForecastSeries]:
    with FileReader(Settings(), FileOptions()) as reader:
        for stem, labels in sorted(read_labels(folder / "labels.json", "UTC").items()):
            path = folder / f"{stem}.csv"
            yield forecast(labelled_rows(path, labels), reader.read(path, "replay/file").frames)


def simulated(seeds: Iterable[int]) -> Iterator[ForecastSeries]:
    for seed in seeds:
        for make in SIGNALS.values():
            signal = make(np.random.default_rng(seed))
            row_at, ts = signal.seconds.searchsorted, START + signal.seconds
            periods = [(int(row_at(start)), int(row_at(end))) for start, end in signal.faults]
            first = int(row_at(signal.judged_from))
            labels = LabelledRows(ts, periods, with_margins(periods), first)
            frame = Frame.of([series_name("plant", "x")], 0, ts, signal.values)
            yield replace(forecast(labels, [frame]), has_outliers=signal.has_outliers)


def score(labelled: list[ForecastSeries], weights: Records) -> Counter[str]:
    counts: Counter[str] = Counter()
    for series in labelled:
        labels = series.labels
        rows = labels.scored_rows(series.ts[series.gaps(weights)].tolist())
        counts.update(labels.count_events(rows) | count_nab(labels.periods, rows, labels.first))
    return counts
