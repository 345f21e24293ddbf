"""What focus asks the runtime to write to a public stream, exactly once."""

from typing import Literal, NamedTuple

PublicStream = Literal["GAPS", "INCIDENTS", "OUTCOMES", "MODELS", "GROUPINGS"]


class Publication(NamedTuple):
    stream: PublicStream
    subject: str  # whole, with the prefix
    payload: bytes
    cause: int  # the index, among the step's events, of the event that led to it
