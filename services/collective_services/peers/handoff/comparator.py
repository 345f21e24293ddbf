"""The comparator of a deployment that has peers: its share of a handoff's steps."""

from typing import Any, cast

import numpy as np

from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.protocol.events import Event
from collective_services.comparator.core import Comparator
from collective_services.peers.handoff.transit import Gate, Transit, gate_of, handoff_rows, step_at


class ComparatorHandoff:
    """Reports to the agent are events of type `handoff`, which focus skips."""

    def __init__(self, core: Comparator, partition: int, state: State | None = None) -> None:
        self.core = core
        self._transit = Transit("comparator", partition, core.settings.partitions, state)

    def step(self, frame: Frame) -> list[Event]:
        events, start = [], 0
        for at in handoff_rows(frame):
            if at > start:
                events += self.core.step(frame.select(slice(start, at)))
            is_notice = frame.row_kind[at] == RowKind.NOTICE
            events += [] if is_notice else self._disband(frame, at)
            reports = [frame.literal(at)] if is_notice else self._carry_out(frame, at)
            marked = {"type": "handoff", "position": int(frame.position[at])}
            events += [cast(Event, report | marked) for report in reports]
            start = at + 1
        return events + self.core.step(frame.select(slice(start, None)) if start else frame)

    def save(self) -> State:
        return self._transit.save()

    def _disband(self, frame: Frame, at: int) -> list[Event]:
        """Coalitions stay behind, with the history that they rest on and that records them."""
        step = step_at(frame, at)
        if step.step != "cut" or gate_of(self.core.table, step) != Gate.NONE:
            return []
        reason = "Its room was handed to a peer."
        return self.core.disband(step.room, reason, frame.select(slice(at, at + 1)))

    def _carry_out(self, frame: Frame, at: int) -> list[dict[str, Any]]:
        step, table = step_at(frame, at), self.core.table
        if step.step == "cut":
            return list(self._transit.cut(table, step))
        if step.step == "take":
            self._transit.take(table, step)
        elif step.step == "resume" and (blocks := self._transit.resume(table, step)):
            for block in blocks:
                table.absorb(self._waiting_anew(block, float(frame.arrival[at])))
            # Its caches follow from the table.
            self.core.load(table.save())
        return []

    def _waiting_anew(self, block: State, now: float) -> State:
        """To these series the time in transit was an outage, so it is not silence."""
        alone = Comparator(self.core.settings, block)
        alone.step(Frame.tick(now, after_outage=True))
        return alone.table.export(np.ones(alone.table.size, np.bool_)) | {"marks": b"{}"}
