"""Gates say whether a partition judges, holds or forwards the readings of a room in a handoff."""

from enum import IntEnum
from typing import NamedTuple

from collective_ai.runtime.state.table import SeriesTable
from collective_services.peers.handoff.steps import HandoffStep

_GATE_MARK = "handoff gate "
_GATES_PER_ORDER = 8  # A mark is one number: order * 8 + gate.


class Gate(IntEnum):
    """What becomes of a room's readings. It only rises, so a repeated step changes nothing."""

    NONE = 0
    HELD = 1
    FORWARDED = 2
    ARRIVED = 3  # judged here, whatever an earlier handoff said
    UNDONE = 4  # rolled back, so earlier handoffs apply again


class RoomGate(NamedTuple):
    order: int
    id: str
    room: str
    gate: Gate


def room_gates(table: SeriesTable) -> list[RoomGate]:
    """The gates in force, earliest first. They are marks, which survive a new partition count."""
    found = []
    for name, mark in table.marks.items():
        if name.startswith(_GATE_MARK):
            order, gate = divmod(int(mark), _GATES_PER_ORDER)
            handoff, _, room = name.removeprefix(_GATE_MARK).partition(" ")
            found.append(RoomGate(order, handoff, room, Gate(gate)))
    return sorted(room_gate for room_gate in found if room_gate.gate != Gate.UNDONE)


def gate_of(table: SeriesTable, step: HandoffStep) -> Gate:
    return Gate(int(table.marks.get(f"{_GATE_MARK}{step.id} {step.room}", 0)) % _GATES_PER_ORDER)


def set_gate(table: SeriesTable, step: HandoffStep, gate: Gate) -> None:
    table.marks[f"{_GATE_MARK}{step.id} {step.room}"] = step.order * _GATES_PER_ORDER + gate
