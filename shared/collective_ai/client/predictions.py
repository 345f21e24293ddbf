"""A client's predictions as JSON, checked as the sensor will check them."""

from collections.abc import Sequence
from datetime import datetime
from secrets import token_hex
from typing import Any, TypeAlias

from collective_ai.client.payloads import Time, sendable
from collective_ai.core.arguments import require_number
from collective_ai.core.statement import statement_of

CurvePoint: TypeAlias = Sequence[Any]  # (due, value) or (due, value, lower, upper)

_POINT_KEYS = ("due", "predicted_value", "lower", "upper")


def new_prediction_id() -> str:
    return token_hex(8)


def prediction_fields(**given: Any) -> dict[str, Any]:
    """A `due` that is a datetime stays one, so that without an offset it is in its room's zone."""
    value, due = given.get("predicted_value"), given.get("due")
    if sendable(value) is not value:
        raise ValueError(f"predicted_value cannot be {value}")
    given["predictor"] = given.get("predictor") or None
    if isinstance(due, datetime):
        return {**statement_of(given | {"due": None}), "due": due}
    return dict(statement_of(given))


def point_fields(point: CurvePoint) -> dict[str, Any]:
    if not hasattr(point, "__len__") or len(point) not in (2, 4) or point[0] is None:
        raise ValueError(f"a point is (due, value) or (due, value, lower, upper), not {point!r}")
    return dict(zip(_POINT_KEYS, point, strict=False))


def due_seconds(due: Time | None) -> float | None:
    if isinstance(due, datetime):
        if due.tzinfo is None:
            raise ValueError("due must have a time zone")
        return due.timestamp()
    return None if due is None else require_number("due", due)
