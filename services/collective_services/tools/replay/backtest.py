"""Runs a recording through the loop, and scores the outcome."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import orjson

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.forecasting.status import nature_name, shown_cadence
from collective_ai.runtime.frames.frame import LAST_READING_KIND
from collective_ai.runtime.names import series_name, split_name
from collective_ai.runtime.protocol.events import GapEvent
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.tools.replay.accuracy import Accuracy, ForecastScorer
from collective_services.tools.replay.derivation import with_derived_readings
from collective_services.tools.replay.downsampling import Downsampler
from collective_services.tools.replay.labels import Hits, Labels
from collective_services.tools.replay.loop import Loop, LoopStep
from collective_services.tools.replay.operator import SimulatedOperator
from collective_services.tools.replay.prefetch import prefetched
from collective_services.tools.replay.recording import Recording

PLOTS_MAX, MARKS_MAX, INCIDENTS_SHOWN_MAX, SERIES_SHOWN_MAX = 12, 200, 10, 1000
# Labels do not cover missing or invalid data, so these gaps are not scored.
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
class Totals:
    """What adds up over recordings."""

    readings: int = 0
    series: int = 0
    days: float = 0.0
    incidents: int = 0
    pages: int = 0
    models: int = 0
    gaps: Counter[str] = field(default_factory=Counter)
    natures: Counter[str] = field(default_factory=Counter)
    accuracy: Accuracy = field(default_factory=lambda: Accuracy(0, 0, [], [], []))
    verdicts: Counter[str] = field(default_factory=Counter)
    gap_hits: Hits = field(default_factory=Hits)
    page_hits: Hits = field(default_factory=Hits)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(mine + getattr(other, name) for name, mine in vars(self).items()))

    def figures(self, with_labels: bool) -> dict[str, Any]:
        labelled = {"gaps": self.gap_hits.figures(), "pages": self.page_hits.figures()}
        return {
            "readings": self.readings,
            "series": self.series,
            "series_by_nature": dict(self.natures.most_common()),
            "days": self.days,
            "gaps": self.gaps.total(),
            "gaps_by_kind": dict(self.gaps.most_common()),
            "incidents": self.incidents,
            "pages": self.pages,
            "pages_per_day": self.pages / self.days if self.days else None,
            "verdicts": dict(sorted(self.verdicts.items())),
            "models_adopted": self.models,
            **self.accuracy.figures(),
            "labelled": labelled if with_labels else None,
        }


@dataclass
class ReplayResult:
    room: str
    first_ts: float
    last_ts: float
    notes: list[str]
    labels: Labels | None
    totals: Totals
    top_incidents: list[dict[str, Any]]  # pages first, then by focus score
    page_times: list[float]
    plots: list[Plot]  # the series with the most to show
    natures: list[dict[str, Any]]  # of the first series


class Backtest:
    """One recording, from fresh state."""

    def __init__(
        self,
        settings: Settings,
        recording: Recording,
        outputs: Outputs,
        labels: Labels | None = None,
        with_plots: bool = False,
        with_verdicts: bool = False,
    ) -> None:
        self._operator = SimulatedOperator(labels) if labels and with_verdicts else None
        # A replay alerts nobody, so its pages have no deliveries.
        focus = settings.focus.model_copy(update={"alertmanager_urls": (), "webhook_url": None})
        settings = settings.model_copy(update={"focus": focus, "receivers": []})
        self._loop = Loop(settings, self._operator)
        self._recording, self._outputs = recording, outputs
        self._labels = labels
        self._downsampler = (
            Downsampler(recording.first_ts, recording.last_ts) if with_plots else None
        )
        self._totals, self._scorer = Totals(), ForecastScorer()
        self._gap_times = array("d")
        self._marks: defaultdict[str, list[GapEvent]] = defaultdict(list)
        self._incidents: dict[str, dict[str, Any]] = {}
        self._units: dict[str, str] = {}

    def run(self) -> ReplayResult:
        now, frames = (
            self._recording.first_ts,
            prefetched(with_derived_readings(self._recording.frames)),
        )
        for frame, steps in prefetched((each, list(self._loop.feed(each))) for each in frames):
            for step in steps:
                self._take(step)
            now = float(frame.ts[-1])
            if self._downsampler:
                self._units |= frame.series_units()
        last = self._loop.tick(now)
        if self._operator:
            last.publications.extend(self._operator.catch_up(self._loop.focus))
        self._take(last)
        return self._result(now)

    def _take(self, step: LoopStep) -> None:
        frame = step.frame
        if frame.row_kind.max() > LAST_READING_KIND:
            frame = frame.select(frame.row_kind <= LAST_READING_KIND)
        if len(frame):
            self._totals.readings += len(frame)
            rows = self._scorer.table.rows_for(frame)
            self._scorer.add(frame, rows, (self._labels or Labels()).cover(frame.ts))
            if self._downsampler:
                self._downsampler.add(frame, rows)
        for event in step.events:
            if event["type"] == "gap":
                self._gap(event)
        for stream, _, payload, _ in step.publications:
            if stream == "GAPS" and self._outputs.gaps:
                self._outputs.gaps.write(payload + b"\n")
            elif stream == "INCIDENTS":
                self._incident(orjson.loads(payload))
            elif stream == "MODELS":
                self._totals.models += orjson.loads(payload)["decision"] == "adopted"

    def _gap(self, event: GapEvent) -> None:
        gap = event["gap"]
        self._totals.gaps[gap["kind"]] += 1
        if gap["kind"] not in UNLABELLED_KINDS:
            self._gap_times.append(event["time"])
        if self._downsampler:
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

    def _result(self, last_ts: float) -> ReplayResult:
        recording, totals = self._recording, self._totals
        incidents = list(self._incidents.values())
        if self._outputs.incidents:
            self._outputs.incidents.writelines(orjson.dumps(each) + b"\n" for each in incidents)
        paged = [datetime.fromisoformat(each["paged"]) for each in incidents if each["paged"]]
        page_times = [moment.timestamp() for moment in paged]
        totals.series, totals.accuracy = self._scorer.table.size, self._scorer.accuracy()
        totals.days = (last_ts - recording.first_ts) / DAY_SECONDS
        totals.incidents, totals.pages = len(incidents), len(page_times)
        totals.verdicts = Counter(each["verdict"] for each in incidents if each["verdict"])
        if self._labels:
            totals.gap_hits = self._labels.hits(self._gap_times)
            totals.page_hits = self._labels.hits(page_times)
        incidents.sort(key=lambda each: (not each["paged"], -each["focus_score"]))
        natures = self._loop.predictor.natures()
        totals.natures = Counter(map(nature_name, natures["nature"].tolist()))
        return ReplayResult(
            natures=self._listed(natures[:SERIES_SHOWN_MAX]),
            room=recording.room or recording.name,
            first_ts=recording.first_ts,
            last_ts=recording.last_ts,
            notes=recording.notes,
            labels=self._labels,
            totals=totals,
            top_incidents=incidents[:INCIDENTS_SHOWN_MAX],
            page_times=page_times,
            plots=self._plots(self._downsampler) if self._downsampler else [],
        )

    def _listed(self, natures: Records) -> list[dict[str, Any]]:
        names = map(split_name, self._loop.predictor.table.names)
        return [
            {
                "room": room,
                "event_type": event_type,
                "nature": nature_name(nature),
                "cadence_seconds": shown_cadence(cadence),
            }
            for (nature, cadence), (room, event_type) in zip(
                natures[["nature", "cadence"]].tolist(), names, strict=False
            )
        ]

    def _plots(self, downsampler: Downsampler) -> list[Plot]:
        names = list(self._scorer.table.names)
        weights = [sum(map(_focus_score, self._marks.get(name, []))) for name in names]
        plots = (
            Plot(names[row], self._units.get(names[row]), buckets, self._marks[names[row]])
            for row in sorted(range(len(names)), key=lambda row: -weights[row])
            if (buckets := downsampler.of(row)) is not None
        )
        return list(islice(plots, PLOTS_MAX))


def figures_of(results: Sequence[ReplayResult]) -> dict[str, Any]:
    """The figures of the whole run, and under `recordings` those of each."""
    total = sum((result.totals for result in results), Totals())
    return total.figures(any(result.labels for result in results)) | {
        "recordings": [
            {
                "room": each.room,
                **each.totals.figures(bool(each.labels)),
                "natures": each.natures,
                "notes": each.notes,
            }
            for each in results
        ]
    }


def _focus_score(event: GapEvent) -> float:
    return event["gap"]["focus_score"]
