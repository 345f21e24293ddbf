"""Labelled sets as focus sees them: the comparator's events for each file, and how pages score.

Detection does not depend on paging, apart from the order of refits. So each file goes through the
whole loop once, and other weights are tried on focus alone.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.quality.labelled import EARLY_ROWS, LabelledRows, labelled_rows
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.names import room_segment
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.focus.core import Focus
from collective_services.focus.log import Entry
from collective_services.focus.paging.weights import Weights
from collective_services.tools.replay.files.reader import FileReader
from collective_services.tools.replay.labels import read_labels
from collective_services.tools.replay.loop import Loop
from collective_services.tools.replay.options import FileOptions

COLD_SECONDS = 3 * DAY_SECONDS


@dataclass
class RecordedFile:
    labels: LabelledRows
    events: list[Entry]


@dataclass
class Score:
    counts: Counter[str]
    delays_rows: list[int]  # from the start of each caught fault to its first page
    delays_seconds: list[float]

    @property
    def f1(self) -> float:
        caught, false, events = (self.counts[key] for key in ("caught", "false", "events"))
        return 2 * caught / max(caught + false + events, 1)


def record(folder: Path) -> Iterator[RecordedFile]:
    return (RecordedFile(labels, _events_of(frames)) for labels, frames in _files(folder))


def record_cold(folder: Path, starts: Iterable[int]) -> Iterator[RecordedFile]:
    """Each file as a new deployment, for `COLD_SECONDS`. Start 0 is where its labels begin."""
    for labels, frames in _files(folder):
        whole = Frame.concat(list(frames))
        for start in (labels.times[labels.first] + each * COLD_SECONDS for each in starts):
            first, end = labels.times.searchsorted([start, start + COLD_SECONDS])
            faults = [each for each in labels.faults if each[0] < end and each[1] >= first]
            part = whole.select((start <= whole.ts) & (whole.ts < start + COLD_SECONDS))
            yield RecordedFile(replace(labels, first=first, faults=faults), _events_of([part]))


def _files(folder: Path) -> Iterator[tuple[LabelledRows, Iterable[Frame]]]:
    with FileReader(Settings(), FileOptions()) as reader:
        for stem, labels in sorted(read_labels(folder / "labels.json", "UTC").items()):
            path = folder / f"{stem}.csv"
            yield (
                labelled_rows(path, labels),
                reader.read(path, f"replay/{room_segment(stem)}").frames,
            )


def _events_of(frames: Iterable[Frame]) -> list[Entry]:
    loop = Loop(Settings())
    return [each for frame in frames for step in loop.feed(frame) for each in step.events]


def new_focus(weights: Weights) -> Focus:
    focus = Focus(Settings())
    focus.pager.weights = weights
    return focus


def page_times(focus: Focus) -> list[float]:
    incidents = (*focus.store.closed.values(), *focus.store.open.values())
    return [each.paged for each in incidents if each.paged is not None]


def score(files: list[RecordedFile], weights: Weights) -> Score:
    result = Score(Counter(), [], [])
    for file in files:
        focus = new_focus(weights)
        focus.step(file.events)
        add_pages(result, file.labels, page_times(focus))
    return result


def add_pages(result: Score, labels: LabelledRows, times: list[float]) -> None:
    rows = labels.scored_rows(times)
    result.counts.update(labels.count_events(rows))
    faults = labels.fault_at(rows)
    for fault in np.unique(faults[faults >= 0]).tolist():
        onset, row = labels.faults[fault][0] + EARLY_ROWS, rows[faults == fault][0]
        if onset >= labels.first:
            result.delays_rows.append(max(int(row - onset), 0))
            result.delays_seconds.append(max(float(labels.times[row] - labels.times[onset]), 0))
