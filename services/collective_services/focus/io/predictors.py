"""Track records for those outside the core: the answers to calls, and the metrics."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

import orjson

from collective_ai.runtime.names import series_name
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.telemetry import metrics
from collective_services.focus.predictors.consensus import Consensus, consensus_of
from collective_services.focus.predictors.records import TrackRecords
from collective_services.focus.predictors.scores import full_record, ranking, scores_of

TOPICS = ("predictors", "track_record", "consensus")
#: The first so many predictors have metrics of their own.
LABELS_MAX = 100
_GAUGES = ("trust", "hit_rate", "brier", "skill")


async def answer_call(runtime: Runtime, records: TrackRecords, topic: str, request: Any) -> Any:
    if topic == "predictors":
        return ranking(records, request["room"], time.time())
    if topic == "track_record":
        return full_record(records, request["predictor"], request["room"], time.time())
    return await consensus(runtime, records, request["room"], request["event_type"], request["due"])


async def consensus(
    runtime: Runtime,
    records: TrackRecords,
    room: str,
    event_type: str,
    due: float | None,
    subtree: str = "",
) -> Consensus | None:
    """None if nothing is open for that time."""
    request = {"name": series_name(room, event_type), "due": due}
    partitions = range(runtime.settings.partitions)
    calls = (runtime.call("comparator", each, "open_predictions", request) for each in partitions)
    found = next(filter(None, await asyncio.gather(*calls)), None)
    return found and consensus_of(found, records, room, event_type, time.time(), subtree)


class PredictorMetrics:
    def __init__(self, records: TrackRecords) -> None:
        self._records = records
        self._labelled = set(list(records.by_predictor)[-LABELS_MAX:])
        self._changed = set(self._labelled)
        self._untracked = 0

    def count(self, payloads: Iterable[bytes]) -> None:
        outcomes = map(orjson.loads, payloads)
        counts = Counter((self._label(each["predictor"]), each["outcome"]) for each in outcomes)
        for (label, outcome), count in counts.items():
            metrics.OUTCOMES.labels(label, outcome).inc(count)
            self._changed.add(label)

    def measure(self) -> None:
        for predictor in self._changed & self._labelled:
            scores: Any = scores_of(self._records, predictor, "", time.time()) or {}
            for name in _GAUGES:
                if scores.get(name) is not None:
                    metrics.PREDICTOR_SCORE.labels(predictor, name).set(scores[name])
        self._changed.clear()
        metrics.SKIPPED.labels("too_many_predictors").inc(self._records.untracked - self._untracked)
        self._untracked = self._records.untracked

    def _label(self, predictor: str) -> str:
        if len(self._labelled) < LABELS_MAX:
            self._labelled.add(predictor)
        return predictor if predictor in self._labelled else metrics.RoomLabels.OTHER
