"""The predictor's part in a handoff: it decides whether a reading is judged, held or forwarded."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import orjson

from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_services.peers.handoff.forwarding import Unacknowledged
from collective_services.peers.handoff.gates import Gate, gate_of, room_gates, set_gate
from collective_services.peers.handoff.parcels import frame_of, row_of, unpacked_items
from collective_services.peers.handoff.stage import StageHandoff
from collective_services.peers.handoff.steps import HandoffStep, handoff_rows, step_at
from collective_services.predictor.core import Predictor

KEY = "handoff/held"
HELD_ROWS_MAX = 250_000  # per partition


class PeerPredictorHook:
    """Reports to the agent leave as NOTICE rows, which the comparator passes on."""

    def __init__(self, core: Predictor, partition: int, state: State | None = None) -> None:
        self.core = core
        self._stage = StageHandoff("predictor", partition, core.settings.partitions, state)
        saved = orjson.loads(cast(bytes, (state or {}).get(KEY, b"[{}, {}, -1]")))
        self._held: dict[str, list[Any]] = saved[0]
        self._dropped: dict[str, int] = saved[1]
        self._last_position: int = saved[2]
        self._forwarded = Unacknowledged(partition, state)
        self._gates = room_gates(self.core.table)

    def step(self, frame: Frame) -> Frame:
        pieces, start = [], 0
        for at in handoff_rows(frame):
            pieces += self._predict(frame.select(slice(start, at)))
            pieces += self._apply_step(step_at(frame, at), frame.select(slice(at, at + 1)))
            self._gates, start = room_gates(self.core.table), at + 1
        pieces += self._predict(frame.select(slice(start, None)) if start else frame)
        return (
            self._renumbered(Frame.concat(pieces))
            if pieces
            else self.core.step(frame.select(slice(0)))
        )

    def save(self) -> State:
        held = orjson.dumps([self._held, self._dropped, self._last_position])
        return self._stage.save() | self._forwarded.save() | {KEY: held}

    def _apply_step(self, step: HandoffStep, row: Frame) -> Iterator[Frame]:
        yield self.core.step(row)  # The comparator applies the same step at this position.
        table, stage, reports = self.core.table, self._stage, []
        if step.step == "probe":
            found, free = int(table.names.under(step.room).sum()), table.series_max - table.size
            reports = [stage.report(step, found=found, free=free)]
        elif step.step == "cut":
            reports = list(stage.cut(table, step))
        elif step.step == "take":
            parcels = stage.take(table, step)
            yield from self._predict_rows(
                row, [r for data in parcels for r in unpacked_items(data)]
            )
        elif step.step == "acknowledge":
            reports = self._forwarded.acknowledge(step)
        elif step.step == "forward" and gate_of(table, step) == Gate.HELD:
            set_gate(table, step, Gate.FORWARDED)
            reports = yield from self._release(step, row)
        elif step.step == "resume" and (blocks := stage.resume(table, step)) is not None:
            for block in blocks:
                table.absorb(block)
            self.core.load(table.save())  # Rebuilds what is derived from the table.
            reports = yield from self._release(step, row)
        if reports:
            yield self.core.step(_notices(reports, row))

    def _release(
        self, step: HandoffStep, row: Frame
    ) -> Generator[Frame, None, list[dict[str, Any]]]:
        self._gates = room_gates(self.core.table)
        yield from self._predict_rows(row, self._held.pop(step.id, []))
        dropped = self._dropped.pop(step.id, 0)
        return [self._stage.report(step, dropped=dropped)] if dropped else []

    def _predict_rows(self, row: Frame, rows: list[Any]) -> list[Frame]:
        """Held or forwarded readings take the arrival time and position of the step's `row`."""
        if not rows:
            return []
        frame = frame_of(rows, float(row.arrival[0]), int(row.position[0]))
        return self._predict(frame.select(self._stage.owns(frame.names)[frame.series]))

    def _predict(self, frame: Frame) -> list[Frame]:
        if any(room_gate.gate != Gate.ARRIVED for room_gate in self._gates):
            frame = self._gated(frame)
        return [self.core.step(frame)] if len(frame) else []

    def _gated(self, frame: Frame) -> Frame:
        """Remove the rows to hold, and turn each row to forward into a notice for the agent."""
        gate_index = np.full(len(frame.names), -1)
        for index, room_gate in enumerate(self._gates):
            gate_index[frame.names.under(room_gate.room)] = (
                -1 if room_gate.gate == Gate.ARRIVED else index
            )
        gate_index = gate_index[frame.series]
        if (gate_index < 0).all():
            return frame
        gated = replace(
            frame,
            row_kind=frame.row_kind.copy(),
            value=frame.value.copy(),
            literals=dict(frame.literals),
        )
        kept = gate_index < 0
        for at in (~kept).nonzero()[0].tolist():
            room_gate = self._gates[gate_index[at]]
            if room_gate.gate == Gate.HELD:
                self._hold(room_gate.id, row_of(frame, at))
            elif frame.row_kind[at] != RowKind.COMMAND:
                report = self._forwarded.add(room_gate.id, row_of(frame, at))
                gated.rewrite(at, RowKind.NOTICE, {"notice": "handoff", **report})
                kept[at] = True
        return gated.select(kept)

    def _hold(self, handoff: str, row: list[Any]) -> None:
        held = self._held.setdefault(handoff, [])
        if len(held) < HELD_ROWS_MAX:
            held.append(row)
        else:
            self._dropped[handoff] = self._dropped.get(handoff, 0) + 1

    def _renumbered(self, frame: Frame) -> Frame:
        """Make positions strictly increase: the rows that a step brings all share its position."""
        offsets = np.arange(len(frame))
        earliest = np.maximum(frame.position - offsets, self._last_position + 1)
        position = np.maximum.accumulate(earliest) + offsets
        self._last_position = int(position[-1])
        return replace(frame, position=position)


def _notices(reports: list[dict[str, Any]], row: Frame) -> Frame:
    builder, arrival = FrameBuilder(), float(row.arrival[0])
    for report in reports:
        notice = {"notice": "handoff", **report}
        builder.add(series_name(""), arrival, notice, RowKind.NOTICE, position=int(row.position[0]))
    return builder.build()
