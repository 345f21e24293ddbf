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


class Part(NamedTuple):
    position: int  # a row's position, or an event's index in its entry
    description: str
    series: str | None = None  # if it is a reading


@dataclass
class Screen:
    is_searching: bool = False  # one part a step, so that `current` is the one that fails
    positions: set[int] = field(default_factory=set)  # of the parts to leave out
    series: dict[str, int] = field(default_factory=dict)  # left out from these positions on
    current: Part | None = None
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
            for row in (~unwanted).nonzero()[0].tolist():
                self.current = _part(frame, row)
                yield frame.select(slice(row, row + 1))
        elif not unwanted.all():
            yield frame.select(~unwanted)


def _part(frame: Frame, row: int) -> Part:
    name, row_kind = frame.name(row), RowKind(frame.row_kind[row])
    value = frame.literals.get(float(frame.value[row]), float(frame.value[row]))
    description = "{} {} of {!r} in room {!r} at {}".format(
        row_kind.name.lower(), repr(value)[:200], *split_name(name)[::-1], float(frame.ts[row])
    )
    series = name if row_kind <= LAST_READING_KIND else None
    return Part(int(frame.position[row]), description, series)
