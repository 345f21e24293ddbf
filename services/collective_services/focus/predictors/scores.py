"""Track records as they are shown. A score that nothing supports is None."""

import math
from collections import defaultdict
from typing import Any, Literal, TypeAlias

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.times import iso
from collective_ai.trust import Trust
from collective_services.focus.predictors.records import TrackRecord, TrackRecords
from collective_services.focus.predictors.tally import Tally

#: Confidence is called wrong if the hit rate is off by this much, and by so many standard errors.
#: Chance does that to about one calibrated predictor in a hundred.
CALIBRATION_GAP_MIN, CALIBRATION_ERRORS_MIN, CALIBRATION_SETTLED_MIN = 0.05, 2.5, 20
#: Keeps skill finite against a baseline that was never wrong.
SKILL_MIN = -100.0
TRUST_CONTEXT = "predictions"

Calibration: TypeAlias = Literal["unknown", "calibrated", "overconfident", "underconfident"]


class Scores(TypedDict):
    predictor: str
    room: str
    settled: int
    unanswered: int
    hit_rate: float | None
    confidence: float | None
    calibration: Calibration
    brier: float | None
    interval_score: float | None
    skill: float | None
    bias: float | None
    relative_bias: float | None
    trust: float
    updated: str


class FullRecord(Scores):
    by_confidence: list[dict[str, float]]
    subtrees: list[Scores]
    worst_gaps: list[dict[str, Any]]


def ranking(records: TrackRecords, room: str, now: float) -> list[Scores]:
    """Each predictor with a record in the subtree, the most trusted first."""
    found = (scores_of(records, predictor, room, now) for predictor in records.by_predictor)
    return sorted(filter(None, found), key=lambda s: (-s["trust"], s["brier"] or 0, s["predictor"]))


def scores_of(records: TrackRecords, predictor: str, room: str, now: float) -> Scores | None:
    record = records.by_predictor.get(predictor)
    if record and (tallies := list(record.within(room).values())):
        return _scores(predictor, room, record, Tally.total(tallies), now)
    return None


def full_record(records: TrackRecords, predictor: str, room: str, now: float) -> FullRecord | None:
    record = records.by_predictor.get(predictor)
    if not record or not (tallies := record.within(room)):
        return None
    total, by_child = Tally.total(list(tallies.values())), defaultdict(list)
    for each in sorted(tallies.keys() - {room}):
        by_child[each[: f"{each}/".find("/", len(room) + 1)]].append(tallies[each])
    return {
        **_scores(predictor, room, record, total, now),
        "by_confidence": [
            {"confidence": confidence / settled, "hit_rate": hits / settled, "settled": settled}
            for settled, hits, confidence in zip(
                total.settled, total.hits, total.confidence, strict=True
            )
            if settled
        ],
        "subtrees": [
            _scores(predictor, child, record, Tally.total(parts), now)
            for child, parts in by_child.items()
        ],
        "worst_gaps": [dict(each) for each in record.worst if in_subtree(each["room"], room)],
    }


def _scores(predictor: str, room: str, record: TrackRecord, tally: Tally, now: float) -> Scores:
    settled = int(sum(tally.settled))
    hit_rate, confidence = _mean(sum(tally.hits), settled), _mean(sum(tally.confidence), settled)
    return {
        "predictor": predictor,
        "room": room,
        "settled": settled,
        "unanswered": tally.unanswered,
        "hit_rate": hit_rate,
        "confidence": confidence,
        "calibration": _calibration(confidence or 0.0, hit_rate or 0.0, settled),
        "brier": _mean(tally.brier, settled),
        "interval_score": _mean(tally.interval_score, tally.intervals),
        "skill": _skill(tally),
        "bias": _mean(tally.error, tally.numbers),
        "relative_bias": _mean(tally.relative_error, tally.numbers),
        "trust": _trust(predictor, tally, record.updated).of(predictor, now=now),
        "updated": iso(record.updated),
    }


def _mean(total: float, count: int) -> float | None:
    return total / count if count else None


def _skill(tally: Tally) -> float | None:
    if not tally.baseline_loss:
        return SKILL_MIN if tally.loss else None
    return max(SKILL_MIN, 1 - tally.loss / tally.baseline_loss)


def _calibration(confidence: float, hit_rate: float, settled: int) -> Calibration:
    if settled < CALIBRATION_SETTLED_MIN:
        return "unknown"
    allowed = max(CALIBRATION_GAP_MIN, _by_chance(confidence, hit_rate, settled))
    if abs(confidence - hit_rate) <= allowed:
        return "calibrated"
    return "overconfident" if confidence > hit_rate else "underconfident"


def _by_chance(confidence: float, hit_rate: float, count: float) -> float:
    """How far chance may put a hit rate from the confidence."""
    variance = max(confidence * (1 - confidence), hit_rate * (1 - hit_rate), 0.0) / count
    return CALIBRATION_ERRORS_MIN * math.sqrt(variance)


def _trust(predictor: str, tally: Tally, updated: float) -> Trust:
    """Hits that differ from the confidence by chance are luck, and are taken out of the merit.

    Overconfidence beyond that is counted again.
    """
    trust, settled = Trust(), int(sum(tally.settled))
    if count := tally.recent_count:
        overclaim = tally.recent_overclaim / count
        allowed = _by_chance(sum(tally.confidence) / settled, sum(tally.hits) / settled, count)
        bad_luck = min(max(overclaim, -allowed), allowed)
        merit = tally.recent_merit / count + (bad_luck - max(0.0, overclaim - allowed)) / 2
        trust.rate(predictor, TRUST_CONTEXT, merit, settled, now=updated)
    return trust
