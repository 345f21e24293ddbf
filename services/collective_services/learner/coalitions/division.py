"""Divides a panel's series into coalitions: the search proposes, and the policy decides."""

import math
from collections.abc import Sequence

from collective_ai.runtime.forecasting.relations import MEMBERS_MAX
from collective_services.learner.coalitions import exact
from collective_services.learner.coalitions.evidence import Block, Evidence
from collective_services.learner.coalitions.policies import Case, Policy, wants
from collective_services.learner.coalitions.population import good_division
from collective_services.learner.coalitions.values import Value
from collective_services.learner.jobs import Job, Worked

#: A new division must be worth this much more than the one in use, or coalitions would churn.
IMPROVEMENT_MIN = 1.05
#: A series that the search left alone is offered to so many coalitions.
OFFERS_MAX = 3
KNOWN_SAVING = 0.8
_WORK_PER_SUBSET, _WORK_PER_CASE = 10.0, 20.0


def divide(
    evidence: Evidence, value: Value, policy: Policy, in_use: Sequence[Block], turns: int
) -> Job[list[Block]]:
    """The coalitions, without the series that are alone."""
    proposed: list[Block] = []
    for series in evidence.components():
        known = [block for block in in_use if set(series).issuperset(block) and value(block) > 0]
        if len(series) <= exact.SERIES_MAX:
            found = exact.best_division(series, value, MEMBERS_MAX)
            yield Worked(_WORK_PER_SUBSET * 2 ** len(series))
        else:
            neighbours = {each: evidence.neighbours[each] for each in series}
            # Less is left to find where most series already have a place.
            wanted = math.ceil(turns * (1 - KNOWN_SAVING * sum(map(len, known)) / len(series)))
            found = yield from good_division(neighbours, value, MEMBERS_MAX, known, wanted)
        is_better = sum(map(value, found)) > IMPROVEMENT_MIN * sum(map(value, known))
        proposed += [block for block in (found if is_better else known) if len(block) > 1]
    return (yield from _Hearing(evidence, value, policy, in_use).decide(proposed))


class _Hearing:
    """Puts each member of the proposed coalitions to the policy, and then each series left over."""

    def __init__(
        self, evidence: Evidence, value: Value, policy: Policy, in_use: Sequence[Block]
    ) -> None:
        self._evidence, self._value, self._policy = evidence, value, policy
        self._partners = {member: set(block) for block in in_use for member in block}

    def decide(self, proposed: list[Block]) -> Job[list[Block]]:
        homes: dict[int, Block] = {}
        for block in proposed:
            kept = self._sift(block)
            homes |= dict.fromkeys(kept, kept)
            yield Worked(_WORK_PER_CASE * len(block))
        for series, neighbours in enumerate(self._evidence.neighbours):
            if series in homes or not neighbours:
                continue
            near = dict.fromkeys(homes[each] for each in neighbours if each in homes)
            offers = [self._case(block, series) for block in near if len(block) < MEMBERS_MAX]
            for case in offers[:OFFERS_MAX]:
                if self._value(case.together) > 0 and self._belongs(case):
                    homes |= dict.fromkeys(case.together, case.together)
                    break
            yield Worked(_WORK_PER_CASE * len(offers[:OFFERS_MAX]))
        return sorted(set(homes.values()))

    def _sift(self, block: Block) -> Block:
        """The least well predicted is heard first. Nothing is left if the rest have no value."""
        for _, series in sorted(zip(self._evidence.gains(block), block, strict=True)):
            others = tuple(each for each in block if each != series)
            if others and not self._belongs(self._case(others, series)):
                block = others
        return block if self._value(block) > 0 else ()

    def _case(self, others: Block, series: int) -> Case:
        return Case(self._evidence, self._value, others, series)

    def _belongs(self, case: Case) -> bool:
        is_member = not self._partners.get(case.series, set()).isdisjoint(case.others)
        return wants(self._policy, case, is_member)
