"""Whether a reading bore a prediction out, and the record of that."""

from math import inf
from typing import Any, Literal, TypeAlias, TypedDict

from collective_ai.core.compare import delta_between, is_number, is_within, plain
from collective_ai.core.statement import Statement

#: Below this, its predictor thought a miss the likelier outcome, so a miss is no news.
PAGE_CONFIDENCE_MIN = 0.5
#: A probability's confidence is never under a half. This is midway from there to certainty.
PAGE_PROBABILITY_MIN = 0.75

OutcomeKind: TypeAlias = Literal["hit", "miss", "unanswered", "refused"]


class Outcome(TypedDict):
    """As it is published. A field that does not apply is None."""

    prediction_id: str | None
    predictor: str
    context: dict[str, Any] | None
    room: str
    event_type: str
    ts: str | float  # this and `due` are ISO 8601, or epoch seconds in the library
    due: str | float | None
    outcome: OutcomeKind
    hit: bool | None
    predicted: Any
    lower: float | None
    upper: float | None
    probability: float | None
    confidence: float
    actual: Any
    delta: float | None
    forecast: float | None  # what the built-in model expected of the reading, as far ahead
    gap_id: str | None
    reason: str | None  # why it was neither a hit nor a miss


def judge(prediction: Statement, actual: Any, tolerance: float) -> tuple[bool, float]:
    """Whether it was a hit, and its delta. `tolerance` is for a prediction that gives none.

    A probability is a hit if the likelier thing happened. Its delta is its distance from 0 or 1.
    """
    predicted, is_probability = prediction["predicted_value"], "probability" in prediction
    if "lower" in prediction or "upper" in prediction:
        holds, delta = _against_interval(prediction, plain(actual))
    elif is_probability and isinstance(predicted, bool) and is_number(actual := plain(actual)):
        holds, delta = bool(actual) == predicted, 0.0
    else:
        delta, absolute = delta_between(predicted, actual), prediction.get("abs_tolerance")
        holds = delta <= prediction.get("tolerance", tolerance if absolute is None else 0.0) or (
            absolute is not None and is_within(predicted, actual, absolute)
        )
    if is_probability:
        return holds == (prediction["probability"] >= 0.5), abs(holds - prediction["probability"])
    return holds, delta


def may_page(prediction: Statement) -> bool:
    """A forecaster's curves are expected to miss at times, so they page only if they ask to."""
    if not prediction.get("page", "in_curve" not in prediction):
        return False
    least = PAGE_PROBABILITY_MIN if "probability" in prediction else PAGE_CONFIDENCE_MIN
    return prediction["confidence"] >= least


def outcome_of(
    prediction: Statement,
    room: str,
    event_type: str,
    ts: str | float,
    kind: OutcomeKind,
    actual: Any = None,
    delta: float | None = None,
) -> Outcome:
    return {
        "prediction_id": prediction.get("prediction_id"),
        "predictor": prediction["predictor"],
        "context": prediction.get("context"),
        "room": room,
        "event_type": event_type,
        "ts": ts,
        "due": prediction.get("due"),
        "outcome": kind,
        "hit": None if delta is None else kind == "hit",
        "predicted": prediction["predicted_value"],
        "lower": prediction.get("lower"),
        "upper": prediction.get("upper"),
        "probability": prediction.get("probability"),
        "confidence": prediction["confidence"],
        "actual": actual,
        "delta": delta,
        "forecast": None,
        "gap_id": None,
        "reason": None,
    }


def _against_interval(prediction: Statement, actual: Any) -> tuple[bool, float]:
    """The delta is from the predicted value or, without one, from the nearest point within."""
    if not is_number(actual) or actual != actual:
        return False, 1.0
    nearest = min(max(actual, prediction.get("lower", -inf)), prediction.get("upper", inf))
    predicted = prediction["predicted_value"]
    return nearest == actual, delta_between(nearest if predicted is None else predicted, actual)
