"""What the predictor and the comparator each do with their own state in a handoff."""

from collections.abc import Iterator
from typing import Any, cast

import orjson

from collective_ai.runtime.arrays import Mask, State
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.state.table import SeriesTable
from collective_services.peers.handoff.gates import Gate, gate_of, set_gate
from collective_services.peers.handoff.large_notes import with_whole_notes
from collective_services.peers.handoff.parcels import packed_series, unpacked_series
from collective_services.peers.handoff.steps import HandoffStep

KEY = "handoff/parcels"
_PARCELS_MARK = "handoff parcels "


class StageHandoff:
    """`stage` is "predictor" or "comparator". Stores parcels between `take` and `resume`."""

    def __init__(self, stage: str, partition: int, partitions: int, state: State | None) -> None:
        self._stage, self._partition, self._partitions = stage, partition, partitions
        saved = cast(bytes, (state or {}).get(KEY, b"{}"))
        self._parcels: dict[str, list[str]] = orjson.loads(saved)

    def save(self) -> State:
        return {KEY: orjson.dumps(self._parcels)}

    def report(self, step: HandoffStep, **fields: Any) -> dict[str, Any]:
        return {"id": step.id, "stage": self._stage, "partition": self._partition, **fields}

    def cut(self, table: SeriesTable, step: HandoffStep) -> Iterator[dict[str, Any]]:
        """Remove the room from the table, and yield its state as reports to the agent."""
        if gate_of(table, step) == Gate.NONE:
            chosen = table.names.under(step.room)
            for parcel in packed_series(table, chosen):
                yield self.report(step, parcel=parcel)
            if chosen.any():
                table.drop(chosen)
            set_gate(table, step, Gate.HELD)
            yield self.report(step, cut=int(chosen.sum()))

    def take(self, table: SeriesTable, step: HandoffStep) -> list[str]:
        """Keep this stage's new parcels, and return the new parcels of readings."""
        taken = table.marks.get(_PARCELS_MARK + step.id, 0)
        new = [(holds, data) for number, holds, data in step.parcels if number >= taken]
        if new:
            table.marks[_PARCELS_MARK + step.id] = step.parcels[-1][0] + 1
        if own := [data for holds, data in new if holds == self._stage]:
            self._parcels.setdefault(step.id, []).extend(own)
        return [data for holds, data in new if holds == "readings"]

    def resume(self, table: SeriesTable, step: HandoffStep) -> list[State] | None:
        """This partition's share of the state that was taken. None if the step is a repeat."""
        gate = gate_of(table, step)
        if gate >= Gate.ARRIVED:
            return None
        set_gate(table, step, Gate.ARRIVED if gate == Gate.NONE else Gate.UNDONE)
        blocks = (unpacked_series(each, self._stage) for each in self._parcels.pop(step.id, []))
        return [block.export(self.owns(block.names)) for block in with_whole_notes(blocks)]

    def owns(self, names: Names) -> Mask:
        return cast(Mask, names.partitions(self._partitions) == self._partition)
