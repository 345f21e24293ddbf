"""Readings, skew, disorder, limits, modes, operators and restarts, mixed from a seed.

`tests/harness/invariants/oracle.py` holds what must be true. `benchmarks.resilience.invariants`
runs fresh seeds for a given time, and with `--show SEED` lists the moves of one that fails.
"""

from collections import Counter

import pytest

from collective_services.comparator.checks.limits import LimitCheck
from collective_services.comparator.stats import PartitionStats
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.tracking.dispatch import AlertDispatcher
from tests.harness.invariants.oracle import Violation
from tests.harness.invariants.scenario import INCIDENT_VERBS, Scenario

SEEDS = range(14)


def test_the_invariants_hold():
    seen = Counter()
    for seed in SEEDS:
        print("seed", seed)
        seen += Scenario(seed).run()
    reasons = {"late", "repeated", "while_off", "invalid"}
    actions = {*INCIDENT_VERBS, "silence", "retire", "undo"}
    assert seen.keys() >= {"pages", "breaching readings", *reasons, *actions}


def count_without_the_last(self, frame, rows, forecasts, count=PartitionStats.count):
    return count(self, frame, rows[:-1], forecasts)


@pytest.mark.parametrize(
    ("invariant", "part", "method", "broken"),
    [
        ("breach", LimitCheck, "check", lambda *_: ()),
        ("silence", OperatorRules, "_silence", lambda *_: None),
        ("resolves", AlertDispatcher, "closed", lambda *_: None),
        ("counts", PartitionStats, "count", count_without_the_last),
    ],
)
def test_each_invariant_fails_on_a_broken_product(invariant, part, method, broken, monkeypatch):
    monkeypatch.setattr(part, method, broken)
    with pytest.raises(Violation, match=f"^{invariant}:"):
        for seed in SEEDS:
            Scenario(seed).run()
