"""Warm starts: a young series borrows the shape of an older one with the same event type."""

from collections.abc import Callable
from typing import TypedDict

import numpy as np

from collective_ai.families import Model, Readings
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.learner.browse import shared_depth
from collective_services.learner.jobs import GetSiblingShapes, Job
from collective_services.learner.refit.borrowing import try_model
from collective_services.learner.refit.refitter import ScoredModel
from collective_services.learner.refit.versions import Origin

# By then a series has seen each day of the week twice, and can fit its own.
YOUNG_SECONDS = 2 * WEEK_SECONDS
# The sibling is at least a day old, and so many times as old as the borrower.
AGE_RATIO_MIN = 2
SHAPES_MAX = 3
_SHAPES_KEPT = 32


class SiblingShape(TypedDict):
    name: str
    shared_depth: int
    age_seconds: float
    model: Model


class WarmStart:
    def __init__(self, table: SeriesTable, shape_of: Callable[[str], Job[Model | None]]) -> None:
        self._table, self._shape_of = table, shape_of
        # Cached, since new series come in groups and all ask for the same few siblings.
        self._shapes: dict[tuple[str, float], Model | None] = {}

    def sibling_shapes(self, name: str, age_seconds: float) -> Job[list[SiblingShape]]:
        """The shapes of this partition's best siblings: nearest in the room tree, then oldest."""
        stats, names = self._table.columns["stats"][: self._table.size], self._table.names
        ages = stats["last_ts"] - stats["first_ts"]
        is_older = ages >= max(DAY_SECONDS, AGE_RATIO_MIN * age_seconds)
        rows = (is_older & ~stats["has_modes"]).nonzero()[0]
        shared = shared_depth(names, rows, name)
        rows, shared = rows[shared >= 0], shared[shared >= 0]
        siblings = [
            (names[rows[at]], int(shared[at]), float(ages[rows[at]]))
            for at in np.lexsort((-ages[rows], -shared))[:SHAPES_MAX]
        ]
        shapes: list[SiblingShape] = []
        for sibling, depth, age in siblings:
            if sibling != name and (model := (yield from self._shape(sibling, age))):
                shapes.append(
                    {"name": sibling, "shared_depth": depth, "age_seconds": age, "model": model}
                )
        return shapes

    def borrow(
        self, name: str, readings: Readings, active: Model | None
    ) -> Job[tuple[ScoredModel, Origin] | None]:
        """The sibling's shape that backtests best on this series, if any passes."""
        if readings.span_seconds >= YOUNG_SECONDS:
            return None
        shapes: list[SiblingShape] = yield GetSiblingShapes(name, readings.span_seconds)
        shapes.sort(key=lambda shape: (-shape["shared_depth"], -shape["age_seconds"]))
        passed: list[tuple[ScoredModel, Origin]] = []
        for shape in shapes[:SHAPES_MAX]:
            trial = yield from try_model(readings, shape["model"], active)
            if trial.outcome == "PASS" and trial.choice:
                room, event_type = split_name(shape["name"])
                origin = {"kind": "sibling", "room": room, "event_type": event_type}
                passed.append((trial.choice, origin))
        return max(passed, key=lambda found: found[0].gain, default=None)

    def _shape(self, sibling: str, age_seconds: float) -> Job[Model | None]:
        key = sibling, age_seconds // DAY_SECONDS
        if key not in self._shapes:
            self._shapes[key] = yield from self._shape_of(sibling)
            if len(self._shapes) > _SHAPES_KEPT:
                del self._shapes[next(iter(self._shapes))]
        return self._shapes[key]
