"""The best division of a few series, by the shapes that a division can have."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations

from collective_services.learner.coalitions.moments import Block
from collective_services.learner.coalitions.values import Value

#: Every subset is valued, so the cost doubles with each series.
SERIES_MAX = 8


def best_division(series: Sequence[int], value: Value, size_max: int) -> list[Block]:
    """Every series is in one block. A value that is not finite rules a block out."""
    ranked: dict[int, list[tuple[float, Block]]] = {}
    for size in range(1, min(len(series), size_max) + 1):
        valued = ((value(block), block) for block in combinations(sorted(series), size))
        ranked[size] = sorted((each for each in valued if math.isfinite(each[0])), reverse=True)
    peaks = {size: blocks[0][0] if blocks else -math.inf for size, blocks in ranked.items()}
    best_total = -math.inf
    best: list[Block] = [(each,) for each in series]

    def bound(shape: tuple[int, ...]) -> float:
        return sum(peaks[size] for size in shape)

    def fill(shape: tuple[int, ...], free: set[int], total: float, chosen: list[Block]) -> None:
        nonlocal best_total, best
        if not shape:
            best_total, best = total, chosen
            return
        rest = bound(shape[1:])
        for worth, block in ranked[shape[0]]:
            if total + worth + rest <= best_total:
                return
            is_repeat = chosen and len(chosen[-1]) == len(block) and block < chosen[-1]
            if free.issuperset(block) and not is_repeat:
                fill(shape[1:], free.difference(block), total + worth, [*chosen, block])

    for shape in sorted(shapes(len(series), size_max), key=bound, reverse=True):
        if bound(shape) <= best_total:
            break
        fill(shape, set(series), 0.0, [])
    return sorted(best)


def shapes(total: int, part_max: int) -> Iterator[tuple[int, ...]]:
    """The integer partitions of `total`, largest part first."""
    if not total:
        yield ()
    for first in range(min(total, part_max), 0, -1):
        for rest in shapes(total - first, first):
            yield first, *rest
