"""A gap as a check describes it, and as it is published."""

from hashlib import blake2b
from typing import NamedTuple

from collective_ai.core.compare import severity_of
from collective_ai.core.statement import Statement
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import (
    Gap,
    GapKind,
    Value,
    finite,
)
from collective_ai.runtime.times import iso


class GapDetails(NamedTuple):
    """What a check says about one gap."""

    kind: GapKind
    delta: float
    confidence: float
    actual: Value = None
    predicted: Value = None
    lower: float | None = None
    upper: float | None = None
    time: float | None = None  # if not the row's own
    is_rate: bool = False
    requested: bool = False
    returning: bool = False
    readings_seen: int | None = None  # if not the series' own
    span: float | None = None
    seconds_left: float | None = None
    prediction: Statement | None = None  # the one that failed
    is_explained: bool = False


def public_gap(
    name: str, details: GapDetails, time: float, serial: str, angle_as_sent: float | None
) -> Gap:
    """`serial` tells apart the gaps of one series, kind and time."""
    identity = f"{name}\n{details.kind}\n{time!r}\n{serial}"
    room, event_type = split_name(name)
    gap: Gap = {
        "gap_id": blake2b(identity.encode(), digest_size=8).hexdigest(),
        "room": room,
        "event_type": event_type,
        "ts": iso(time),
        "kind": details.kind,
        "predicted": _plain(details.predicted),
        "lower": finite(details.lower),
        "upper": finite(details.upper),
        "actual": _plain(details.actual),
        "delta": float(details.delta),
        "confidence": float(details.confidence),
        "severity": severity_of(details.delta).value,
        "focus_score": float(details.confidence * details.delta),
    }
    if angle_as_sent is not None and details.actual is not None:
        gap["actual"] = finite(angle_as_sent)
    if details.seconds_left is not None:
        gap["seconds_left"] = round(details.seconds_left)
    if prediction := details.prediction:
        gap["prediction_id"] = prediction["prediction_id"]
        gap["predictor"], gap["context"] = prediction["predictor"], prediction.get("context")
    return gap


def _plain(value: Value) -> Value:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return finite(value) if isinstance(value, float) else value
