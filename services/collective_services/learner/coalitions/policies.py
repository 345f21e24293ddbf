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
from collective_services.learner.coalitions.moments import Block, Moments, correlations
from collective_services.learner.coalitions.values import GAIN_MIN, Value

#: A score this near to zero changes nothing.
TOLERANCE = 1e-3
#: Prune: what is explained anew must take this share off a member's error.
NEW_GAIN_MIN = 0.02
MARGINAL_VALUE_MIN = 0.25
#: Magnitude: a copy adds no distinct member, but rounding could say that it does.
DISTINCT_MIN = 0.002


class MembershipTest(NamedTuple):
    """One series, and the coalition without it."""

    moments: Moments
    value: Value
    others: Block
    series: int

    @property
    def together(self) -> Block:
        return tuple(sorted((*self.others, self.series)))


Policy: TypeAlias = Callable[[MembershipTest], float]


def wants(policy: Policy, test: MembershipTest, is_member: bool) -> bool:
    """Whether the series is a member from now on."""
    score = policy(test)
    return score > 0 if math.isfinite(score) and abs(score) > TOLERANCE else is_member


def prune(test: MembershipTest) -> float:
    """It explains something of a member that no other member does."""
    before, together = test.moments.gains(test.others), test.together
    after = dict(zip(together, test.moments.gains(together), strict=True))
    return max(after[m] - gain for m, gain in zip(test.others, before, strict=True)) - NEW_GAIN_MIN


def threshold(test: MembershipTest) -> float:
    """Its marginal value passes a threshold."""
    return test.value(test.together) - test.value(test.others) - MARGINAL_VALUE_MIN


def magnitude(test: MembershipTest) -> float:
    """It raises the effective number of distinct members."""
    before, after = (test.moments.similarity(each) for each in (test.others, test.together))
    return values.magnitude(after) - values.magnitude(before) - DISTINCT_MIN


def active_inference(test: MembershipTest) -> float:
    """It lowers expected free energy: expected error, less what trying it would teach."""
    return _free_energy(test.moments, test.others) - _free_energy(test.moments, test.together)


def _free_energy(moments: Moments, block: Block) -> float:
    """In nats. There is most to learn where the two parts of history disagree."""
    if len(block) < 2:
        return 0.0
    expected_error = sum(GAIN_MIN - gain for gain in moments.gains(block))
    disagreement = (
        correlations(moments.fitted, block) - correlations(moments.held_out, block)
    ) ** 2
    left_unexplained = np.exp(-2 * np.array(moments.gains(block)))
    return expected_error - float(np.log1p(disagreement.sum(axis=1) / left_unexplained).sum() / 2)


POLICIES: dict[PolicyName, Policy] = {
    "prune": prune,
    "threshold": threshold,
    "magnitude": magnitude,
    "active_inference": active_inference,
}
