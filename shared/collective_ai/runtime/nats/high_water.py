"""How a reader drops the rows that a restarted writer sends a second time.

A writer stores its output in order and waits for each message, so its log has repeats but no
holes. The reader keeps the highest position that it has seen from each writer.

A power cut can lose the end of the writer's own input, whose positions are then used again. So the
reader also keeps the latest arrival that it has seen: a row that arrived after that is no repeat.
"""

import math
from typing import cast

import orjson

from collective_ai.runtime.arrays import State

KEY = "runtime/marks"

Mark = tuple[int, ...]  # the writer's epoch, then its position
NOTHING_SEEN: Mark = (-1, -1)


class HighWaterMarks(dict[str, Mark]):
    def __init__(self, state: State | None) -> None:
        """Takes its own part out of `state`, leaving the core's."""
        saved = orjson.loads(cast(bytes, state.pop(KEY, b"{}"))) if state else {}
        super().__init__({source: tuple(mark) for source, mark in saved.items()})

    def latest_arrival(self, source: str) -> float:
        """Infinite until it is known, so that only positions count."""
        microseconds = self.get(f"{source}/arrival")
        return microseconds[0] / 1e6 if microseconds else math.inf

    def note_arrival(self, source: str, arrival: float) -> None:
        key = f"{source}/arrival"
        self[key] = max((math.ceil(arrival * 1e6) + 1,), self.get(key, ()))

    def save(self) -> State:
        return {KEY: orjson.dumps(self)}
