"""A good division of many series: a seeded search by a population of candidates.

In its turn, a candidate offers each series a block: the one that it has in the best division so
far, the one in the candidate's own best, or one at random. Values add up over blocks, so each move
can be judged alone, and only those that lose little are made.
"""

import random
from collections.abc import Iterable, Sequence

from collective_services.learner.coalitions.moments import Block
from collective_services.learner.coalitions.values import Value
from collective_services.learner.jobs import Job, WorkDone

CANDIDATES = 3
FROM_BEST, FROM_OWN_BEST = 0.4, 0.3
#: A move may lose this much at first, and nothing by the end, so a candidate can leave a dead end.
LOSS_AT_START = 0.2
_WORK_PER_MOVE, _MOVES_PER_STEP = 6.0, 128


class Candidate:
    """A division, as each series' block."""

    def __init__(self, series: Sequence[int], blocks: Iterable[Block], value: Value) -> None:
        self._value = value
        self.blocks: dict[int, Block] = {each: (each,) for each in series}
        self.total = sum(value((each,)) for each in series)
        for block in blocks:
            self.gather(block, 0.0)
        self.best, self.best_total = dict(self.blocks), self.total

    def gather(self, block: Block, loss_max: float) -> None:
        """Make these series a block, taking them from their own, unless that loses too much."""
        old = {self.blocks[member] for member in block}
        if block in old:
            return
        rests = (tuple(each for each in left if each not in block) for left in old)
        new = [block]
        for rest in filter(None, rests):
            new += [rest] if self._value(rest) > 0 else [(each,) for each in rest]
        change = sum(map(self._value, new)) - sum(map(self._value, old))
        if change > -loss_max:
            self.total += change
            self.blocks.update((member, each) for each in new for member in each)

    def remember(self) -> None:
        if self.total > self.best_total:
            self.best, self.best_total = dict(self.blocks), self.total


def good_division(
    neighbours: dict[int, list[int]],
    value: Value,
    size_max: int,
    start: Sequence[Block],
    turns: int,
    seed: int = 0,
) -> Job[list[Block]]:
    """Divide the keys of `neighbours`, no worse than `start`, in `turns` moves for each series."""
    series, rng = list(neighbours), random.Random(seed)
    candidates = [Candidate(series, start, value) for _ in range(CANDIDATES)]
    best = candidates[0]
    for turn in range(turns):
        candidate = candidates[turn % CANDIDATES]
        loss_max = LOSS_AT_START * max(1 - 2 * turn / turns, 0)
        rng.shuffle(series)
        for first in range(0, len(series), _MOVES_PER_STEP):
            movers = series[first : first + _MOVES_PER_STEP]
            for mover in movers:
                draw = rng.random()
                guide = best.best if draw < FROM_BEST else candidate.best
                block = guide[mover]
                # If the guide offers the block that it already has, try a random one.
                if draw >= FROM_BEST + FROM_OWN_BEST or block == candidate.blocks[mover]:
                    block = _at_random(mover, candidate, neighbours[mover], size_max, rng)
                candidate.gather(block, loss_max)
            yield WorkDone(_WORK_PER_MOVE * len(movers))
        candidate.remember()
        best = max(best, candidate, key=lambda each: each.best_total)
    return sorted(set(best.best.values()))


def _at_random(
    mover: int, candidate: Candidate, neighbours: list[int], size_max: int, rng: random.Random
) -> Block:
    """With a neighbour's block, alone or with its own partners; with that neighbour; or alone."""
    neighbour, own = rng.choice(neighbours), candidate.blocks[mover]
    if neighbour in own:
        return (mover,)
    theirs = candidate.blocks[neighbour]
    offers = [{mover, *theirs}, {mover, *theirs}, {*own, *theirs}, {mover, neighbour}]
    return tuple(sorted(rng.choice([each for each in offers if len(each) <= size_max])))
