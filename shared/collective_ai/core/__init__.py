"""The in-process library: rooms that predict, observe and queue their gaps, with no server."""

from collective_ai.core.address import RoomAddress, RoomKind
from collective_ai.core.compare import GapSeverity
from collective_ai.core.focus import FocusQueue
from collective_ai.core.gap import GapSignal
from collective_ai.core.prediction import TMinusEvent
from collective_ai.core.room import SimulationRoom

__all__ = [
    "FocusQueue",
    "GapSeverity",
    "GapSignal",
    "RoomAddress",
    "RoomKind",
    "SimulationRoom",
    "TMinusEvent",
]
