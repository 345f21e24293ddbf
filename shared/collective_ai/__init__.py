"""Predict, observe, and attend to the gaps.

The seven classes work in one process with the standard library alone. `connect` gives the same
verbs on a running system, and loads NATS only when it is asked for.
"""

from typing import TYPE_CHECKING

from collective_ai.core import (
    FocusQueue,
    GapSeverity,
    GapSignal,
    RoomAddress,
    RoomKind,
    SimulationRoom,
    TMinusEvent,
)

__all__ = [
    "FocusQueue",
    "GapSeverity",
    "GapSignal",
    "RoomAddress",
    "RoomKind",
    "SimulationRoom",
    "TMinusEvent",
]

if TYPE_CHECKING:
    from collective_ai.client import connect as connect
else:

    def __getattr__(name):
        if name == "connect":
            from collective_ai.client import connect

            return connect
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
