"""What a coalition is worth. A series alone is worth nothing.

A `Worth` says what each member gets from the others. It must depend on who they are: values that
merely add up over members are the same for every division.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TypeAlias

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.settings.coalitions import ValueName
from collective_services.learner.coalitions.moments import Block, Moments

Worth: TypeAlias = Callable[[Moments, Block], Sequence[float]]
Value: TypeAlias = Callable[[Block], float]

#: A member covers its cost once the others explain this share of its variance.
EXPLAINED_MIN = 0.75
GAIN_MIN = -math.log(1 - EXPLAINED_MIN) / 2
#: Of two divisions that predict equally well, the one with smaller coalitions waits for fewer.
COST_PER_PARTNER = 0.01
#: Each vote of an operator scales a member's worth by this factor, within limits.
VOTE_FACTOR, VOTES_FOR_MAX, VOTES_AGAINST_MAX = 1.5, 2, 8


def explained(gain: float) -> float:
    """A gain as a share of variance."""
    return 1 - math.exp(-2 * max(gain, -1))


def magnitude(similarity: Floats) -> float:
    """The effective number of distinct members: the sum of `w`, where `similarity @ w` is 1."""
    return float(np.linalg.lstsq(similarity, np.ones(len(similarity)), rcond=1e-9)[0].sum())


def gain(moments: Moments, block: Block) -> list[float]:
    """Favours the tightest relations."""
    return [each / GAIN_MIN for each in moments.gains(block)]


def coverage(moments: Moments, block: Block) -> list[float]:
    """Favours having many series watched, however tightly."""
    return [explained(each) / EXPLAINED_MIN for each in moments.gains(block)]


def diversity(moments: Moments, block: Block) -> list[float]:
    """Favours members that predict one another without being alike."""
    distinct = magnitude(moments.similarity(block))
    return [each * math.sqrt(max(distinct, 0)) for each in coverage(moments, block)]


WORTHS: dict[ValueName, Worth] = {"gain": gain, "coverage": coverage, "diversity": diversity}


def vote_weight(votes: int) -> float:
    return VOTE_FACTOR ** min(max(votes, -VOTES_AGAINST_MAX), VOTES_FOR_MAX)


def value_of(moments: Moments, worth: Worth, votes: Sequence[int] | None = None) -> Value:
    """The members' worth, weighted by the feedback on each, less a cost of 1 a member."""
    weights = [vote_weight(each) for each in votes or [0] * moments.size]

    @cache
    def value(block: Block) -> float:
        if len(block) < 2:
            return 0.0
        if not moments.is_connected(block):
            return -math.inf
        weight = math.prod(weights[member] for member in block)
        earned = sum(worth(moments, block))
        cost = len(block) * (1 + COST_PER_PARTNER * (len(block) - 1))
        total = min(weight, VOTE_FACTOR**VOTES_FOR_MAX) * earned - cost
        return total if math.isfinite(total) else -math.inf

    return value
