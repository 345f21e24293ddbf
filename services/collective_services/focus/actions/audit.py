"""The audit list: who changed what, through the API."""

from typing import Literal

import orjson
from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

AUDIT_MAX = 20_000


class AuditEvent(TypedDict):
    """It is written in one message with the entry that it tells of, if there is one."""

    type: Literal["audit"]
    audit_id: str
    time: float
    user: str  # as the guard found, and never as the caller claims
    what: str
    room: str  # empty if it concerns the whole deployment
    action_id: str | None  # of the action that was taken or undone


class AuditList:
    def __init__(self, state: bytes | None) -> None:
        stored: list[AuditEvent] = orjson.loads(state or b"[]")
        self.events = {each["audit_id"]: each for each in stored}  # the oldest first
        self._encoded = state

    def add(self, event: AuditEvent) -> None:
        self.events[event["audit_id"]], self._encoded = event, None
        if len(self.events) > AUDIT_MAX:
            del self.events[next(iter(self.events))]

    def save(self) -> bytes:
        self._encoded = self._encoded or orjson.dumps(list(self.events.values()))
        return self._encoded
