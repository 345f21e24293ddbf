"""Messages read from a stream, as columns: there is no object per message."""

from dataclasses import dataclass, field

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints
from collective_ai.runtime.protocol.screen import Screen

#: With the value `true`, a message's readings are history that is sent on purpose.
BACKFILL_HEADER = "Collective-Backfill"


@dataclass(slots=True)
class Messages:
    subjects: list[str]
    payloads: list[bytes]
    sequences: Ints  # in their stream
    arrivals: Floats  # when the stream stored each, in epoch seconds
    headers: dict[int, dict[str, str]] = field(default_factory=dict)  # by index, where any
    screen: Screen | None = None  # only on a single message, on or near which a step has failed

    def __len__(self) -> int:
        return len(self.subjects)

    def select(self, indexes: Ints) -> "Messages":
        """Those messages; `indexes` ascend."""
        chosen = indexes.tolist()
        with_headers = np.isin(indexes, list(self.headers)).nonzero()[0].tolist()
        return Messages(
            [self.subjects[index] for index in chosen],
            [self.payloads[index] for index in chosen],
            self.sequences[indexes],
            self.arrivals[indexes],
            {place: self.headers[chosen[place]] for place in with_headers},
        )
