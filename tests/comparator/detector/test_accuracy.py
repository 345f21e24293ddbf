"""The detector's accuracy on everyday signals, with seeds that its weights were not fitted on."""

import numpy as np
import pytest

from tests.harness.simulations.everyday import SIGNALS
from tests.harness.timeline import Timeline

SEEDS = (100, 101)
#: A gap this many readings after a fault is still about it.
LATE_READINGS = 10
#: In 100,000 readings, noise with no variance sets about ten records, and each may be a gap.
FALSE_GAPS_MAX, FALSE_GAPS_MAX_WITH_OUTLIERS = 2, 10


def outcome(name, seed):
    """The faults that gave no gap, and the gaps that no fault explains."""
    signal = SIGNALS[name](np.random.default_rng(seed))
    every, timeline = signal.seconds[1], Timeline()
    start = timeline.now
    timeline.readings(signal.values, every)
    times = np.array([event["time"] - start for event in timeline.events if event["type"] == "gap"])
    is_false, missed = times >= signal.judged_from, 0
    for first, last in signal.faults:
        inside = (first <= times) & (times <= last + LATE_READINGS * every)
        is_false, missed = is_false & ~inside, missed + (not inside.any())
    return signal, missed, int(is_false.sum())


@pytest.fixture(scope="module")
def outcomes():
    return {name: [outcome(name, seed) for seed in SEEDS] for name in SIGNALS}


@pytest.mark.parametrize("name", SIGNALS)
def test_every_fault_is_found_with_few_false_gaps(name, outcomes):
    for signal, missed, false in outcomes[name]:
        assert missed == 0
        assert false <= (FALSE_GAPS_MAX_WITH_OUTLIERS if signal.has_outliers else FALSE_GAPS_MAX)


def test_most_signals_without_outliers_have_no_false_gap_at_all(outcomes):
    runs = [run for each in outcomes.values() for run in each]
    false = [count for signal, _, count in runs if not signal.has_outliers]
    assert np.count_nonzero(false) <= len(false) / 10
