"""Turn several voters' opinions into one decision, or say why there is none.

>>> ballot = Ballot("Is the fault fleet-wide?")
>>> ballot.cast(Vote("north", "yes", 0.85), trust=0.9)
>>> ballot.cast(Vote("south", "yes", 0.80), trust=0.85)
>>> ballot.cast(Vote("west", "no", 0.65), trust=0.7)
>>> result = ballot.result()
>>> result.outcome.name, result.decision, round(result.measure, 4)
('ACCEPTED', 'yes', 0.7605)
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from statistics import fmean

VOTES_MIN = 2
MAJORITY = 0.5
CONFIDENT = 0.7
DEADLOCK_FROM = 0.4
MEASURE_DIGITS = 12  # so that rounding error never carries a measure across a threshold


class Strategy(StrEnum):
    """What is measured about the leading decision."""

    WEIGHTED_VOTE = "WEIGHTED_VOTE"  # its share of the weight, where weight = confidence x trust
    QUORUM = "QUORUM"  # its share of the heads
    CONFIDENCE_THRESHOLD = "CONFIDENCE_THRESHOLD"  # the mean confidence of its voters
    UNANIMOUS = "UNANIMOUS"  # how many distinct decisions there are


class Outcome(StrEnum):
    """How a question ended."""

    ACCEPTED = "ACCEPTED"
    DEADLOCK = "DEADLOCK"
    ESCALATE_TO_HUMAN = "ESCALATE_TO_HUMAN"
    INSUFFICIENT_VOTES = "INSUFFICIENT_VOTES"


class VoteRefusedError(ValueError):
    """A vote came twice, too late, or for something that is not on the ballot."""


@dataclass(frozen=True, slots=True)
class Vote:
    """One voter's answer. A `decision` of None abstains."""

    voter: str
    decision: str | None
    confidence: float = 1.0
    reason: str = ""

    def __post_init__(self) -> None:
        _require_fraction("confidence", self.confidence)


@dataclass(frozen=True, slots=True)
class Consensus:
    """The result of a vote. `leader` is the front runner, whether or not it was accepted."""

    outcome: Outcome
    strategy: Strategy
    leader: str | None
    measure: float
    weights: dict[str, float]
    votes: tuple[Vote, ...]

    @property
    def decision(self) -> str | None:
        """The leader, if it was accepted."""
        return self.leader if self.outcome is Outcome.ACCEPTED else None


def decide(
    votes: Iterable[Vote],
    trust: Mapping[str, float] | None = None,
    strategy: Strategy = Strategy.WEIGHTED_VOTE,
    quorum: float = MAJORITY,
) -> Consensus:
    """Count `votes` at once. A voter missing from `trust` has a trust of 1."""
    ballot = Ballot(strategy=strategy, quorum=quorum)
    for vote in votes:
        ballot.cast(vote, trust=(trust or {}).get(vote.voter, 1.0))
    return ballot.result()


@dataclass(slots=True)
class Ballot:
    """Collects one vote per voter, until an optional deadline on the caller's clock."""

    question: str = ""
    options: tuple[str, ...] | None = None
    strategy: Strategy = Strategy.WEIGHTED_VOTE
    quorum: float = MAJORITY
    deadline: float | None = None
    _votes: dict[str, Vote] = field(default_factory=dict, init=False)
    _trust: dict[str, float] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        _require_fraction("quorum", self.quorum)
        self.strategy = Strategy(self.strategy)

    def cast(self, vote: Vote, trust: float = 1.0, now: float | None = None) -> None:
        """Add a vote. A ballot with a deadline needs `now`."""
        _require_fraction("trust", trust)
        if self.deadline is not None:
            if now is None:
                raise TypeError("a ballot with a deadline needs the time of each vote: pass now=")
            if now > self.deadline:
                raise VoteRefusedError(f"{vote.voter} voted after the deadline")
        if vote.voter in self._votes:
            raise VoteRefusedError(f"{vote.voter} has already voted")
        if self.options is not None and vote.decision not in (None, *self.options):
            raise VoteRefusedError(f"{vote.decision!r} is not one of {self.options}")
        self._votes[vote.voter] = vote
        self._trust[vote.voter] = trust

    def result(self) -> Consensus:
        """Count the votes so far. Abstentions are listed and count for nothing."""
        votes = tuple(self._votes.values())
        sides: dict[str, list[Vote]] = {}
        for vote in votes:
            if vote.decision is not None:
                sides.setdefault(vote.decision, []).append(vote)
        weights = {
            decision: sum(vote.confidence * self._trust[vote.voter] for vote in side)
            for decision, side in sorted(sides.items())
        }
        if sum(map(len, sides.values())) < VOTES_MIN:
            return Consensus(Outcome.INSUFFICIENT_VOTES, self.strategy, None, 0.0, weights, votes)
        if self.strategy in (Strategy.QUORUM, Strategy.UNANIMOUS):
            leader = max(weights, key=lambda side: (len(sides[side]), weights[side]))
        else:
            leader = max(weights, key=lambda side: (weights[side], len(sides[side])))
        measure = round(self._measure(leader, sides, weights), MEASURE_DIGITS)
        return Consensus(self._outcome(measure), self.strategy, leader, measure, weights, votes)

    def _measure(
        self, leader: str, sides: dict[str, list[Vote]], weights: dict[str, float]
    ) -> float:
        match self.strategy:
            case Strategy.WEIGHTED_VOTE:
                total = sum(weights.values())
                return weights[leader] / total if total else 0.0
            case Strategy.QUORUM:
                return len(sides[leader]) / sum(map(len, sides.values()))
            case Strategy.CONFIDENCE_THRESHOLD:
                return fmean(vote.confidence for vote in sides[leader])
            case Strategy.UNANIMOUS:
                return float(len(sides))

    def _outcome(self, measure: float) -> Outcome:
        match self.strategy:
            case Strategy.UNANIMOUS:
                by_count = {1.0: Outcome.ACCEPTED, 2.0: Outcome.ESCALATE_TO_HUMAN}
                return by_count.get(measure, Outcome.DEADLOCK)
            case Strategy.WEIGHTED_VOTE:
                accepted = measure > MAJORITY
            case Strategy.QUORUM:
                accepted = measure > self.quorum
            case Strategy.CONFIDENCE_THRESHOLD:
                accepted = measure >= CONFIDENT
        if accepted:
            return Outcome.ACCEPTED
        return Outcome.DEADLOCK if measure >= DEADLOCK_FROM else Outcome.ESCALATE_TO_HUMAN


def _require_fraction(name: str, value: float) -> None:
    if not 0.0 <= value <= 1.0:
        raise ValueError(f"{name} must be between 0 and 1, not {value}")
