"""One score for a reading, from its evidence alone. Above 1 is a gap.

For each statistic, with the fitted `weights`:

    threshold = weights.threshold * exp(weights.tail * tail + weights.contexts . contexts)
    ratio     = sensitivity * size / threshold

The score is a norm of the ratios, so several near misses can make a gap. Precedent overrules them:
no reading is a deviation within the series' habit, and a scheduled one is no gap of any kind.
"""

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector.features.evidence import CONTEXT_COUNT
from collective_services.comparator.detector.features.statistics import (
    COUNT,
    ERROR,
    HELD,
    OFFSET,
    SCALED_ERROR,
    STATISTICS,
    VALUE,
    Kind,
)

#: In a norm of this order, two ratios of 0.84 make a gap.
NORM_ORDER = 4
RATIO_MAX = 1e30

SCORE = np.dtype(
    [
        ("total", "f8"),
        ("sudden", "f8"),  # of this reading's error alone
        ("stuck", "f8"),  # on one value, or near one level
        ("overstay", "f8"),
        ("cycle_rate", "f8"),
        ("known_move", "f8"),  # if it is scored as the like of a known fault
        ("leader", "i4"),  # the statistic that explains it best
        ("kind", "i4"),
    ]
)


@borrowing_kernel
def score_timing(evidence: Record, sensitivity: float, out: Record) -> None:
    """Begin a score with what time alone says."""
    out.total = out.sudden = out.known_move = out.leader = 0
    out.stuck = sensitivity * max(evidence.stuck, evidence.dwell)
    out.cycle_rate = sensitivity * evidence.cycle_rate
    out.overstay = sensitivity * evidence.overstay
    out.kind = Kind.VOLATILITY.value
    if max(out.stuck, out.overstay) > 1:
        out.kind = Kind.STUCK.value if sensitivity * evidence.stuck > 1 else Kind.DWELL.value


@borrowing_kernel
def score_sizes(evidence: Record, weights: Records, sensitivity: float, out: Record) -> None:
    """Add what the statistics say."""
    powers = best = 0.0
    for at in range(COUNT):
        ratio = min(sensitivity * _ratio(evidence, weights[at], at), RATIO_MAX)
        powers += ratio**NORM_ORDER
        if ratio > best and out.sudden <= 1:  # An error that is enough by itself needs no more.
            best, out.leader = ratio, at
        if at == SCALED_ERROR:
            out.sudden = powers ** (1 / NORM_ORDER)
    out.total = powers ** (1 / NORM_ORDER)
    if out.sudden > 1 or (out.total > 1 and max(out.stuck, out.overstay) <= 1):
        out.kind = _kind(evidence, out.leader)


@borrowing_kernel
def _kind(evidence: Record, leader: int) -> int:
    """The leader's kind, unless the way in which the series left says otherwise."""
    kind = int(STATISTICS[leader].kind)
    if kind == Kind.DRIFT.value and evidence.is_abrupt:
        return Kind.DEVIATION.value
    return Kind.DRIFT.value if OFFSET <= leader <= VALUE and evidence.is_gradual else kind


@borrowing_kernel
def _ratio(evidence: Record, weights: Record, at: int) -> float:
    ratio = 0.0
    if evidence.sizes[at] > 0 and evidence.over_habit > 0:
        exponent = weights.tail * evidence.tails[at]
        for context in range(CONTEXT_COUNT):
            exponent += weights.contexts[context] * evidence.contexts[context]
        ratio = evidence.sizes[at] / (weights.threshold * np.exp(exponent))
    if STATISTICS[at].kind == Kind.DEVIATION.value:
        ratio = min(ratio, evidence.held_over_habit if at == HELD else evidence.over_habit)
    return float(max(ratio, evidence.missing) if at == ERROR else ratio)
