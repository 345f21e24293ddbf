"""Explicit predictions, and their withdrawals."""

import math
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from collective_ai.core.statement import HORIZON_SECONDS_MAX, statement_of
from collective_ai.runtime.frames.frame import RowKind
from collective_services.sensor.formats.batches import Fields, read_batch
from collective_services.sensor.formats.native.readings import take_time
from collective_services.sensor.formats.times import parse_time
from collective_services.sensor.formats.values import check_nesting, load_json, typed_value
from collective_services.sensor.limits import EARLIEST_TS, PREDICTION_BYTES_MAX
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
        read_batch(rows, document, lambda fields: _prediction(rows, path, fields, in_batch=True))
    elif isinstance(document, dict):
        _prediction(rows, path, document, in_batch=False)
    else:
        raise Refusal("bad_prediction", "a prediction is an object with a predicted_value")


def _prediction(rows: RowCollector, path: SubjectPath, fields: Fields, in_batch: bool) -> None:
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
    given |= {"predictor": given["predictor"] or None, "in_curve": in_batch}
    if fields.get("due") is not None:
        timezone = rows.settings.rooms_for(room, event_type).timezone
        given |= {"due": parse_time(fields["due"], timezone, rows.arrival), "ts": ts}
        if not EARLIEST_TS <= given["due"] <= rows.arrival + HORIZON_SECONDS_MAX:
            raise Refusal("bad_prediction", "due must be a time, and at most ten years ahead")
    try:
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
