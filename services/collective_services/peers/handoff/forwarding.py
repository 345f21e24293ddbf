"""Carries forwarded readings from the predictor to the agent, over a log that may drop them.

The results log is trimmed past an agent that is down. So each partition numbers the readings that
it forwards, and keeps them until the agent acknowledges them. The agent takes them only in order,
and asks for a repeat when it finds that some are missing.
"""

from collections.abc import Mapping
from typing import Any, cast

import orjson

from collective_ai.runtime.arrays import State
from collective_services.peers.handoff.entries import append_step
from collective_services.peers.handoff.phases import HANDOFFS_MAX
from collective_services.peers.handoff.steps import HandoffStep
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.state.handoff import Handoff

KEY = "handoff/forwarded"
#: For each handoff in a partition. Past this, the oldest tenth is dropped, and the agent counts it.
KEPT_ROWS_MAX = 250_000


class Unacknowledged:
    """A partition's side. Its methods return reports for the agent."""

    def __init__(self, partition: int, state: State | None) -> None:
        self._partition = partition
        # By handoff: the number of the first row, and the rows.
        self._kept: dict[str, Any] = orjson.loads(cast(bytes, (state or {}).get(KEY, b"{}")))

    def save(self) -> State:
        return {KEY: orjson.dumps(self._kept)}

    def add(self, handoff_id: str, row: list[Any]) -> dict[str, Any]:
        first, rows = kept = self._kept.pop(handoff_id, [0, []])
        self._kept[handoff_id] = kept  # The one that was idle for longest comes first.
        if len(self._kept) > 2 * HANDOFFS_MAX:
            del self._kept[next(iter(self._kept))]
        rows.append(row)
        report = {"id": handoff_id, "reading": row, "number": first + len(rows) - 1}
        if len(rows) > KEPT_ROWS_MAX:
            kept[0] += KEPT_ROWS_MAX // 10
            del rows[: KEPT_ROWS_MAX // 10]
        return report

    def acknowledge(self, step: HandoffStep) -> list[dict[str, Any]]:
        if (kept := self._kept.get(step.id)) is None:
            return []
        (first, rows), taken = kept, step.taken.get(str(self._partition), 0)
        # An agent is ahead only if this partition lost its state, and then it has passed over all.
        is_ahead = taken > first + len(rows)
        del rows[: 0 if is_ahead else max(taken - first, 0)]
        kept[0] = first = max(first, taken)
        if not (step.repeat or is_ahead):
            return []
        numbered = enumerate(rows, first)
        again = [{"id": step.id, "reading": row, "number": number} for number, row in numbered]
        return [{"id": step.id, "oldest": first}, *again]


def is_next(handoff: Handoff, report: Mapping[str, Any]) -> bool:
    """Note a report with a reading, and say whether to take it."""
    if "number" not in report:  # It was written in stored format 1.
        return True
    expected = handoff.readings_taken.get(report["partition"], 0)
    handoff.owes_acknowledgement = True
    handoff.wants_repeat |= report["number"] > expected
    if report["number"] == expected:
        handoff.readings_taken[report["partition"]] = expected + 1
    return bool(report["number"] == expected)


def on_repeat(handoff: Handoff, report: Mapping[str, Any]) -> None:
    """A repeat begins with the oldest reading that the partition has. Any before it are lost."""
    expected = handoff.readings_taken.get(report["partition"], 0)
    handoff.readings_dropped += max(report["oldest"] - expected, 0)
    handoff.readings_taken[report["partition"]] = max(report["oldest"], expected)


def tick(local: LocalPeer, handoff: Handoff) -> None:
    """Acknowledge what was taken. The agent saves its state before it writes its entries."""
    is_due = local.now - handoff.last_acknowledged >= local.settings.hello_seconds
    if is_due and (handoff.owes_acknowledgement or handoff.wants_repeat):
        taken = {str(partition): count for partition, count in handoff.readings_taken.items()}
        append_step(local, handoff, "acknowledge", taken=taken, repeat=handoff.wants_repeat)
        handoff.owes_acknowledgement = handoff.wants_repeat = False
        handoff.last_acknowledged = local.now
