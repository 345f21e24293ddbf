"""What an export or a report lacks of the period that was asked for, in words."""

import math
from dataclasses import dataclass, field

from collective_ai.runtime.times import iso

_LOSSES = {
    "thinned": "history was full, and has thinned readings up to {} (learner.history_bytes)",
    "dropped": "history was full, and has dropped readings up to {} (learner.history_bytes)",
    "skipped": "the learner fell behind, and skipped readings that arrived before {}",
    "absent": "history no longer holds the readings from before {}",
    "GAPS": "the stream GAPS was full, and has dropped gaps up to {} (storage.public_bytes)",
    "INCIDENTS": "the stream INCIDENTS was full, and has dropped incidents up to {} "
    "(storage.public_bytes)",
    "behind": "what arrived after {} is still being worked through",
}
_CAVEATS = {
    "states": "a series has had too many different states, and its rows up to {} may have no value",
    "busy": "what arrived after {} is still being worked through, and may include old readings",
    "evicted": "any series of this room that was evicted is left out: the last had readings "
    "until {}",
    "came": "a room was handed over by a peer at {}, and what that peer judged is in its history",
    "left": "a room was handed to a peer at {}, and its later readings are in that peer's history",
    "judged_only": "up to {}, release 0.1 kept only the numbers that it judged: counters as "
    "rates, and no states, invalid readings or readings of a machine that was off",
}


@dataclass
class Shortfalls:
    """A loss is known to make the result incomplete. A caveat may well not apply."""

    times: dict[str, float] = field(default_factory=dict)  # by cause

    def add(self, cause: str, time: float) -> None:
        self.times[cause] = max(time, self.times.get(cause, time))

    @property
    def losses(self) -> list[str]:
        return self._worded(_LOSSES)

    @property
    def notes(self) -> list[str]:
        return self._worded(_LOSSES | _CAVEATS)

    def _worded(self, wordings: dict[str, str]) -> list[str]:
        times = self.times
        return [
            text.format(iso(math.ceil(times[key])))
            for key, text in wordings.items()
            if key in times
        ]
