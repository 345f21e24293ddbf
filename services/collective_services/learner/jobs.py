"""Work that needs the outside world, written without I/O.

A job is a generator. It yields a request, is sent the reply, and returns its result; jobs compose
with `yield from`. Replay answers from memory and the live service from NATS.
"""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar


@dataclass(frozen=True)
class ListChunks:
    """The reply is the name of every stored chunk."""


@dataclass(frozen=True)
class GetChunks:
    """The reply is each chunk's bytes, or None for one that is gone."""

    names: list[str]


@dataclass(frozen=True)
class PutChunks:
    """The reply, once they are safe, is the bytes that the whole store holds."""

    chunks: dict[str, bytes]


@dataclass(frozen=True)
class DeleteChunks:
    names: list[str]


@dataclass(frozen=True)
class GetSiblingShapes:
    """The reply is what `WarmStart.sibling_shapes` gives in every partition, as one list."""

    name: str
    age_seconds: float


@dataclass(frozen=True)
class WorkDone:
    """A step is done, and others may have a turn. A unit of work is about a microsecond."""

    work: float


StoreRequest: TypeAlias = ListChunks | GetChunks | PutChunks | DeleteChunks
Request: TypeAlias = StoreRequest | GetSiblingShapes | WorkDone

Result = TypeVar("Result")
Job: TypeAlias = Generator[Request, Any, Result]


class JobRun(Generic[Result]):
    """Iterate over a job's requests, setting `reply` for each that has one; then take `result`."""

    result: Result

    def __init__(self, job: Job[Result]) -> None:
        self._job = job
        self.reply: Any = None

    def __iter__(self) -> Iterator[Request]:
        try:
            while True:
                request, self.reply = self._job.send(self.reply), None
                yield request
        except StopIteration as finished:
            self.result = finished.value
