"""Warm starts: a young series borrows the shape of an older one with the same event type."""

from typing import TYPE_CHECKING, TypedDict

import numpy as np

from collective_ai.families import Model, Readings
from collective_ai.runtime.names import split_name
from collective_services.learner.browse import kinship
from collective_services.learner.jobs import AskSiblings, Job
from collective_services.learner.refit.borrowing import try_model
from collective_services.learner.refit.periods import DAY_SECONDS, WEEK_SECONDS
from collective_services.learner.refit.refit import Choice
from collective_services.learner.versions import Origin

if TYPE_CHECKING:
    from collective_services.learner.core import Learner

# By then a series has seen each day of the week twice, and can fit its own.
YOUNG_SECONDS = 2 * WEEK_SECONDS
# A lender is at least a day old, and so many times as old as the borrower.
SENIORITY = 2
LOANS_MAX = 3
_SHAPES_KEPT = 32


class Loan(TypedDict):
    name: str
    kinship: int
    age_seconds: float
    model: Model


class Siblings:
    def __init__(self, learner: "Learner") -> None:
        self._learner = learner
        # New series come in crowds, and all ask the same few lenders.
        self._shapes: dict[tuple[str, float], Model | None] = {}

    def lend(self, name: str, age_seconds: float) -> Job[list[Loan]]:
        """The shapes of this partition's best lenders: nearest in the room tree, then oldest."""
        studies, names = self._learner.studies, self._learner.table.names
        ages = studies["last_ts"] - studies["first_ts"]
        senior = ages >= max(DAY_SECONDS, SENIORITY * age_seconds)
        rows = (senior & ~studies["has_modes"]).nonzero()[0]
        shared = kinship(names, rows, name)
        rows, shared = rows[shared >= 0], shared[shared >= 0]
        lenders = [
            (names[rows[at]], int(shared[at]), float(ages[rows[at]]))
            for at in np.lexsort((-ages[rows], -shared))[:LOANS_MAX]
        ]
        loans: list[Loan] = []
        for lender, nearness, age in lenders:
            if lender != name and (model := (yield from self._shape(lender, age))):
                loans.append(
                    {"name": lender, "kinship": nearness, "age_seconds": age, "model": model}
                )
        return loans

    def borrow(
        self, name: str, readings: Readings, active: Model | None
    ) -> Job[tuple[Choice, Origin] | None]:
        """The sibling's shape that backtests best on this series, if any passes."""
        if not self._learner.settings.learner.warm_start or readings.span_seconds >= YOUNG_SECONDS:
            return None
        loans: list[Loan] = yield AskSiblings(name, readings.span_seconds)
        loans.sort(key=lambda loan: (-loan["kinship"], -loan["age_seconds"]))
        passed: list[tuple[Choice, Origin]] = []
        for loan in loans[:LOANS_MAX]:
            trial = yield from try_model(readings, loan["model"], active)
            if trial.verdict == "PASS" and trial.choice:
                room, event_type = split_name(loan["name"])
                origin = {"kind": "sibling", "room": room, "event_type": event_type}
                passed.append((trial.choice, origin))
        return max(passed, key=lambda found: found[0].gain, default=None)

    def _shape(self, lender: str, age_seconds: float) -> Job[Model | None]:
        key = lender, age_seconds // DAY_SECONDS
        if key not in self._shapes:
            self._shapes[key] = yield from self._learner.shape_of(lender)
            if len(self._shapes) > _SHAPES_KEPT:
                del self._shapes[next(iter(self._shapes))]
        return self._shapes[key]
