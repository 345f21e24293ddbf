"""A statement about what will be observed, and by when."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from collective_ai.core.arguments import require_instance, require_number, require_text


@dataclass(slots=True, init=False, repr=False)
class TMinusEvent:
    """A prediction. It stands from `predicted_at` until `event_time`, both in epoch seconds."""

    predictor: str
    event_type: str
    predicted_value: Any
    confidence: float
    predicted_at: float
    event_time: float
    context: dict[str, Any]
    #: What else it states, such as its `prediction_id`, `due`, `lower`, `upper` or `probability`.
    options: dict[str, Any] | None

    def __init__(
        self,
        predictor: str,
        event_type: str,
        predicted_value: Any,
        confidence: float,
        predicted_at: float,
        event_time: float,
        context: dict[str, Any] | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        # Ordinary arguments pass one inline test: five calls would cost more than all of `predict`.
        if not (
            type(predictor) is type(event_type) is str
            and type(confidence) is type(predicted_at) is type(event_time) is float
            and predictor.strip()
            and event_type.strip()
            and 0.0 <= confidence <= 1.0
            and (event_time - predicted_at) * 0.0 == 0.0  # Both are finite.
        ):
            require_text("predictor", predictor)
            require_text("event_type", event_type)
            confidence = require_number("confidence", confidence, 0.0, 1.0)
            predicted_at = require_number("predicted_at", predicted_at)
            event_time = require_number("event_time", event_time)
        if context is not None:
            require_instance("context", context, dict)
        self.predictor = predictor
        self.event_type = event_type
        self.predicted_value = predicted_value
        self.confidence = confidence
        self.predicted_at = predicted_at
        self.event_time = event_time
        self.context = {} if context is None else dict(context)
        self.options = options

    @property
    def prediction_id(self) -> str | None:
        """A room makes one up, unless the prediction is a bare value."""
        return (self.options or {}).get("prediction_id")

    @property
    def time_until_event(self) -> float:
        """Seconds until it is due, and 0 from then on."""
        return max(0.0, self.event_time - time.time())

    @property
    def is_expired(self) -> bool:
        """Whether its time has passed."""
        return time.time() > self.event_time

    def to_dict(self) -> dict[str, Any]:
        """The fields, by name, with `options` only if there are any."""
        plain = {field.name: getattr(self, field.name) for field in fields(self)}
        if not self.options:
            del plain["options"]
        return plain

    @classmethod
    def from_dict(cls, d: Mapping[str, Any]) -> TMinusEvent:
        """The inverse of `to_dict`. Other keys are ignored, and `context` may be absent."""
        require_instance("d", d, Mapping)
        known: dict[str, Any] = {"context": None, "options": None, **d}
        try:
            return cls(**{field.name: known[field.name] for field in fields(cls)})
        except KeyError as missing:
            raise ValueError(f"a prediction needs {missing}") from None

    def __repr__(self) -> str:
        return (
            f"TMinusEvent({self.event_type}={self.predicted_value!r} from {self.predictor}, "
            f"confidence={self.confidence:.2f})"
        )
