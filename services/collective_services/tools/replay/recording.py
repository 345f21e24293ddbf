"""Recorded readings, wherever they came from."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from collective_ai.runtime.frames.frame import Frame


class RecordingError(ValueError):
    """The data cannot be read; the message names the cause and any option that settles it."""


@dataclass
class Recording:
    """Frames in time order, in which each reading arrives at its own time."""

    name: str  # a file's stem, or "prometheus"
    room: str  # holds every series; may be empty
    first_ts: float
    last_ts: float
    frames: Iterator[Frame]
    notes: list[str] = field(default_factory=list)  # what was left out or may be misread
    zone: str | int | None = None  # of times with no offset, if an option or the file gave one

    def share_done(self, frame: Frame) -> float:
        """How much of the recording's time has passed by the end of this frame."""
        span = self.last_ts - self.first_ts
        return float(frame.ts[-1] - self.first_ts) / span if span else 1.0
