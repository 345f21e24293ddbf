"""The chunk store of a replay."""

from typing import Any

from collective_services.learner.jobs import GetChunks, ListChunks, PutChunks, StoreRequest


class MemoryStore:
    def __init__(self) -> None:
        self.chunks: dict[str, bytes] = {}

    def answer(self, request: StoreRequest) -> Any:
        if isinstance(request, ListChunks):
            return list(self.chunks)
        if isinstance(request, GetChunks):
            return [self.chunks.get(name) for name in request.names]
        if isinstance(request, PutChunks):
            self.chunks |= request.chunks
            return sum(map(len, self.chunks.values()))
        for name in request.names:
            self.chunks.pop(name, None)
        return None
