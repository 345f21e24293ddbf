import doctest
import json

import pytest

from collective_ai import trust as trust_module
from collective_ai.runtime.times import DAY_SECONDS
from collective_ai.trust import Trust, apportion


def judged(*claims, context="offers"):
    trust = Trust()
    for held_up in claims:
        trust.record("south", context, held_up, now=0)
    return trust


def test_the_worked_examples():
    failed, attempted = doctest.testmod(trust_module)
    assert attempted and not failed


@pytest.mark.parametrize(
    ("claims", "expected"),
    [([], 0.5), ([True], 0.6), ([False], 0.3), ([True] * 9, 0.95), ([False] * 9, 0.05)],
)
def test_claims_move_trust_within_its_bounds(claims, expected):
    assert judged(*claims).of("south", "offers", now=0) == expected


def test_overall_trust_is_weighted_by_interactions():
    trust = judged(True, True, True)
    trust.record("south", "votes", False, now=0)
    assert trust.of("south", now=0) == pytest.approx((3 * 0.8 + 0.3) / 4)
    assert trust.of("south", "handoffs", now=0) == 0.5


@pytest.mark.parametrize(("claims", "distance"), [([True] * 4, 0.4), ([False] * 2, -0.4)])
def test_idle_trust_decays_toward_neutral(claims, distance):
    later = judged(*claims).of("south", now=10 * DAY_SECONDS)
    assert later == pytest.approx(0.5 + distance * 0.98**10)


def test_a_stranger_is_judged_by_referrals_until_it_has_a_record():
    trust = judged(*[True] * 4)
    trust.refer("south", {"west": 0.8})
    trust.refer("east", {"west": 0.2})
    trust.refer("west", {"west": 1.0})
    expected = 0.35 + 0.3 * (0.9 * 0.8 + 0.5 * 0.2) / 2
    assert trust.of("west", now=0) == pytest.approx(expected)
    assert trust.record("west", "votes", True, now=0) == pytest.approx(expected + 0.1)


def test_trust_and_its_reasons_survive_json():
    trust = judged(True, False)
    trust.refer("south", {"west": 0.9})
    loaded = Trust.from_dict(json.loads(json.dumps(trust.to_dict())))
    assert loaded.changes("south") == trust.changes("south")
    for peer in ("south", "west"):
        assert loaded.of(peer, now=1e6) == trust.of(peer, now=1e6) != 0.5


def test_what_whole_shares_leave_goes_to_the_most_trusted():
    assert apportion(5, {"a": 0.5, "b": 0.6, "c": 0.5}) == {"a": 1, "b": 3, "c": 1}
