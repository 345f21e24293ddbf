"""Explicit predictions, and their withdrawals."""

import math
from collections import Counter
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from collective_ai.core.statement import require_due, statement_of
from collective_ai.runtime.frames.frame import RowKind
from collective_services.sensor.formats.batches import Fields, read_batch
from collective_services.sensor.formats.native.readings import take_time
from collective_services.sensor.formats.times import parse_time
from collective_services.sensor.formats.values import check_nesting, load_json, typed_value
from collective_services.sensor.limits import PREDICTION_BYTES_MAX
from collective_services.sensor.naming.rooms import SubjectPath, checked_name
from collective_services.sensor.refusals import Refusal
from collective_services.sensor.rows import RowCollector


class _PredictionPayload(BaseModel):
    """Converts what senders write loosely, such as a quoted number. `statement_of` checks it."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    confidence: float | None = None
    horizon_seconds: float | None = None
    tolerance: float | None = None
    abs_tolerance: float | None = None
    lower: float | None = None
    upper: float | None = None
    probability: float | None = None
    page: bool | None = None
    withdraw: bool | None = None
    context: dict[str, JsonValue] | None = None
    predictor: str | None = None
    prediction_id: str | None = None


def read_predictions(rows: RowCollector, path: SubjectPath, payload: bytes) -> None:
    document = load_json(payload)
    if isinstance(document, list):
        _read_curves(rows, path, document)
    elif isinstance(document, dict):
        _prediction(rows, path, document, in_curve=False)
    else:
        raise Refusal("bad_prediction", "a prediction is an object with a predicted_value")


def _read_curves(rows: RowCollector, path: SubjectPath, batch: list[Any]) -> None:
    """A series' only point pages as if it had come alone. If it asks not to, it is a curve."""
    timed = (each for each in batch if isinstance(each, dict) and each.get("due") is not None)
    points = Counter(map(_curve_of, timed))

    def read(fields: Fields) -> None:
        in_curve = points[_curve_of(fields)] > 1 or fields.get("page") is False
        _prediction(rows, path, fields, in_curve)

    read_batch(rows, batch, read)


def _curve_of(fields: Fields) -> str:
    """As text, since what has not been checked yet may be a list."""
    return repr((fields.get("room"), fields.get("event_type"), fields.get("predictor")))


def _prediction(rows: RowCollector, path: SubjectPath, fields: Fields, in_curve: bool) -> None:
    room, event_type = path.series(fields)
    name = checked_name(room, event_type)
    ts = take_time(rows, fields, room, event_type, rows.arrival)
    _check_size(fields)
    try:
        given = vars(_PredictionPayload.model_validate(fields))
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal("bad_prediction", f"{first['loc'][0]}: {first['msg']}") from None
    given["predicted_value"] = _predicted_value(fields.get("predicted_value"))
    given |= {"predictor": given["predictor"] or None, "in_curve": in_curve}
    if fields.get("due") is not None:
        timezone = rows.settings.rooms_for(room, event_type).timezone
        given |= {"due": parse_time(fields["due"], timezone, rows.arrival), "ts": ts}
    try:
        if "due" in given:
            require_due(given["due"], rows.arrival)
        statement = statement_of(given)
    except ValueError as error:
        raise Refusal("bad_prediction", str(error)) from None
    rows.add(name, ts, statement, RowKind.PREDICTION)


def _predicted_value(given: Any) -> Any:
    if given is None:
        return None
    value, row_kind = typed_value(given)
    if row_kind is RowKind.NUMBER and not math.isfinite(value):
        raise Refusal("bad_prediction", "predicted_value: a number must be finite")
    return value


def _check_size(fields: Fields) -> None:
    check_nesting(fields)
    if (size := len(orjson.dumps(fields))) > PREDICTION_BYTES_MAX:
        raise Refusal("too_large", f"a prediction of {size} bytes is over {PREDICTION_BYTES_MAX}")
