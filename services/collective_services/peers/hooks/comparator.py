"""The comparator's part in a handoff: it exports and imports the state of its checks."""

from typing import Any, cast

import numpy as np
import orjson

from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.protocol.events import Event
from collective_services.comparator.core import Comparator
from collective_services.peers.handoff.gates import Gate, gate_of
from collective_services.peers.handoff.phases import HANDOFFS_MAX
from collective_services.peers.handoff.stage import StageHandoff
from collective_services.peers.handoff.steps import handoff_rows, step_at

KEY = "handoff/written"


class PeerComparatorHook:
    """Reports to the agent are events of type `handoff`, which focus skips.

    The results log is trimmed past an agent that is down, so that it cannot stop pages. Each tick
    therefore says how many reports have been written, and the agent counts the ones that it missed.
    """

    def __init__(self, core: Comparator, partition: int, state: State | None = None) -> None:
        self.core = core
        self._stage = StageHandoff("comparator", partition, core.settings.partitions, state)
        self._partition = partition
        saved = cast(bytes, (state or {}).get(KEY, b"{}"))
        self._written: dict[str, int] = orjson.loads(saved)  # by handoff, the latest last

    def step(self, frame: Frame) -> list[Event]:
        events, start = [], 0
        for at in handoff_rows(frame):
            if at > start:
                events += self._compare(frame.select(slice(start, at)))
            is_notice = frame.row_kind[at] == RowKind.NOTICE
            events += [] if is_notice else self._disband(frame, at)
            reports = [frame.literal(at)] if is_notice else self._apply_step(frame, at)
            for report in reports:
                self._count(report["id"])
                events.append(self._event(report, int(frame.position[at])))
            start = at + 1
        return events + self._compare(frame.select(slice(start, None)) if start else frame)

    def save(self) -> State:
        return self._stage.save() | {KEY: orjson.dumps(self._written)}

    def _compare(self, frame: Frame) -> list[Event]:
        """The core's events, with the counts of reports after each tick's progress."""
        if not self._written:
            return self.core.step(frame)
        events = []
        for event in self.core.step(frame):
            events.append(event)
            if event["type"] == "progress":
                events.append(self._event({"written": dict(self._written)}, event["position"]))
        return events

    def _count(self, handoff_id: str) -> None:
        self._written[handoff_id] = self._written.pop(handoff_id, 0) + 1
        if len(self._written) > HANDOFFS_MAX:
            del self._written[next(iter(self._written))]

    def _event(self, report: dict[str, Any], position: int) -> Event:
        place = {"type": "handoff", "partition": self._partition, "position": position}
        return cast(Event, report | place)

    def _disband(self, frame: Frame, at: int) -> list[Event]:
        """Coalitions end at the cut, because the history that they were fitted on stays here."""
        step = step_at(frame, at)
        if step.step != "cut" or gate_of(self.core.table, step) != Gate.NONE:
            return []
        reason = "Its room was handed to a peer."
        return self.core.disband(step.room, reason, frame.select(slice(at, at + 1)))

    def _apply_step(self, frame: Frame, at: int) -> list[dict[str, Any]]:
        step, table = step_at(frame, at), self.core.table
        if step.step == "cut":
            return list(self._stage.cut(table, step))
        if step.step == "take":
            self._stage.take(table, step)
        elif step.step == "resume" and (blocks := self._stage.resume(table, step)):
            for block in blocks:
                table.absorb(self._with_timers_restarted(block, float(frame.arrival[at])))
            self.core.load(table.save())  # Rebuilds what is derived from the table.
        return []

    def _with_timers_restarted(self, block: State, now: float) -> State:
        """Treat the handoff as an outage, so that its duration does not count as missing data."""
        alone = Comparator(self.core.settings, block)
        alone.step(Frame.tick(now, after_outage=True))
        return alone.table.export(np.ones(alone.table.size, np.bool_)) | {"marks": b"{}"}
