"""The interface between the comparator's core and a check."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol, TypeAlias

from collective_ai.runtime.arrays import Floats, Records, Rows
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.protocol.events import (
    Value,
)
from collective_services.comparator.report import SeriesReport


class Run(NamedTuple):
    """Consecutive readings, with each one's table row and forecast."""

    frame: Frame
    rows: Rows
    forecasts: Records
    status_counts: list[int]  # how many readings have each `RowStatus`
    reaches: Floats  # zeros, until the detector has put in those of strays

    def value(self, at: int) -> Value:
        """A reading as it was sent."""
        frame = self.frame
        is_state = int(frame.row_kind[at]) == RowKind.STATE  # NumPy compares enums slowly.
        return frame.literal(at) if is_state else float(frame.value[at])


#: A reading's index in its run (or, at a tick, a table row), and the callback that reports on it.
Update: TypeAlias = tuple[int, Callable[[SeriesReport], None]]


class Check(Protocol):
    """One way for readings to be wrong."""

    def check(self, run: Run) -> Iterable[Update]:
        """Update state for a whole run. The callbacks run afterwards, in the order of the rows."""
