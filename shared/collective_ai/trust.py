"""How far to believe each peer or predictor, learned from how its claims held up.

>>> trust = Trust()
>>> trust.record("south", "offers", held_up=True, reason="passed a backtest", now=0)
0.6
>>> trust.record("south", "votes", held_up=False, now=0)
0.3
>>> trust.of("south", now=0)
0.45

`now` is in seconds on the caller's clock, such as `time.time()`.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, astuple, dataclass
from statistics import fmean
from typing import Any, Self

from collective_ai.runtime.times import DAY_SECONDS

NEUTRAL = 0.5
LOWEST, HIGHEST = 0.05, 0.95  # nobody is beyond doubt or beyond redemption
REWARD, PENALTY = 0.1, 0.2  # so a peer must be right two times in three to gain
NEUTRAL_CLAIMS = 10  # a track record starts as if with this many of middling merit
DECAY_PER_DAY = 0.02
STRANGER_BASE, STRANGER_SPAN = 0.35, 0.3
CHANGES_KEPT = 50  # per peer
DIGITS = 12  # so that 0.5 - 0.2 meets a threshold of 0.3


@dataclass(frozen=True, slots=True)
class TrustChange:
    """One move of trust, and its reason."""

    ts: float
    context: str
    before: float
    after: float
    reason: str


@dataclass(frozen=True, slots=True)
class _Standing:
    score: float
    interactions: int
    updated: float

    def at(self, now: float) -> float:
        idle_days = max(0.0, now - self.updated) // DAY_SECONDS
        return NEUTRAL + (self.score - NEUTRAL) * float((1 - DECAY_PER_DAY) ** idle_days)


class Trust:
    """Trust per peer and context. A context is any label, such as "offers" or "votes"."""

    def __init__(self) -> None:
        self._standings: dict[str, dict[str, _Standing]] = {}
        self._changes: dict[str, deque[TrustChange]] = {}
        self._referrals: dict[str, dict[str, float]] = {}

    def of(self, peer: str, context: str | None = None, *, now: float) -> float:
        """Trust in one context, or overall: the mean weighted by interactions.

        A peer with no record at all is judged by its referrals, if it has any.
        """
        standings = self._standings.get(peer)
        if not standings:
            score = self._as_stranger(peer, now)
        elif context is None:
            scores = [standing.at(now) for standing in standings.values()]
            score = fmean(scores, [standing.interactions for standing in standings.values()])
        else:
            score = standings[context].at(now) if context in standings else NEUTRAL
        return round(score, DIGITS)

    def record(
        self, peer: str, context: str, held_up: bool, reason: str = "", *, now: float
    ) -> float:
        """Note whether a claim of `peer` held up, and return the new trust in that context."""
        before = self.of(peer, context, now=now)
        moved = before + (REWARD if held_up else -PENALTY)
        after = round(min(HIGHEST, max(LOWEST, moved)), DIGITS)
        standing = _Standing(after, self.interactions(peer, context) + 1, now)
        self._standings.setdefault(peer, {})[context] = standing
        changes = self._changes.setdefault(peer, deque(maxlen=CHANGES_KEPT))
        changes.append(TrustChange(now, context, before, after, reason))
        return after

    def rate(self, peer: str, context: str, merit: float, claims: int, *, now: float) -> None:
        """Set trust from a whole track record, where `record` follows the last few claims.

        `merit` is 1 at best, and a half if no better than a guess. Few claims move trust little.
        """
        score = NEUTRAL + (merit - NEUTRAL) * claims / (claims + NEUTRAL_CLAIMS)
        standing = _Standing(min(HIGHEST, max(LOWEST, score)), max(claims, 1), now)
        self._standings.setdefault(peer, {})[context] = standing

    def refer(self, referrer: str, opinions: Mapping[str, float]) -> None:
        """Replace what `referrer` says of its own trust in others."""
        for peer, score in opinions.items():
            if not 0.0 <= score <= 1.0:
                raise ValueError(f"trust in {peer} must be between 0 and 1, not {score}")
        self._referrals[referrer] = {p: score for p, score in opinions.items() if p != referrer}

    def interactions(self, peer: str, context: str | None = None) -> int:
        """How many claims of `peer` were judged, in one context or in all."""
        standings = self._standings.get(peer, {})
        return sum(s.interactions for name, s in standings.items() if context in (None, name))

    def changes(self, peer: str) -> list[TrustChange]:
        """The latest moves of trust in `peer`, oldest first."""
        return list(self._changes.get(peer, ()))

    def to_dict(self) -> dict[str, Any]:
        """Everything known, as JSON data."""
        return {
            "standings": {
                peer: {context: astuple(standing) for context, standing in standings.items()}
                for peer, standings in self._standings.items()
            },
            "changes": {peer: list(map(asdict, kept)) for peer, kept in self._changes.items()},
            "referrals": {peer: dict(opinions) for peer, opinions in self._referrals.items()},
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        trust = cls()
        for peer, standings in data["standings"].items():
            trust._standings[peer] = {name: _Standing(*row) for name, row in standings.items()}
        for peer, changes in data["changes"].items():
            trust._changes[peer] = deque((TrustChange(**c) for c in changes), maxlen=CHANGES_KEPT)
        for referrer, opinions in data["referrals"].items():
            trust.refer(referrer, opinions)
        return trust

    def _as_stranger(self, peer: str, now: float) -> float:
        # A referrer who is itself a stranger counts as neutral, so referrals never chain.
        vouched = [
            (self.of(referrer, now=now) if referrer in self._standings else NEUTRAL) * said[peer]
            for referrer, said in self._referrals.items()
            if peer in said
        ]
        return STRANGER_BASE + STRANGER_SPAN * fmean(vouched) if vouched else NEUTRAL


def apportion(work: int, trust: Mapping[str, float]) -> dict[str, int]:
    """Split units of work in proportion to trust: whole shares first, the rest to the most trusted.

    >>> apportion(10, {"north": 0.9, "south": 0.5, "west": 0.2})
    {'north': 6, 'south': 3, 'west': 1}
    """
    total = sum(trust.values())
    if not total:
        return dict.fromkeys(trust, 0)
    shares = {peer: int(round(work * score / total, DIGITS)) for peer, score in trust.items()}
    shares[max(sorted(trust), key=trust.__getitem__)] += work - sum(shares.values())
    return shares
