"""What the predictors of one question say together, each weighted by its trust."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from statistics import fmean, median
from typing import Any

import orjson
from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.core.compare import is_number
from collective_ai.core.open_predictions import OpenPrediction
from collective_ai.runtime.times import iso
from collective_ai.trust import NEUTRAL
from collective_services.focus.predictors.records import TrackRecords
from collective_services.focus.predictors.scores import scores_of
from collective_services.focus.predictors.tally import TERM_MAX

#: With this many outcomes in the question's room, a predictor is trusted by those alone.
ROOM_SETTLED_MIN = 20
#: A number is pulled in to this many median deviations, so that one wild answer moves little.
DEVIATIONS_MAX = 4.0

_STATED = ("predicted_value", "lower", "upper")
_SHOWN = ("predictor", "prediction_id", *_STATED, "probability", "confidence")
_Weighted = list[tuple[Any, float]]


class Consensus(TypedDict):
    room: str
    event_type: str
    due: str | None
    predicted_value: Any
    lower: float | None
    upper: float | None
    probability: float | None  # that the reading is that value, or is in that interval
    predictions: list[dict[str, Any]]  # those that it is made of


def consensus_of(
    predictions: Sequence[OpenPrediction],
    records: TrackRecords,
    room: str,
    event_type: str,
    now: float,
    subtree: str = "",
) -> Consensus:
    """Only answers of one kind can be pooled, so those of the most trusted kind are.

    No record from outside `subtree` is used.
    """
    trust = {
        p["predictor"]: _trust(records, p["predictor"], room, subtree, now) for p in predictions
    }
    weights = {predictor: score / (1 - score) for predictor, score in trust.items()}
    kind = _heaviest([(_kind(each), weights[each["predictor"]]) for each in predictions])
    alike = [each for each in predictions if _kind(each) == kind]

    def pooled(key: str) -> Any:
        given = [(p.get(key), weights[p["predictor"]]) for p in alike if p.get(key) is not None]
        if not given:
            return None
        return _robust_mean(given) if is_number(given[0][0]) else _heaviest(given)

    total = sum(weights[each["predictor"]] for each in alike)
    return {
        "room": room,
        "event_type": event_type,
        "due": iso(alike[0]["due"]) if "due" in alike[0] else None,
        "predicted_value": pooled("predicted_value"),
        "lower": pooled("lower"),
        "upper": pooled("upper"),
        "probability": pooled("probability"),
        "predictions": [
            {key: each.get(key) for key in _SHOWN}
            | {"trust": trust[each["predictor"]], "weight": weights[each["predictor"]] / total}
            for each in sorted(alike, key=lambda each: -trust[each["predictor"]])
        ],
    }


def _trust(records: TrackRecords, predictor: str, room: str, subtree: str, now: float) -> float:
    scores = scores_of(records, predictor, room, now)
    if not scores or scores["settled"] < ROOM_SETTLED_MIN:
        scores = scores_of(records, predictor, subtree, now)
    return scores["trust"] if scores else NEUTRAL


def _kind(prediction: OpenPrediction) -> Any:
    """Probabilities are of one kind only if they are of the same event."""
    if "probability" in prediction:
        return [prediction.get(key) for key in _STATED]
    if (value := prediction["predicted_value"]) is None:
        return ["lower" in prediction]
    return "number" if is_number(value) else "state"


def _heaviest(weighted: _Weighted) -> Any:
    totals: dict[bytes, float] = defaultdict(float)
    for value, weight in weighted:
        totals[orjson.dumps(value)] += weight
    return orjson.loads(max(totals, key=totals.__getitem__))


def _robust_mean(weighted: _Weighted) -> float:
    values, weights = zip(*sorted(weighted), strict=True)
    if values[0] == values[-1]:
        return float(values[0])
    values = tuple(min(max(each, -TERM_MAX), TERM_MAX) for each in values)
    middle = values[bisect_left(list(accumulate(weights)), sum(weights) / 2)]
    reach = DEVIATIONS_MAX * median(abs(each - middle) for each in values)
    return fmean([min(max(each, middle - reach), middle + reach) for each in values], weights)
