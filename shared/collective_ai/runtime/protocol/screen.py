"""Finds the part of a message on which a step fails, and keeps such parts from the core.

A frame holds many series' readings, and an entry of RESULTS many events. Only the row or the event
at fault is left out.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name

# A large frame is searched this many rows at a time first: a step for each row would take seconds.
SEARCH_ROWS = 128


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

    def frames(self, frame: Frame) -> Iterator[Frame]:
        unwanted = np.isin(frame.position, list(self.positions))
        if self.series:
            keys = frame.names.keys[frame.series]
            is_reading = frame.row_kind <= LAST_READING_KIND
            for key, first in zip(Names.of(self.series).keys, self.series.values(), strict=True):
                unwanted |= (keys == key) & is_reading & (frame.position >= first)
        self.left_out += int(unwanted.sum())
        if self.is_searching:
            yield from self._search(frame.select(~unwanted))
        elif not unwanted.all():
            yield frame.select(~unwanted)

    def _search(self, frame: Frame) -> Iterator[Frame]:
        for start in range(0, len(frame), SEARCH_ROWS):
            rows = frame.select(slice(start, start + SEARCH_ROWS))
            first, end = int(rows.position[0]), int(rows.position[-1]) + 1
            is_suspect = first < self.suspect_rows.stop and self.suspect_rows.start < end
            if is_suspect or len(frame) <= SEARCH_ROWS:
                for row in range(len(rows)):
                    self.current = _part(rows, row)
                    yield rows.select(slice(row, row + 1))
            else:
                self.current = range(first, end)
                yield rows
        self.current = None


def _part(frame: Frame, row: int) -> Part:
    name, row_kind = frame.name(row), RowKind(frame.row_kind[row])
    value = frame.literals.get(float(frame.value[row]), float(frame.value[row]))
    description = "{} {} of {!r} in room {!r} at {}".format(
        row_kind.name.lower(), repr(value)[:200], *split_name(name)[::-1], float(frame.ts[row])
    )
    series = name if row_kind <= LAST_READING_KIND else None
    return Part(int(frame.position[row]), description, series)
