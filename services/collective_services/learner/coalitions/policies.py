"""Who joins a coalition and who leaves it.

A policy scores a series against the other members. Above zero it belongs with them, and below zero
it does not. `wants` is the one place where a score becomes a decision.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from collective_ai.runtime.settings.coalitions import PolicyName
from collective_services.learner.coalitions import values
from collective_services.learner.coalitions.evidence import Block, Evidence, correlations
from collective_services.learner.coalitions.values import GAIN_MIN, Value

#: A score this near to zero changes nothing.
TOLERANCE = 1e-3
#: Prune: what is explained anew must take this share off a member's error.
NEW_GAIN_MIN = 0.02
MARGINAL_VALUE_MIN = 0.25
#: Magnitude: a copy adds no distinct member, but rounding could say that it does.
DISTINCT_MIN = 0.002


class Case(NamedTuple):
    """One series, and the coalition without it."""

    evidence: Evidence
    value: Value
    others: Block
    series: int

    @property
    def together(self) -> Block:
        return tuple(sorted((*self.others, self.series)))


Policy: TypeAlias = Callable[[Case], float]


def wants(policy: Policy, case: Case, is_member: bool) -> bool:
    """Whether the series is a member from now on."""
    score = policy(case)
    return score > 0 if math.isfinite(score) and abs(score) > TOLERANCE else is_member


def prune(case: Case) -> float:
    """It explains something of a member that no other member does."""
    before, together = case.evidence.gains(case.others), case.together
    after = dict(zip(together, case.evidence.gains(together), strict=True))
    return max(after[m] - gain for m, gain in zip(case.others, before, strict=True)) - NEW_GAIN_MIN


def threshold(case: Case) -> float:
    """Its marginal value passes a threshold."""
    return case.value(case.together) - case.value(case.others) - MARGINAL_VALUE_MIN


def magnitude(case: Case) -> float:
    """It raises the effective number of distinct members."""
    before, after = (case.evidence.similarity(each) for each in (case.others, case.together))
    return values.magnitude(after) - values.magnitude(before) - DISTINCT_MIN


def active_inference(case: Case) -> float:
    """It lowers expected free energy: expected error, less what trying it would teach."""
    return _free_energy(case.evidence, case.others) - _free_energy(case.evidence, case.together)


def _free_energy(evidence: Evidence, block: Block) -> float:
    """In nats. There is most to learn where the two parts of history disagree."""
    if len(block) < 2:
        return 0.0
    expected_error = sum(GAIN_MIN - gain for gain in evidence.gains(block))
    doubt = (correlations(evidence.fitted, block) - correlations(evidence.held_out, block)) ** 2
    left_unexplained = np.exp(-2 * np.array(evidence.gains(block)))
    return expected_error - float(np.log1p(doubt.sum(axis=1) / left_unexplained).sum() / 2)


POLICIES: dict[PolicyName, Policy] = {
    "prune": prune,
    "threshold": threshold,
    "magnitude": magnitude,
    "active_inference": active_inference,
}
