"""Finds the part of a message on which a step fails, and keeps such parts from the core.

A frame holds many series' readings, and an entry of RESULTS many events. Only the row or the event
at fault is left out.
"""

from dataclasses import dataclass, field
from typing import NamedTuple


class Part(NamedTuple):
    position: int  # a row's position, or an event's index in its entry
    description: str
    series: str | None = None  # if it is a reading


@dataclass
class Screen:
    is_searching: bool = False  # one part a step, so that `current` is the one that fails
    positions: set[int] = field(default_factory=set)  # of the parts to leave out
    series: dict[str, int] = field(default_factory=dict)  # left out from these positions on
    suspect_rows: range = range(0)  # the positions of rows that failed together, to go singly
    current: Part | range | None = None  # what is being handled; a range is of positions
    left_out: int = 0

    def admits(self, part: Part) -> bool:
        self.current = part
        self.left_out += part.position in self.positions
        return part.position not in self.positions
