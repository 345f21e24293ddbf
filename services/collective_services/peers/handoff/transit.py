"""What the predictor and the comparator each do with their own state in a handoff."""

from collections.abc import Iterator
from enum import IntEnum
from typing import Any, NamedTuple, cast

import orjson

from collective_ai.runtime.arrays import Ints, Mask, State
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.table import SeriesTable
from collective_services.peers.handoff.parcels import packed_series, unpacked_series

KEY = "handover/taken"
_GATE, _COUNT = "handoff gate ", "handoff parcels "
_GATES_PER_ORDER = 8


class Gate(IntEnum):
    """What becomes of a room's readings. It only rises, so a repeated step changes nothing."""

    NONE = 0
    HELD = 1
    FORWARDED = 2
    ARRIVED = 3  # judged here, whatever an earlier handoff said
    UNDONE = 4


class Step(NamedTuple):
    step: str
    id: str
    room: str
    order: int
    parcels: list[tuple[int, str, str]]  # number, what it holds, data


class Passage(NamedTuple):
    order: int
    id: str
    room: str
    gate: Gate


def handoff_rows(frame: Frame) -> list[int]:
    """The rows that are a handoff's steps, or notices about one."""
    others: Ints = (
        (frame.row_kind == RowKind.COMMAND) | (frame.row_kind == RowKind.NOTICE)
    ).nonzero()[0]
    return [
        at
        for at in others.tolist()
        if "handoff" in (frame.literal(at).get("command"), frame.literal(at).get("notice"))
    ]


def step_at(frame: Frame, at: int) -> Step:
    command = frame.literal(at)
    room = split_name(frame.name(at))[0]
    return Step(command["step"], command["id"], room, command["order"], command.get("parcels", []))


def passages(table: SeriesTable) -> list[Passage]:
    """The gates in force, earliest first. They are marks, which survive a new partition count."""
    found = []
    for name, mark in table.marks.items():
        if name.startswith(_GATE):
            order, gate = divmod(int(mark), _GATES_PER_ORDER)
            handoff, _, room = name.removeprefix(_GATE).partition(" ")
            found.append(Passage(order, handoff, room, Gate(gate)))
    return sorted(passage for passage in found if passage.gate != Gate.UNDONE)


def gate_of(table: SeriesTable, step: Step) -> Gate:
    return Gate(int(table.marks.get(f"{_GATE}{step.id} {step.room}", 0)) % _GATES_PER_ORDER)


def set_gate(table: SeriesTable, step: Step, gate: Gate) -> None:
    table.marks[f"{_GATE}{step.id} {step.room}"] = step.order * _GATES_PER_ORDER + gate


class Transit:
    def __init__(self, stage: str, partition: int, partitions: int, state: State | None) -> None:
        self._stage, self._partition, self._partitions = stage, partition, partitions
        saved = cast(bytes, (state or {}).get(KEY, b"{}"))
        self._taken: dict[str, list[str]] = orjson.loads(saved)

    def save(self) -> State:
        return {KEY: orjson.dumps(self._taken)}

    def report(self, step: Step, **news: Any) -> dict[str, Any]:
        return {"id": step.id, "stage": self._stage, "partition": self._partition, **news}

    def cut(self, table: SeriesTable, step: Step) -> Iterator[dict[str, Any]]:
        """Take the room out of the table, as reports to the agent."""
        if gate_of(table, step) == Gate.NONE:
            chosen = table.names.under(step.room)
            for parcel in packed_series(table, chosen):
                yield self.report(step, parcel=parcel)
            if chosen.any():
                table.drop(chosen)
            set_gate(table, step, Gate.HELD)
            yield self.report(step, cut=int(chosen.sum()))

    def take(self, table: SeriesTable, step: Step) -> list[str]:
        """Keep this stage's new parcels, and return the new parcels of readings."""
        taken = table.marks.get(_COUNT + step.id, 0)
        new = [(holds, data) for number, holds, data in step.parcels if number >= taken]
        if new:
            table.marks[_COUNT + step.id] = step.parcels[-1][0] + 1
        if own := [data for holds, data in new if holds == self._stage]:
            self._taken.setdefault(step.id, []).extend(own)
        return [data for holds, data in new if holds == "readings"]

    def resume(self, table: SeriesTable, step: Step) -> list[State] | None:
        """This partition's share of the state that was taken. None if the step is a repeat."""
        gate = gate_of(table, step)
        if gate >= Gate.ARRIVED:
            return None
        set_gate(table, step, Gate.ARRIVED if gate == Gate.NONE else Gate.UNDONE)
        blocks = map(unpacked_series, self._taken.pop(step.id, []))
        return [block.export(self.owns(block.names)) for block in blocks]

    def owns(self, names: Names) -> Mask:
        return cast(Mask, names.partitions(self._partitions) == self._partition)
