"""How a reader drops the rows that a restarted writer sends a second time.

A writer stores its output in order and waits for each message, so its log has repeats but no
holes. The reader keeps the highest position that it has seen from each writer.
"""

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

    def save(self) -> State:
        return {KEY: orjson.dumps(self)}
