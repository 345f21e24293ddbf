"""The search for the best division, the values that it maximises, and the policies."""

import math
import random
from functools import cache
from itertools import chain

import numpy as np
import pytest

from collective_services.learner.coalitions import values
from collective_services.learner.coalitions.division import divide
from collective_services.learner.coalitions.exact import best_division, shapes
from collective_services.learner.coalitions.moments import Moments
from collective_services.learner.coalitions.policies import POLICIES, MembershipTest, wants
from collective_services.learner.coalitions.population import good_division
from tests.harness.coalition_search import brute_force, finish
from tests.harness.simulations.plants import wandering


def moments_of(sizes, strangers=2, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    drivers = [wandering(rng, 1000, 10) for _ in range(len(sizes) + strangers)]
    rows = np.repeat(drivers, [*sizes, *[1] * strangers], axis=0)
    rows += noise * rng.normal(size=rows.shape)
    return finish(Moments.of(rows, np.diff(rows, prepend=0)))[0]


def divided(moments, worth=values.gain, policy="prune", in_use=(), votes=None):
    value = values.value_of(moments, worth, votes)
    return finish(divide(moments, value, POLICIES[policy], in_use, 20))[0]


def test_shapes_are_the_integer_partitions():
    assert [len(list(shapes(n, n))) for n in range(1, 9)] == [1, 2, 3, 5, 7, 11, 15, 22]
    assert list(shapes(4, 2)) == [(2, 2), (2, 1, 1), (1, 1, 1, 1)]


@pytest.mark.parametrize("count", range(1, 9))
def test_the_exact_search_matches_brute_force(count):
    for seed in range(6):
        chance = random.Random(seed)

        @cache
        def value(block, chance=chance):
            is_ruled_out = len(block) > 1 and chance.random() < 0.2
            return -math.inf if is_ruled_out else chance.gauss(len(block), math.sqrt(len(block)))

        found = best_division(range(count), value, 8)
        assert sorted(chain(*found)) == list(range(count))
        assert sum(map(value, found)) == pytest.approx(brute_force(range(count), value))


def test_the_population_search_finds_planted_blocks_among_many_links():
    def value(block):
        homes = {member // 5 for member in block}
        return (len(block) - 1) ** 2 if len(homes) == 1 else -1.0

    neighbours = {a: [b for b in range(60) if 0 < abs(a - b) <= 6] for a in range(60)}
    found, work = finish(good_division(neighbours, value, 8, [], 60))
    assert found == [tuple(range(first, first + 5)) for first in range(0, 60, 5)]
    assert finish(good_division(neighbours, value, 8, [], 30))[1] == work / 2


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("worth", values.WORTHS.values())
def test_every_value_and_policy_keeps_machines_apart(worth, policy):
    blocks = divided(moments_of([2, 3]), worth, policy)
    assert blocks[0] == (0, 1)
    assert len(blocks) == 2
    assert set(blocks[1]) <= {2, 3, 4}


def test_a_large_machine_is_cut_into_coalitions_that_fit():
    blocks = divided(moments_of([20]))
    assert sorted(chain(*blocks)) == list(range(20))
    assert max(map(len, blocks)) <= 8


def test_a_division_in_use_is_kept_unless_another_is_clearly_better():
    in_use = [(0, 2, 4, 6, 8), (1, 3, 5, 7, 9)]
    moments = moments_of([10])
    assert divided(moments, in_use=in_use) == in_use != divided(moments)


def test_votes_against_a_member_end_its_coalition():
    moments = moments_of([2, 2])
    assert divided(moments, votes=[-1, 0, 0, 0, 0, 0]) == [(0, 1), (2, 3)]
    assert divided(moments, votes=[-4, 0, 0, 0, 0, 0]) == [(2, 3)]


@pytest.mark.parametrize(
    ("similarity", "distinct"),
    [(np.eye(3), 3), (np.ones((2, 2)), 1), (np.array([[1, 0.5], [0.5, 1]]), 4 / 3)],
)
def test_magnitude_counts_distinct_members(similarity, distinct):
    assert values.magnitude(similarity) == pytest.approx(distinct)


@pytest.mark.parametrize("score", [math.nan, math.inf, -math.inf, 1e-6, -1e-6])
@pytest.mark.parametrize("is_member", [True, False])
def test_a_tie_or_a_score_that_is_not_finite_changes_nothing(score, is_member):
    assert wants(lambda _: score, None, is_member) == is_member


def test_policies_differ_on_a_stranger_and_on_a_copy():
    def admitting(moments):
        test = MembershipTest(moments, values.value_of(moments, values.gain), (0, 1), 2)
        return {name for name, policy in POLICIES.items() if wants(policy, test, False)}

    assert admitting(moments_of([2], strangers=1)) == {"magnitude"}
    assert admitting(moments_of([3], noise=0)) == {"threshold", "active_inference"}
    assert admitting(moments_of([3])) == set(POLICIES)
