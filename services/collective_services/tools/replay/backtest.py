"""Runs a recording through the loop, and keeps the score."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import orjson

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.frames.frame import LAST_READING_KIND
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.events import GapEvent
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.tools.replay.accuracy import Accuracy, Scorer
from collective_services.tools.replay.ahead import one_ahead
from collective_services.tools.replay.labels import Hits, Labels
from collective_services.tools.replay.loop import Loop, Step
from collective_services.tools.replay.recording import Recording
from collective_services.tools.replay.sketches import Sketches

PLOTS_MAX, MARKS_MAX, INCIDENTS_SHOWN_MAX = 12, 200, 10
# These are facts about the feed, which labels do not cover.
UNLABELLED_KINDS = ("silent", "invalid")


class Outputs(NamedTuple):
    """Where to write JSON Lines."""

    gaps: BinaryIO | None = None
    incidents: BinaryIO | None = None


class Plot(NamedTuple):
    name: str
    unit: str | None
    buckets: Records
    gaps: list[GapEvent]


@dataclass
class Tally:
    """What adds up over recordings."""

    readings: int = 0
    series: int = 0
    days: float = 0.0
    incidents: int = 0
    pages: int = 0
    models: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    accuracy: Accuracy = field(default_factory=lambda: Accuracy(0, 0, [], [], []))
    gap_hits: Hits = field(default_factory=Hits)
    page_hits: Hits = field(default_factory=Hits)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(mine + getattr(other, name) for name, mine in vars(self).items()))

    def figures(self, with_labels: bool) -> dict[str, Any]:
        labelled = {"gaps": self.gap_hits.figures(), "pages": self.page_hits.figures()}
        return {
            "readings": self.readings,
            "series": self.series,
            "days": self.days,
            "gaps": self.gaps.total(),
            "gaps_by_kind": dict(self.gaps.most_common()),
            "incidents": self.incidents,
            "pages": self.pages,
            "pages_per_day": self.pages / self.days if self.days else None,
            "models_adopted": self.models,
            **self.accuracy.figures(),
            "labelled": labelled if with_labels else None,
        }


@dataclass
class Result:
    room: str
    first_ts: float
    last_ts: float
    notes: list[str]
    labels: Labels | None
    tally: Tally
    top_incidents: list[dict[str, Any]]  # pages first, then by focus score
    page_times: list[float]
    plots: list[Plot]  # the series with the most to show


class Backtest:
    """One recording, from fresh state."""

    def __init__(
        self,
        settings: Settings,
        recording: Recording,
        outputs: Outputs,
        labels: Labels | None = None,
        with_plots: bool = False,
    ) -> None:
        self._loop, self._recording, self._outputs = Loop(settings), recording, outputs
        self._labels = labels
        self._sketches = Sketches(recording.first_ts, recording.last_ts) if with_plots else None
        self._tally, self._scorer = Tally(), Scorer()
        self._gap_times = array("d")
        self._marks: defaultdict[str, list[GapEvent]] = defaultdict(list)
        self._incidents: dict[str, dict[str, Any]] = {}
        self._units: dict[str, str] = {}

    def run(self) -> Result:
        now, frames = self._recording.first_ts, one_ahead(self._recording.frames)
        for frame, steps in one_ahead((each, list(self._loop.feed(each))) for each in frames):
            for step in steps:
                self._take(step)
            now, self._units = float(frame.ts[-1]), frame.units
        self._take(self._loop.tick(now))
        return self._result(now)

    def _take(self, step: Step) -> None:
        frame = step.frame
        if frame.row_kind[0] <= LAST_READING_KIND:
            self._tally.readings += len(frame)
            rows = self._scorer.table.rows_for(frame)
            self._scorer.add(frame, rows, (self._labels or Labels()).cover(frame.ts))
            if self._sketches:
                self._sketches.add(frame, rows)
        for event in step.events:
            if event["type"] == "gap":
                self._gap(event)
        for stream, _, payload, _ in step.publications:
            if stream == "GAPS" and self._outputs.gaps:
                self._outputs.gaps.write(payload + b"\n")
            elif stream == "INCIDENTS":
                self._incident(orjson.loads(payload))
            elif stream == "MODELS":
                self._tally.models += orjson.loads(payload)["decision"] == "adopted"

    def _gap(self, event: GapEvent) -> None:
        gap = event["gap"]
        self._tally.gaps[gap["kind"]] += 1
        if gap["kind"] not in UNLABELLED_KINDS:
            self._gap_times.append(event["time"])
        if self._sketches:
            marks = self._marks[series_name(gap["room"], gap["event_type"])]
            marks.append(event)
            if len(marks) > MARKS_MAX:
                marks.remove(min(marks, key=_focus_score))

    def _incident(self, change: dict[str, Any]) -> None:
        if change.pop("moved_to") is None:
            gap_ids = self._incidents.get(change["incident_id"], {}).get("gap_ids", [])
            gap_ids += change.pop("new_gap_ids")
            del change["change"]
            self._incidents[change["incident_id"]] = change | {"gap_ids": gap_ids}

    def _result(self, last_ts: float) -> Result:
        recording, tally = self._recording, self._tally
        incidents = list(self._incidents.values())
        if self._outputs.incidents:
            self._outputs.incidents.writelines(orjson.dumps(each) + b"\n" for each in incidents)
        paged = [datetime.fromisoformat(each["paged"]) for each in incidents if each["paged"]]
        page_times = [moment.timestamp() for moment in paged]
        tally.series, tally.accuracy = self._scorer.table.size, self._scorer.accuracy()
        tally.days = (last_ts - recording.first_ts) / DAY_SECONDS
        tally.incidents, tally.pages = len(incidents), len(page_times)
        if self._labels:
            tally.gap_hits = self._labels.hits(self._gap_times)
            tally.page_hits = self._labels.hits(page_times)
        incidents.sort(key=lambda each: (not each["paged"], -each["focus_score"]))
        return Result(
            room=recording.room or recording.name,
            first_ts=recording.first_ts,
            last_ts=recording.last_ts,
            notes=recording.notes,
            labels=self._labels,
            tally=tally,
            top_incidents=incidents[:INCIDENTS_SHOWN_MAX],
            page_times=page_times,
            plots=self._plots(self._sketches) if self._sketches else [],
        )

    def _plots(self, sketches: Sketches) -> list[Plot]:
        names = list(self._scorer.table.names)
        weights = [sum(map(_focus_score, self._marks.get(name, []))) for name in names]
        plots = (
            Plot(names[row], self._units.get(names[row]), buckets, self._marks[names[row]])
            for row in sorted(range(len(names)), key=lambda row: -weights[row])
            if (buckets := sketches.of(row)) is not None
        )
        return list(islice(plots, PLOTS_MAX))


def figures_of(results: Sequence[Result]) -> dict[str, Any]:
    """The figures of the whole run, and under `recordings` those of each."""
    total = sum((result.tally for result in results), Tally())
    return total.figures(any(result.labels for result in results)) | {
        "recordings": [
            {"room": each.room, **each.tally.figures(bool(each.labels)), "notes": each.notes}
            for each in results
        ]
    }


def _focus_score(event: GapEvent) -> float:
    return event["gap"]["focus_score"]
