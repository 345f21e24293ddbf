import doctest

import pytest

from collective_ai import consensus
from collective_ai.consensus import Ballot, Outcome, Strategy, Vote, VoteRefusedError, decide


def votes(*sides):
    """Each side is a decision, or a decision and a confidence."""
    pairs = (side if isinstance(side, tuple) else (side, 1.0) for side in sides)
    return [Vote(f"voter{number}", *pair) for number, pair in enumerate(pairs)]


def test_the_worked_example():
    failed, attempted = doctest.testmod(consensus)
    assert attempted and not failed


@pytest.mark.parametrize(
    ("strategy", "sides", "outcome"),
    [
        (Strategy.WEIGHTED_VOTE, [("a", 0.9), ("b", 0.4), ("b", 0.4)], Outcome.ACCEPTED),
        (Strategy.WEIGHTED_VOTE, [("a", 0.3), ("b", 0.1), ("b", 0.2)], Outcome.DEADLOCK),
        (Strategy.WEIGHTED_VOTE, "aabcd", Outcome.DEADLOCK),
        (Strategy.WEIGHTED_VOTE, "abc", Outcome.ESCALATE_TO_HUMAN),
        (Strategy.WEIGHTED_VOTE, [("a", 0), ("a", 0)], Outcome.ESCALATE_TO_HUMAN),
        (Strategy.QUORUM, [("a", 0.1), ("a", 0.1), "b"], Outcome.ACCEPTED),
        (Strategy.QUORUM, "aabb", Outcome.DEADLOCK),
        (Strategy.QUORUM, "abc", Outcome.ESCALATE_TO_HUMAN),
        (Strategy.CONFIDENCE_THRESHOLD, [("a", 0.6), ("a", 0.8), ("b", 0.9)], Outcome.ACCEPTED),
        (Strategy.CONFIDENCE_THRESHOLD, [("a", 0.4), ("a", 0.4)], Outcome.DEADLOCK),
        (Strategy.CONFIDENCE_THRESHOLD, [("a", 0.3), ("a", 0.4)], Outcome.ESCALATE_TO_HUMAN),
        (Strategy.UNANIMOUS, ["a", "a", None], Outcome.ACCEPTED),
        (Strategy.UNANIMOUS, "aab", Outcome.ESCALATE_TO_HUMAN),
        (Strategy.UNANIMOUS, "abc", Outcome.DEADLOCK),
        *((strategy, ["a", None, None], Outcome.INSUFFICIENT_VOTES) for strategy in Strategy),
    ],
)
def test_outcomes(strategy, sides, outcome):
    result = decide(votes(*sides), strategy=strategy)
    assert result.outcome is outcome
    assert result.decision == ("a" if outcome is Outcome.ACCEPTED else None)


def test_one_trusted_voter_outweighs_two_distrusted_ones():
    trust = {"voter0": 0.9, "voter1": 0.2, "voter2": 0.2}
    assert decide(votes(*"abb"), trust).decision == "a"
    assert decide(votes(*"abb"), trust, Strategy.QUORUM).decision == "b"


def test_a_ballot_refuses_second_late_and_stray_votes():
    ballot = Ballot(options=("a", "b"), deadline=10)
    ballot.cast(Vote("north", "a"), now=10)
    for vote, now, cause in [
        (Vote("north", "b"), 5, "already voted"),
        (Vote("south", "a"), 11, "after the deadline"),
        (Vote("south", "c"), 5, "not one of"),
    ]:
        with pytest.raises(VoteRefusedError, match=cause):
            ballot.cast(vote, now=now)
    assert ballot.result().outcome is Outcome.INSUFFICIENT_VOTES


@pytest.mark.parametrize("confidence", [-0.1, 1.1, float("nan")])
def test_confidence_is_a_fraction(confidence):
    with pytest.raises(ValueError, match="confidence"):
        Vote("north", "a", confidence)
