"""A room: it predicts, observes, and queues the gaps between the two."""

from __future__ import annotations

import math
import threading
import time
from bisect import bisect_left, insort
from collections import deque
from itertools import chain, islice
from operator import attrgetter
from typing import Any

from collective_ai.core.address import RoomAddress, RoomKind
from collective_ai.core.arguments import require_instance, require_number, require_text
from collective_ai.core.compare import (
    DEFAULT_HORIZON_SECONDS,
    DEFAULT_TOLERANCE,
    delta_between,
    nearest_due,
)
from collective_ai.core.focus import FocusQueue
from collective_ai.core.gap import GapSignal, gap_of
from collective_ai.core.prediction import TMinusEvent

OBSERVATIONS_MAX = 10_000
PREDICTIONS_MAX = 20_000

_deadline = attrgetter("event_time")


class SimulationRoom:
    """Predictions and observations about one place. A delta above `tolerance` is a gap."""

    def __init__(
        self,
        address: RoomAddress,
        kind: RoomKind = RoomKind.PREDICTOR,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> None:
        require_instance("address", address, RoomAddress)
        self.address = address
        self.kind = RoomKind(kind)
        self.tolerance = require_number("tolerance", tolerance, 0.0, math.inf)
        self.gaps = FocusQueue()
        self.child_rooms: dict[str, SimulationRoom] = {}
        self.lamport = 0
        self._name = address.full_address
        self._lock = threading.Lock()
        self._by_type: dict[str, list[TMinusEvent]] = {}  # Each list is in order of deadline.
        self._prediction_count = 0
        self._observed: deque[tuple[Any, ...]] = deque(maxlen=OBSERVATIONS_MAX)

    @property
    def predictions(self) -> list[TMinusEvent]:
        """The predictions that the room holds, oldest first."""
        with self._lock:
            held = list(chain.from_iterable(self._by_type.values()))
        return sorted(held, key=attrgetter("predicted_at"))

    @property
    def observations(self) -> list[dict[str, Any]]:
        """A note of each recent observation, oldest first."""
        with self._lock:
            observed = list(self._observed)
        keys = (
            "event_type",
            "value",
            "timestamp",
            "predicted",
            "predicted_value",
            "delta",
        )
        return [dict(zip(keys, note, strict=False)) for note in observed]

    def predict(
        self,
        event_type: str,
        predicted_value: Any,
        confidence: float,
        horizon_seconds: float = DEFAULT_HORIZON_SECONDS,
        context: dict[str, Any] | None = None,
    ) -> TMinusEvent:
        """Say what observations of this type will be, from now until the horizon."""
        if type(horizon_seconds) not in (float, int):
            horizon_seconds = require_number("horizon_seconds", horizon_seconds)
        if not 0 < horizon_seconds < math.inf:
            raise ValueError(f"horizon_seconds must be positive and finite, not {horizon_seconds}")
        now = time.time()
        due = now + horizon_seconds
        event = TMinusEvent(self._name, event_type, predicted_value, confidence, now, due, context)
        with self._lock:
            if self._prediction_count == PREDICTIONS_MAX:
                self._make_space(now)
            self.lamport += 1
            self._prediction_count += 1
            pending = self._by_type.get(event_type)
            if not pending:
                self._by_type[event_type] = [event]
            elif pending[-1].event_time <= due:
                pending.append(event)
            else:
                insort(pending, event, key=_deadline)
        return event

    def observe(
        self, event_type: str, actual_value: Any, timestamp: float | None = None
    ) -> GapSignal | None:
        """Compare a value with the prediction due nearest to it; queue and return any gap."""
        require_text("event_type", event_type)
        at = time.time() if timestamp is None else require_number("timestamp", timestamp)
        with self._lock:
            prediction = nearest_due(self._by_type.get(event_type, ()), at, _deadline)
            if prediction is None:
                self._observed.append((event_type, actual_value, at, False))
                return None
            predicted = prediction.predicted_value
            delta = delta_between(predicted, actual_value)
            self._observed.append((event_type, actual_value, at, True, predicted, delta))
        if delta <= self.tolerance:
            return None
        gap = gap_of(self._name, prediction, actual_value, delta)
        self.gaps.add(gap)
        return gap

    def add_child(self, name: str, kind: RoomKind = RoomKind.PREDICTOR) -> SimulationRoom:
        """A room below this one, with its tolerance. A name already in use gives that room."""
        child = SimulationRoom(self.address.child(name), kind, self.tolerance)
        with self._lock:
            return self.child_rooms.setdefault(name, child)

    def get_child(self, path: list[str]) -> SimulationRoom | None:
        """The room at this path below this one, if there is one."""
        if not isinstance(path, (list, tuple)) or not all(isinstance(name, str) for name in path):
            raise ValueError(f"path must be a list of names, not {path!r}")
        if not path:
            return self
        child = self.child_rooms.get(path[0])
        return None if child is None else child.get_child(path[1:])

    def summary(self) -> dict[str, Any]:
        """What the room holds, as plain data."""
        with self._lock:
            return {
                "address": self._name,
                "kind": self.kind.value,
                "lamport": self.lamport,
                "predictions": self._prediction_count,
                "observations": len(self._observed),
                "gaps": self.gaps.summary(),
                "children": list(self.child_rooms),
            }

    def focus_report(self) -> str:
        """The five most deserving gaps, for a person to read."""
        lines = [
            f"  {rank}. [{gap.severity.value}] {gap.prediction.event_type}: "
            f"predicted {gap.prediction.predicted_value!r}, observed {gap.actual!r} "
            f"(delta {gap.delta:.3f}, focus {gap.focus_score:.3f})"
            for rank, gap in enumerate(self.gaps.top(), start=1)
        ]
        return "\n".join([self._name, "Focus Queue" if lines else "No gaps", *lines])

    def _make_space(self, now: float) -> None:
        """Free a quarter of the space or more, so that this is rare, losing what matters least.

        Expired predictions go first, then the furthest due of the busiest event types, so that one
        flood spares the other types. Only if each type has just one do the oldest types go.
        """
        keep = PREDICTIONS_MAX * 3 // 4
        for pending in self._by_type.values():
            del pending[: bisect_left(pending, now, key=_deadline)]
        by_type = {name: pending for name, pending in self._by_type.items() if pending}
        share = max(map(len, by_type.values()), default=0)
        while share > 1 and sum(map(len, by_type.values())) > keep:
            share = share * 3 // 4
            for pending in by_type.values():
                del pending[share:]
        self._by_type = dict(islice(by_type.items(), max(0, len(by_type) - keep), None))
        self._prediction_count = sum(map(len, self._by_type.values()))

    def __repr__(self) -> str:
        return f"SimulationRoom({self._name}, kind={self.kind.value})"
