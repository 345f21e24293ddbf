"""A room: it predicts, observes, and queues the gaps between the two."""

from __future__ import annotations

import math
import threading
import time
from collections import deque
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import Any, TypedDict, Unpack

from collective_ai.core.address import RoomAddress, RoomKind
from collective_ai.core.arguments import require_instance, require_number, require_text
from collective_ai.core.compare import (
    DEFAULT_HORIZON_SECONDS,
    DEFAULT_TOLERANCE,
)
from collective_ai.core.focus import FocusQueue
from collective_ai.core.gap import GapSignal, gap_of
from collective_ai.core.open_predictions import OpenPrediction, OpenPredictions, opened
from collective_ai.core.outcome import Outcome, judge, outcome_of
from collective_ai.core.prediction import TMinusEvent
from collective_ai.core.statement import new_prediction_id, statement_of

OBSERVATIONS_MAX = 10_000
PREDICTIONS_MAX = 20_000


class PredictionOptions(TypedDict, total=False):
    """They mean what they do in a prediction that is published."""

    predictor: str
    prediction_id: str
    due: float
    lower: float
    upper: float
    probability: float
    tolerance: float
    abs_tolerance: float
    page: bool  # a room pages nobody, but the same call must suit the client


def _with_options(
    bare: OpenPrediction, more: PredictionOptions, now: float
) -> tuple[OpenPrediction, dict[str, Any]]:
    """The prediction, checked, and what it has beyond the fields of a `TMinusEvent`."""
    if unknown := more.keys() - PredictionOptions.__annotations__:
        raise TypeError(f"predict() takes no argument {min(unknown)!r}")
    stated = {key: each for key, each in more.items() if each is not None}
    statement = statement_of({**bare, "prediction_id": new_prediction_id(), **stated})
    return opened(statement, now), {key: each for key, each in statement.items() if key not in bare}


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
        self._by_type: dict[str, OpenPredictions] = {}
        self._prediction_count = 0
        self._observed: deque[tuple[Any, ...]] = deque(maxlen=OBSERVATIONS_MAX)
        self._outcomes: deque[tuple[Any, ...]] = deque(maxlen=OBSERVATIONS_MAX)

    @property
    def predictions(self) -> list[TMinusEvent]:
        """The predictions that the room holds, oldest first."""
        with self._lock:
            held = [each["event"] for each in chain.from_iterable(self._by_type.values())]
        return sorted(held, key=attrgetter("predicted_at"))

    @property
    def observations(self) -> list[dict[str, Any]]:
        """A note of each recent observation, oldest first."""
        with self._lock:
            observed = list(self._observed)
        keys = ("event_type", "value", "timestamp", "predicted", "predicted_value", "delta")
        return [dict(zip(keys, note, strict=False)) for note in observed]

    @property
    def outcomes(self) -> list[Outcome]:
        """How recent predictions turned out, oldest first. Times are epoch seconds."""
        with self._lock:
            recent = list(self._outcomes)
        return [
            outcome_of(prediction, self._name, *rest) | {"gap_id": gap_id}
            for prediction, *rest, gap_id in recent
        ]

    def predict(
        self,
        event_type: str,
        predicted_value: Any = None,
        confidence: float | None = None,
        horizon_seconds: float = DEFAULT_HORIZON_SECONDS,
        context: dict[str, Any] | None = None,
        **more: Unpack[PredictionOptions],
    ) -> TMinusEvent:
        """Say what observations of this type will be, from now until the horizon, or at `due`.

        It replaces the same predictor's earlier one for the same time.
        """
        if type(horizon_seconds) not in (float, int):
            horizon_seconds = require_number("horizon_seconds", horizon_seconds)
        if not 0 < horizon_seconds < math.inf:
            raise ValueError(f"horizon_seconds must be positive and finite, not {horizon_seconds}")
        now, options = time.time(), None
        new: OpenPrediction = {
            "predictor": self._name,
            "predicted_value": predicted_value,
            "confidence": confidence,  # type: ignore[typeddict-item]
            "horizon_seconds": horizon_seconds,
            "until": (event_time := now + horizon_seconds),
            "size": 1,
        }
        if more:
            new, options = _with_options(new, more, now)
            event_time = new.get("due", new["until"])
        event = new["event"] = TMinusEvent(
            new["predictor"],
            event_type,
            new["predicted_value"],
            new["confidence"],
            now,
            event_time,
            context,
            options,
        )
        new["context"] = event.context
        with self._lock:
            if self._prediction_count == PREDICTIONS_MAX:
                self._make_space(now)
            self.lamport += 1
            if (predictions := self._by_type.get(event_type)) is None:
                predictions = self._by_type[event_type] = OpenPredictions()
            self._prediction_count += 1 - predictions.put(new)
        return event

    def withdraw(
        self,
        event_type: str,
        prediction_id: str | None = None,
        *,
        predictor: str | None = None,
        due: float | None = None,
    ) -> list[TMinusEvent]:
        """Take back a predictor's open predictions of a type: all, or those of an id or a time."""
        require_text("event_type", event_type)
        scope = {"predictor": predictor or self._name, "prediction_id": prediction_id, "due": due}
        withdrawal = statement_of(scope | {"withdraw": True})
        with self._lock:
            if (predictions := self._by_type.get(event_type)) is None:
                return []
            size = predictions.held["size"]
            withdrawn = predictions.withdraw(withdrawal, time.time())
            self._recount(event_type, predictions, size)
        return [each["event"] for each in withdrawn]

    def observe(
        self, event_type: str, actual_value: Any, timestamp: float | None = None
    ) -> GapSignal | None:
        """Judge each predictor's prediction by a value; queue the gaps, and return the worst."""
        require_text("event_type", event_type)
        at = time.time() if timestamp is None else require_number("timestamp", timestamp)
        note: tuple[Any, ...] = (event_type, actual_value, at, False)
        worst = None
        with self._lock:
            for prediction in self._answered(event_type, at):
                is_hit, delta = judge(prediction, actual_value, self.tolerance)
                gap = None if is_hit else self._queue_gap(prediction, actual_value, delta)
                prediction["is_answered"], kind = True, "hit" if is_hit else "miss"
                gap_id = gap and gap.gap_id
                self._outcomes.append(
                    (prediction, event_type, at, kind, actual_value, delta, gap_id)
                )
                if worst is None or (gap and gap.focus_score > worst.focus_score):
                    predicted = prediction["predicted_value"]
                    worst, note = gap, (event_type, actual_value, at, True, predicted, delta)
            self._observed.append(note)
        return worst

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

    def _answered(self, event_type: str, at: float) -> list[OpenPrediction]:
        """A room has no timer, so only a later observation shows that one went unanswered."""
        if (predictions := self._by_type.get(event_type)) is None:
            return []
        size = predictions.held["size"]
        answered, passed = predictions.answer(at)
        for each in passed:
            self._outcomes.append((each, event_type, each["event"].event_time, "unanswered", None))
        if predictions.held["size"] != size:
            self._recount(event_type, predictions, size)
        return answered

    def _queue_gap(self, prediction: OpenPrediction, actual: Any, delta: float) -> GapSignal:
        self.gaps.add(gap := gap_of(self._name, prediction["event"], actual, delta))
        return gap

    def _recount(self, event_type: str, predictions: OpenPredictions, size_before: int) -> None:
        self._prediction_count += predictions.held["size"] - size_before
        if not predictions.held["size"]:
            del self._by_type[event_type]

    def _make_space(self, now: float) -> None:
        """Free a quarter of the space or more, so that this is rare, losing what matters least.

        Expired predictions go first, then the furthest due of the busiest event types, so that one
        flood spares the other types. Only if each type has just one do the oldest types go.
        """
        keep, by_type = PREDICTIONS_MAX * 3 // 4, {}
        for name, predictions in self._by_type.items():
            if live := [each for each in predictions if each["until"] >= now]:
                by_type[name] = sorted(live, key=itemgetter("until"))
        share = max(map(len, by_type.values()), default=0)
        while share > 1 and sum(map(len, by_type.values())) > keep:
            share = share * 3 // 4
            for live in by_type.values():
                del live[share:]
        by_type = dict(islice(by_type.items(), max(0, len(by_type) - keep), None))
        kept = set(map(id, chain.from_iterable(by_type.values())))
        self._by_type = {name: self._by_type[name] for name in by_type}
        for predictions in self._by_type.values():
            predictions.remove(lambda each: id(each) not in kept)
        self._prediction_count = len(kept)

    def __repr__(self) -> str:
        return f"SimulationRoom({self._name}, kind={self.kind.value})"
