"""Explicit predictions."""

import math
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from collective_ai.runtime.frames.frame import RowKind
from collective_services.sensor.formats.batches import Fields, read_batch
from collective_services.sensor.formats.native.readings import take_time
from collective_services.sensor.formats.values import check_nesting, load_json, typed_value
from collective_services.sensor.limits import PREDICTION_BYTES_MAX
from collective_services.sensor.naming.rooms import SubjectPath, checked_name
from collective_services.sensor.refusals import Refusal
from collective_services.sensor.rows import RowCollector

_YEAR_SECONDS = 366 * 86_400


class _PredictionPayload(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    predicted_value: Any
    confidence: float = Field(ge=0, le=1)
    horizon_seconds: float = Field(default=60.0, gt=0, le=10 * _YEAR_SECONDS)
    tolerance: float | None = Field(default=None, ge=0, lt=2)  # no delta is above 2
    abs_tolerance: float | None = Field(default=None, ge=0)
    context: dict[str, JsonValue] | None = None
    predictor: str | None = None


def read_predictions(rows: RowCollector, path: SubjectPath, payload: bytes) -> None:
    document = load_json(payload)
    if isinstance(document, list):
        read_batch(rows, document, lambda fields: _prediction(rows, path, fields))
    elif isinstance(document, dict):
        _prediction(rows, path, document)
    else:
        raise Refusal("bad_prediction", "a prediction is an object with a predicted_value")


def _prediction(rows: RowCollector, path: SubjectPath, fields: Fields) -> None:
    room, event_type = path.series(fields)
    name = checked_name(room, event_type)
    ts = take_time(rows, fields, room, event_type, rows.arrival)
    _check_size(fields)
    try:
        literal = _PredictionPayload.model_validate(fields).model_dump(exclude_none=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise Refusal("bad_prediction", f"{first['loc'][0]}: {first['msg']}") from None
    value, row_kind = typed_value(fields["predicted_value"])
    if row_kind is RowKind.NUMBER and not math.isfinite(value):
        raise Refusal("bad_prediction", "predicted_value: a number must be finite")
    rows.add(name, ts, literal | {"predicted_value": value}, RowKind.PREDICTION)


def _check_size(fields: Fields) -> None:
    check_nesting(fields)
    if (size := len(orjson.dumps(fields))) > PREDICTION_BYTES_MAX:
        raise Refusal("too_large", f"a prediction of {size} bytes is over {PREDICTION_BYTES_MAX}")
