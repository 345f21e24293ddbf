"""One seed of each experiment that `benchmarks/quality/sharing.py` runs on many."""

import numpy as np

from tests.harness.peers import experiments


def test_a_new_peer_learns_sooner_with_sharing_and_no_worse_from_strangers():
    result = experiments.on_a_fleet(seed=1)
    assert result.days <= 3.5 < result.days_alone
    assert result.admitted == result.offers > 0
    assert result.caught and not result.false_gap
    assert result.unrelated_ratio <= 1.02


def test_trust_outvotes_a_liar_more_often_than_heads_do():
    by_weight, by_heads = np.mean([experiments.with_a_liar(seed, 0.8) for seed in range(3)], axis=0)
    assert by_weight > by_heads
