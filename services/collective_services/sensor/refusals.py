"""Why input is refused, and what its sender is told."""

import reprlib
from collections.abc import Iterable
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
# One burst of bad input is no warning. A refusal this long after the first of its reason is one.
REPEATED_AFTER_SECONDS, WARNING_SECONDS = 30.0, 600.0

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


class RepeatedRefusals:
    """What `status` says of refusals that go on. A NATS publisher is not told of them."""

    def __init__(self) -> None:
        self._first_at: dict[Reason, float] = {}
        self._latest: dict[Reason, tuple[float, Reject]] = {}

    def note(self, rejects: Iterable[Reject], now: float) -> None:
        for reject in rejects:
            if now - self._first_at.setdefault(reject.reason, now) >= REPEATED_AFTER_SECONDS:
                self._latest[reject.reason] = now, reject

    def warnings(self, now: float) -> list[str]:
        return [
            f"input is refused as {reason}, so it cannot alert; the latest was {now - at:.0f} s "
            f"ago, on {short_repr(reject.subject)}: {reject.detail}"
            for reason, (at, reject) in self._latest.items()
            if now - at < WARNING_SECONDS
        ]


def short_repr(value: object) -> str:
    """A sender's value, short enough to quote in a refusal."""
    return _SHORT.repr(value)


def check_inflated(size: int) -> None:
    if size > INFLATED_BYTES_MAX:
        raise Refusal("too_large", f"the body is over {INFLATED_BYTES_MAX} bytes once decompressed")
