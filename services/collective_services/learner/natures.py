"""The nature that most series of an event type have, which the predictor lends to new ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias, get_args

import numpy as np

from collective_ai.runtime.arrays import Mask
from collective_ai.runtime.forecasting.status import nature_name
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import LendNatures, LentNature
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import DAY_SECONDS

#: A level that only climbs passes for a counter, but seldom for this long.
VOTING_AGE_SECONDS = DAY_SECONDS
SHARE_MIN = 0.75
#: With these, a count takes milliseconds, and its result fits one command.
VOTERS_MAX, EVENT_TYPES_MAX = 5000, 400

Votes: TypeAlias = Mapping[str, int]  # series, by the name of their nature


def voters(table: SeriesTable) -> Mask:
    """Declared counters are left out: they come in thousands, and their like are declared too."""
    stats = table.columns["stats"][: table.size]
    is_old = stats["last_ts"] - stats["first_ts"] >= VOTING_AGE_SECONDS
    may_vote: Mask = is_old & ~stats["is_declared"]
    return may_vote


def count_votes(table: SeriesTable) -> dict[str, Counter[str]]:
    """By event type, from an even sample of one partition."""
    rows = np.flatnonzero(voters(table))
    rows = rows[:: len(rows) // VOTERS_MAX + 1]
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for row, nature in zip(rows.tolist(), table.columns["stats"]["nature"][rows], strict=True):
        votes[split_name(table.names[row])[1]][nature_name(nature)] += 1
    return votes


def usual_nature(parts: Iterable[Votes]) -> LentNature | None:
    """None if they disagree, or have a nature that a new series finds as soon by itself."""
    votes: Counter[str] = sum(map(Counter, parts), Counter())
    needed = max(SHARE_MIN * votes.total(), 1)
    return next((each for each in get_args(LentNature) if votes[each] >= needed), None)


class SiblingNatures:
    """Turns the votes of all partitions into a command, when their result has changed."""

    def __init__(self) -> None:
        self._lent: dict[str, LentNature] = {}

    def review(self, partitions: Iterable[Mapping[str, Votes]]) -> LendNatures | None:
        parts: dict[str, list[Votes]] = defaultdict(list)
        for partition in partitions:
            for event_type, votes in partition.items():
                parts[event_type].append(votes)
        found = [(key, nature) for key in sorted(parts) if (nature := usual_nature(parts[key]))]
        before, self._lent = self._lent, dict(found[:EVENT_TYPES_MAX])
        if self._lent == before:
            return None
        return {"command": "lend_natures", "source": "siblings", "natures": self._lent}
