"""Divides a panel's series into coalitions: the search proposes, and the policy decides."""

import math
from collections.abc import Sequence

from collective_ai.runtime.settings.coalitions import MEMBERS_MAX
from collective_services.learner.coalitions import exact
from collective_services.learner.coalitions.moments import Block, Moments
from collective_services.learner.coalitions.policies import MembershipTest, Policy, wants
from collective_services.learner.coalitions.population import good_division
from collective_services.learner.coalitions.values import Value
from collective_services.learner.jobs import Job, WorkDone

#: A new division must be worth this much more than the one in use, or coalitions would churn.
IMPROVEMENT_MIN = 1.05
#: A series that the search left alone is offered to so many coalitions.
OFFERS_MAX = 3
KNOWN_SAVING = 0.8
_WORK_PER_SUBSET, _WORK_PER_TEST = 10.0, 20.0


def divide(
    moments: Moments, value: Value, policy: Policy, in_use: Sequence[Block], turns: int
) -> Job[list[Block]]:
    """The coalitions, without the series that are alone."""
    proposed: list[Block] = []
    for series in moments.components():
        known = [block for block in in_use if set(series).issuperset(block) and value(block) > 0]
        if len(series) <= exact.SERIES_MAX:
            found = exact.best_division(series, value, MEMBERS_MAX)
            yield WorkDone(_WORK_PER_SUBSET * 2 ** len(series))
        else:
            neighbours = {each: moments.neighbours[each] for each in series}
            # Less is left to find where most series already have a place.
            wanted = math.ceil(turns * (1 - KNOWN_SAVING * sum(map(len, known)) / len(series)))
            found = yield from good_division(neighbours, value, MEMBERS_MAX, known, wanted)
        is_better = sum(map(value, found)) > IMPROVEMENT_MIN * sum(map(value, known))
        proposed += [block for block in (found if is_better else known) if len(block) > 1]
    return (yield from _MembershipReview(moments, value, policy, in_use).decide(proposed))


class _MembershipReview:
    """Puts each member of the proposed coalitions to the policy, and then each series left over."""

    def __init__(
        self, moments: Moments, value: Value, policy: Policy, in_use: Sequence[Block]
    ) -> None:
        self._evidence, self._value, self._policy = moments, value, policy
        self._partners = {member: set(block) for block in in_use for member in block}

    def decide(self, proposed: list[Block]) -> Job[list[Block]]:
        coalition_of: dict[int, Block] = {}
        for block in proposed:
            kept = self._drop_misfits(block)
            coalition_of |= dict.fromkeys(kept, kept)
            yield WorkDone(_WORK_PER_TEST * len(block))
        for series, neighbours in enumerate(self._evidence.neighbours):
            if series in coalition_of or not neighbours:
                continue
            near = dict.fromkeys(coalition_of[each] for each in neighbours if each in coalition_of)
            offers = [self._test(block, series) for block in near if len(block) < MEMBERS_MAX]
            for test in offers[:OFFERS_MAX]:
                if self._value(test.together) > 0 and self._belongs(test):
                    coalition_of |= dict.fromkeys(test.together, test.together)
                    break
            yield WorkDone(_WORK_PER_TEST * len(offers[:OFFERS_MAX]))
        return sorted(set(coalition_of.values()))

    def _drop_misfits(self, block: Block) -> Block:
        """Tests the least well predicted first. Nothing is left if the rest have no value."""
        for _, series in sorted(zip(self._evidence.gains(block), block, strict=True)):
            others = tuple(each for each in block if each != series)
            if others and not self._belongs(self._test(others, series)):
                block = others
        return block if self._value(block) > 0 else ()

    def _test(self, others: Block, series: int) -> MembershipTest:
        return MembershipTest(self._evidence, self._value, others, series)

    def _belongs(self, test: MembershipTest) -> bool:
        is_member = not self._partners.get(test.series, set()).isdisjoint(test.others)
        return wants(self._policy, test, is_member)
