"""The client's calls that make predictions, and ask how they turned out."""

import time
from collections.abc import AsyncGenerator, Iterable, Sequence
from datetime import datetime
from typing import Any, TypeAlias

from collective_ai.client.connection import Connection, subject_to_write
from collective_ai.client.following import Message
from collective_ai.client.payloads import (
    Room,
    Time,
    encoded_within,
    room_path,
    sendable,
    time_field,
)
from collective_ai.core.arguments import require_number, require_text
from collective_ai.core.compare import DEFAULT_HORIZON_SECONDS
from collective_ai.core.statement import new_prediction_id, require_due, statement_of

CurvePoint: TypeAlias = Sequence[Any]  # (due, value) or (due, value, lower, upper)

_POINT_KEYS = ("due", "predicted_value", "lower", "upper")


class PredictionCalls(Connection):
    async def predict(
        self,
        room: Room,
        event_type: str,
        predicted_value: Any = None,
        confidence: float | None = None,
        horizon_seconds: float = DEFAULT_HORIZON_SECONDS,
        context: dict[str, Any] | None = None,
        *,
        tolerance: float | None = None,
        abs_tolerance: float | None = None,
        predictor: str | None = None,
        timestamp: Time | None = None,
        prediction_id: str | None = None,
        due: Time | None = None,
        lower: float | None = None,
        upper: float | None = None,
        probability: float | None = None,
        page: bool = True,
    ) -> str:
        """Say what a series will read until the horizon, or at `due`. Returns the prediction's id.

        It replaces the predictor's earlier one for the same time. No reading is a gap too.
        """
        prediction = _prediction_fields(
            predicted_value=predicted_value,
            confidence=confidence,
            horizon_seconds=horizon_seconds,
            context=context,
            tolerance=tolerance,
            abs_tolerance=abs_tolerance,
            predictor=predictor,
            prediction_id=(prediction_id := prediction_id or new_prediction_id()),
            due=due,
            lower=lower,
            upper=upper,
            probability=probability,
            page=page,
        )
        await self._send(self._subjects.predictions, room, event_type, prediction, timestamp)
        return prediction_id

    async def predict_curve(
        self,
        room: Room,
        event_type: str,
        points: Iterable[CurvePoint],
        confidence: float,
        *,
        context: dict[str, Any] | None = None,
        tolerance: float | None = None,
        abs_tolerance: float | None = None,
        predictor: str | None = None,
        timestamp: Time | None = None,
        prediction_id: str | None = None,
        page: bool = False,
    ) -> str:
        """A prediction for each `(due, value)` or `(due, value, lower, upper)`, under one id."""
        require_text("event_type", event_type)
        prediction_id = prediction_id or new_prediction_id()
        shared = {
            "confidence": confidence,
            "context": context,
            "tolerance": tolerance,
            "abs_tolerance": abs_tolerance,
            "predictor": predictor,
            "prediction_id": prediction_id,
            "page": page,
        }
        made = time_field(timestamp)
        items = [_prediction_fields(**shared, **_point_fields(point)) | made for point in points]
        if not items:
            raise ValueError("a curve needs a point")
        subject = subject_to_write(self._subjects.predictions, room_path(room), event_type)
        for payload in encoded_within(items, self.writer.bytes_max):
            await self.writer.store(subject, payload)
        return prediction_id

    async def withdraw(
        self,
        room: Room,
        event_type: str,
        prediction_id: str | None = None,
        *,
        predictor: str | None = None,
        due: Time | None = None,
    ) -> None:
        """Take back a predictor's open predictions of a series: all, or those of an id or time."""
        withdrawal = _prediction_fields(
            withdraw=True, prediction_id=prediction_id, predictor=predictor, due=due
        )
        await self._send(self._subjects.predictions, room, event_type, withdrawal, None)

    def outcomes(
        self, room: Room = "", *, after: str | None = None, since: float | None = None
    ) -> AsyncGenerator[Message, None]:
        """How each prediction in a subtree turned out. The arguments are those of `gaps`."""
        return self._follow("OUTCOMES", self._subjects.outcomes, room, after, since)

    async def predictors(self, room: Room = "") -> list[dict[str, Any]]:
        """Each predictor's track record in a subtree, the most trusted first."""
        records: list[dict[str, Any]] = await self._call_focus("predictors", room)
        return records

    async def track_record(self, predictor: str, room: Room = "") -> dict[str, Any] | None:
        """One predictor's record in full, with its bias and worst gaps; None if it has none."""
        require_text("predictor", predictor)
        record: dict[str, Any] | None = await self._call_focus(
            "track_record", room, predictor=predictor
        )
        return record

    async def consensus(
        self, room: Room, event_type: str, due: Time | None = None
    ) -> dict[str, Any] | None:
        """A series' open predictions for one time, weighted by trust; None if there are none."""
        require_text("event_type", event_type)
        consensus: dict[str, Any] | None = await self._call_focus(
            "consensus", room_path(room), event_type=event_type, due=_due_seconds(due)
        )
        return consensus


def _prediction_fields(**given: Any) -> dict[str, Any]:
    """Checked as the sensor will check them, since a prediction that it refuses has no outcome.

    A `due` that is a datetime stays one, so that without an offset it is in its room's zone.
    """
    value, due = given.get("predicted_value"), given.get("due")
    if sendable(value) is not value:
        raise ValueError(f"predicted_value cannot be {value}")
    given["predictor"] = given.get("predictor") or None
    if due is not None:
        given["due"] = due.timestamp() if isinstance(due, datetime) else require_number("due", due)
        require_due(given["due"], time.time())
    return {**statement_of(given)} | ({"due": due} if isinstance(due, datetime) else {})


def _point_fields(point: CurvePoint) -> dict[str, Any]:
    if not hasattr(point, "__len__") or len(point) not in (2, 4) or point[0] is None:
        raise ValueError(f"a point is (due, value) or (due, value, lower, upper), not {point!r}")
    return dict(zip(_POINT_KEYS, point, strict=False))


def _due_seconds(due: Time | None) -> float | None:
    if isinstance(due, datetime):
        if due.tzinfo is None:
            raise ValueError("due must have a time zone")
        return due.timestamp()
    return None if due is None else require_number("due", due)
