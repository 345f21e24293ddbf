"""The predictor of a deployment that has peers. It decides on which side a reading is judged."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any, cast

import numpy as np
import orjson

from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_services.peers.handoff.parcels import frame_of, row_of, unpacked_items
from collective_services.peers.handoff.transit import (
    Gate,
    Step,
    Transit,
    gate_of,
    handoff_rows,
    passages,
    set_gate,
    step_at,
)
from collective_services.predictor.core import Predictor

KEY = "handover/held"
HELD_ROWS_MAX = 250_000  # per partition


class PredictorHandoff:
    """Reports to the agent leave as NOTICE rows, which the comparator passes on."""

    def __init__(self, core: Predictor, partition: int, state: State | None = None) -> None:
        self.core = core
        self._transit = Transit("predictor", partition, core.settings.partitions, state)
        saved = orjson.loads(cast(bytes, (state or {}).get(KEY, b"[{}, {}, -1]")))
        self._held: dict[str, list[Any]] = saved[0]
        self._dropped: dict[str, int] = saved[1]
        self._last_position: int = saved[2]
        self._passages = passages(self.core.table)

    def step(self, frame: Frame) -> Frame:
        pieces, start = [], 0
        for at in handoff_rows(frame):
            pieces += self._judged(frame.select(slice(start, at)))
            pieces += self._carry_out(step_at(frame, at), frame.select(slice(at, at + 1)))
            self._passages, start = passages(self.core.table), at + 1
        pieces += self._judged(frame.select(slice(start, None)) if start else frame)
        return self._renumbered(Frame.concat(pieces)) if pieces else self.core.step(_none_of(frame))

    def save(self) -> State:
        held = orjson.dumps([self._held, self._dropped, self._last_position])
        return self._transit.save() | {KEY: held}

    def _carry_out(self, step: Step, row: Frame) -> Iterator[Frame]:
        yield self.core.step(row)  # The comparator takes the same step at the same place.
        table, transit, reports = self.core.table, self._transit, []
        if step.step == "probe":
            found, free = int(table.names.under(step.room).sum()), table.series_max - table.size
            reports = [transit.report(step, found=found, free=free)]
        elif step.step == "cut":
            reports = list(transit.cut(table, step))
        elif step.step == "take":
            parcels = transit.take(table, step)
            yield from self._judged_at(row, [r for data in parcels for r in unpacked_items(data)])
        elif step.step == "forward" and gate_of(table, step) == Gate.HELD:
            set_gate(table, step, Gate.FORWARDED)
            reports = yield from self._release(step, row)
        elif step.step == "resume" and (blocks := transit.resume(table, step)) is not None:
            for block in blocks:
                table.absorb(block)
            self.core.load(table.save())  # Its caches follow from the table.
            reports = yield from self._release(step, row)
        if reports:
            yield self.core.step(_notices(reports, row))

    def _release(self, step: Step, row: Frame) -> Generator[Frame, None, list[dict[str, Any]]]:
        self._passages = passages(self.core.table)
        yield from self._judged_at(row, self._held.pop(step.id, []))
        dropped = self._dropped.pop(step.id, 0)
        return [self._transit.report(step, dropped=dropped)] if dropped else []

    def _judged_at(self, row: Frame, rows: list[Any]) -> list[Frame]:
        """Rows that were held or forwarded arrive with the step that brings them."""
        if not rows:
            return []
        frame = frame_of(rows, float(row.arrival[0]), int(row.position[0]))
        return self._judged(frame.select(self._transit.owns(frame.names)[frame.series]))

    def _judged(self, frame: Frame) -> list[Frame]:
        if any(passage.gate != Gate.ARRIVED for passage in self._passages):
            frame = self._gated(frame)
        return [self.core.step(frame)] if len(frame) else []

    def _gated(self, frame: Frame) -> Frame:
        """Without the rows that are held, and with a notice for each that is forwarded."""
        ruling = np.full(len(frame.names), -1)
        for index, passage in enumerate(self._passages):
            ruling[frame.names.under(passage.room)] = -1 if passage.gate == Gate.ARRIVED else index
        ruling = ruling[frame.series]
        if (ruling < 0).all():
            return frame
        gated = replace(
            frame,
            row_kind=frame.row_kind.copy(),
            value=frame.value.copy(),
            literals=dict(frame.literals),
        )
        kept = ruling < 0
        for at in (~kept).nonzero()[0].tolist():
            passage = self._passages[ruling[at]]
            if passage.gate == Gate.HELD:
                self._hold(passage.id, row_of(frame, at))
            elif frame.row_kind[at] != RowKind.COMMAND:
                notice = {"notice": "handoff", "id": passage.id, "reading": row_of(frame, at)}
                gated.rewrite(at, RowKind.NOTICE, notice)
                kept[at] = True
        return gated.select(kept)

    def _hold(self, handoff: str, row: list[Any]) -> None:
        held = self._held.setdefault(handoff, [])
        if len(held) < HELD_ROWS_MAX:
            held.append(row)
        else:
            self._dropped[handoff] = self._dropped.get(handoff, 0) + 1

    def _renumbered(self, frame: Frame) -> Frame:
        """Rows that a step brought share its position; each is moved just past the one before."""
        offsets = np.arange(len(frame))
        earliest = np.maximum(frame.position - offsets, self._last_position + 1)
        position = np.maximum.accumulate(earliest) + offsets
        self._last_position = int(position[-1])
        return replace(frame, position=position)


def _none_of(frame: Frame) -> Frame:
    return frame.select(slice(0))


def _notices(reports: list[dict[str, Any]], row: Frame) -> Frame:
    builder, arrival = FrameBuilder(), float(row.arrival[0])
    for report in reports:
        notice = {"notice": "handoff", **report}
        builder.add(series_name(""), arrival, notice, RowKind.NOTICE, position=int(row.position[0]))
    return builder.build()
