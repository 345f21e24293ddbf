"""Applies a `Screen` to frames. Frames load Numba, so focus must not import this."""

from collections.abc import Iterator

import numpy as np

from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.screen import Part, Screen

# A large frame is searched this many rows at a time first: a step for each row would take seconds.
SEARCH_ROWS = 128


def screened(screen: Screen, frame: Frame) -> Iterator[Frame]:
    unwanted = np.isin(frame.position, list(screen.positions))
    if screen.series:
        keys = frame.names.keys[frame.series]
        is_reading = frame.row_kind <= LAST_READING_KIND
        for key, first in zip(Names.of(screen.series).keys, screen.series.values(), strict=True):
            unwanted |= (keys == key) & is_reading & (frame.position >= first)
    screen.left_out += int(unwanted.sum())
    if screen.is_searching:
        yield from _search(screen, frame.select(~unwanted))
    elif not unwanted.all():
        yield frame.select(~unwanted)


def _search(screen: Screen, frame: Frame) -> Iterator[Frame]:
    for start in range(0, len(frame), SEARCH_ROWS):
        rows = frame.select(slice(start, start + SEARCH_ROWS))
        first, end = int(rows.position[0]), int(rows.position[-1]) + 1
        is_suspect = first < screen.suspect_rows.stop and screen.suspect_rows.start < end
        if is_suspect or len(frame) <= SEARCH_ROWS:
            for row in range(len(rows)):
                screen.current = _part(rows, row)
                yield rows.select(slice(row, row + 1))
        else:
            screen.current = range(first, end)
            yield rows
    screen.current = None


def _part(frame: Frame, row: int) -> Part:
    name, row_kind = frame.name(row), RowKind(frame.row_kind[row])
    value = frame.literals.get(float(frame.value[row]), float(frame.value[row]))
    description = "{} {} of {!r} in room {!r} at {}".format(
        row_kind.name.lower(), repr(value)[:200], *split_name(name)[::-1], float(frame.ts[row])
    )
    series = name if row_kind <= LAST_READING_KIND else None
    return Part(int(frame.position[row]), description, series)
