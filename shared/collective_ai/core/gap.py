"""The difference between what was predicted and what was observed."""

from __future__ import annotations

import math
import struct
import time
from dataclasses import dataclass, fields
from hashlib import blake2b
from typing import Any

from collective_ai.core.arguments import require_instance, require_number, require_text
from collective_ai.core.compare import GapSeverity, severity_of
from collective_ai.core.prediction import TMinusEvent

_pack_numbers = struct.Struct("<ddd").pack


@dataclass(slots=True, repr=False)
class GapSignal:
    """A prediction that failed. `focus_score` is its confidence times `delta`."""

    gap_id: str
    room: str
    prediction: TMinusEvent
    actual: Any
    severity: GapSeverity
    detected_at: float
    delta: float
    focus_score: float

    @classmethod
    def create(cls, room: str, prediction: TMinusEvent, actual: Any, delta: float) -> GapSignal:
        """A gap detected now, with the severity, focus score and id that follow from the inputs."""
        require_text("room", room)
        require_instance("prediction", prediction, TMinusEvent)
        return gap_of(room, prediction, actual, require_number("delta", delta, 0.0, math.inf))

    def to_dict(self) -> dict[str, Any]:
        """The fields, with the prediction nested and the severity as text."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        return plain | {
            "prediction": self.prediction.to_dict(),
            "severity": self.severity.value,
        }

    def __repr__(self) -> str:
        return (
            f"GapSignal({self.gap_id} in {self.room}, severity={self.severity.value}, "
            f"delta={self.delta:.3f})"
        )


def gap_of(room: str, prediction: TMinusEvent, actual: Any, delta: float) -> GapSignal:
    """`GapSignal.create`, for arguments that are known to be good."""
    identity = _pack_numbers(prediction.predicted_at, prediction.event_time, delta) + (
        f"{room}\x1f{prediction.event_type}\x1f{actual!r}".encode(errors="surrogatepass")
    )
    if prediction.predictor != room:
        identity += f"\x1f{prediction.predictor}".encode(errors="surrogatepass")
    gap_id = blake2b(identity).digest()[:6].hex()
    focus_score = prediction.confidence and prediction.confidence * delta  # 0 * inf is 0 here.
    return GapSignal(
        gap_id,
        room,
        prediction,
        actual,
        severity_of(delta),
        time.time(),
        delta,
        focus_score,
    )
