"""Why input is refused, and what its sender is told."""

import reprlib
from dataclasses import dataclass
from typing import Literal, TypeAlias

import orjson

from collective_services.sensor.limits import INFLATED_BYTES_MAX

Reason: TypeAlias = Literal[
    "malformed",
    "too_large",
    "too_deep",
    "no_room",
    "bad_name",
    "bad_value",
    "bad_time",
    "future",
    "too_old",
    "bad_prediction",
    "unknown_subject",
    "no_birth",
    "forbidden",
]

PAYLOAD_START_BYTES = 256

_SHORT = reprlib.Repr()
_SHORT.maxstring, _SHORT.maxlevel = 60, 2


class Refusal(ValueError):
    """Raised for one bad reading or message. The rest of the batch is still read."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass(slots=True)
class Reject:
    """What is published on `rejects.>`: one message's refusals that share a reason."""

    reason: Reason
    detail: str  # of the first refusal
    subject: str
    sequence: int
    payload_start: bytes
    count: int = 1

    def to_json(self) -> bytes:
        return orjson.dumps(
            {
                "reason": self.reason,
                "detail": self.detail,
                "count": self.count,
                "subject": self.subject,
                "sequence": self.sequence,
                "payload": self.payload_start.decode(errors="replace"),
            }
        )


def short_repr(value: object) -> str:
    """A sender's value, short enough to quote in a refusal."""
    return _SHORT.repr(value)


def check_inflated(size: int) -> None:
    if size > INFLATED_BYTES_MAX:
        raise Refusal("too_large", f"the body is over {INFLATED_BYTES_MAX} bytes once decompressed")
