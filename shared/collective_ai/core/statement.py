"""What a prediction states. The sensor, the client and the library all check it here."""

from collections.abc import Mapping
from secrets import token_hex
from typing import Any, TypedDict, cast

from collective_ai.core.arguments import require_instance, require_number, require_text
from collective_ai.core.compare import DEFAULT_HORIZON_SECONDS

#: The predictor of every prediction that names none.
ANONYMOUS = "anonymous"
HORIZON_SECONDS_MAX = 10 * 366 * 86_400
#: An earlier `due` is most likely a number of seconds from now.
DUE_MIN = 365 * 86_400
NAME_CHARS_MAX = 256  # of a predictor, and of a prediction's id

_COPIED = ("predictor", "prediction_id", "context")
_RANGES: dict[str, tuple[float, ...]] = {
    "confidence": (0.0, 1.0),
    "probability": (0.0, 1.0),
    "horizon_seconds": (0.0, HORIZON_SECONDS_MAX),
    "tolerance": (0.0,),
    "abs_tolerance": (0.0,),
    "lower": (),
    "upper": (),
    "due": (0.0,),
    "ts": (),
}


class Statement(TypedDict, total=False):
    """A prediction, or the withdrawal of some. It is also the literal of a PREDICTION row.

    A prediction always has the first three keys. A withdrawal has none of them.
    """

    predicted_value: Any  # None for an interval that is open on one side
    confidence: float
    horizon_seconds: float
    tolerance: float
    abs_tolerance: float
    lower: float
    upper: float
    probability: float  # that the reading is the value, or is in the interval
    due: float
    ts: float  # only beside `due`: when it was made, by the same clock
    in_curve: bool  # present only if true
    page: bool  # by default, true unless it is in a curve
    prediction_id: str
    predictor: str
    context: dict[str, Any]
    withdraw: bool  # present only if true


def statement_of(given: Mapping[str, Any]) -> Statement:
    """Check these fields, and fill in what they imply. None stands for a field that is absent."""
    fields = {name: given[name] for name in _COPIED if given.get(name) is not None}
    for name in fields.keys() - {"context"}:
        require_text(name, fields[name])
        if len(fields[name]) > NAME_CHARS_MAX:
            raise ValueError(f"{name} must have at most {NAME_CHARS_MAX} characters")
    require_instance("context", fields.get("context", {}), dict)
    for name, bounds in _RANGES.items():
        if given.get(name) is not None:
            fields[name] = require_number(name, given[name], *bounds)
    if given.get("withdraw"):
        scope = fields.keys() & {"predictor", "prediction_id", "due", "ts"}
        return cast(Statement, {name: fields[name] for name in sorted(scope)} | {"withdraw": True})
    if not fields.setdefault("horizon_seconds", DEFAULT_HORIZON_SECONDS):
        raise ValueError("horizon_seconds must be positive")
    if fields.get("tolerance", 0) >= 2:
        raise ValueError("tolerance must be under 2, since no delta is greater")
    if given.get("page") is not None:
        require_instance("page", given["page"], bool)
        fields["page"] = given["page"]
    if given.get("in_curve") and "due" in fields:
        fields["in_curve"] = True
    fields["predicted_value"] = _value(given.get("predicted_value"), fields)
    fields["confidence"] = _confidence(fields)
    return cast(Statement, fields)


def new_prediction_id() -> str:
    return token_hex(8)


def require_due(due: float, now: float) -> None:
    if not DUE_MIN <= due <= now + HORIZON_SECONDS_MAX:
        raise ValueError("due must be a time, not a duration, and at most ten years ahead")


def due_time(statement: Statement, made_at: float) -> float | None:
    """Its `due`, moved by as much as `made_at` was corrected for its sender's clock."""
    if "due" not in statement:
        return None
    return statement["due"] + (made_at - statement.get("ts", made_at))


def _value(value: Any, fields: dict[str, Any]) -> Any:
    lower, upper = fields.get("lower"), fields.get("upper")
    if lower is not None and upper is not None:
        if lower > upper:
            raise ValueError(f"lower must not be above upper, as {lower:g} is above {upper:g}")
        return lower / 2 + upper / 2 if value is None else value
    if value is not None or lower is not None or upper is not None:
        return value
    if "probability" not in fields:
        raise ValueError("predicted_value is required, unless there is an interval or probability")
    return True


def _confidence(fields: dict[str, Any]) -> float:
    if "confidence" in fields:
        return float(fields["confidence"])
    if "probability" not in fields:
        raise ValueError("confidence is required, unless there is a probability")
    return float(max(fields["probability"], 1 - fields["probability"]))
