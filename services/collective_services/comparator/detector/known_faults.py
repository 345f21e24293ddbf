"""Departures that an operator has judged to be real faults. Their like is never learned away.

A fault that keeps coming is taken in by the envelopes, the habit, the schedules and the forecast.
So its like is measured against two things that learn next to nothing from a brief departure: the
hour's usual range, and the level of the latest readings.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.protocol.commands import KnownFault
from collective_services.comparator.detector.features import cycles, evidence, precedent
from collective_services.comparator.detector.features.statistics import LEVEL, VALUE, Kind

#: A series can outgrow a fault. No move within this many of its mean errors is like one.
ORDINARY_ERRORS = 8.0
#: The forecast learns a job, so that even its third run is remembered at only this share.
RUN_SHARE = 0.5

#: For a rise, and then for a fall. Zeros where no fault is known.
KNOWN_FAULTS = np.dtype(
    [
        ("least", "f4", 2),  # the move from which a reading is like the fault
        ("threshold", "f4", 2),  # the move that was just a gap at that time
    ]
)


def watch(state: Record, fault: KnownFault, local_since: float) -> None:
    """Unless the series had often gone as far before: its jobs would all be taken for the fault."""
    past = state["baseline"]["precedent"]["past"]
    had_ended = past["start"] + past["minutes"] < local_since // 60
    shares = past["size"][had_ended] / fault["least"]
    if shares.max(initial=0) < 1 or np.count_nonzero(shares >= RUN_SHARE) < precedent.RUNS_MIN:
        known, side = state["known_faults"], int(fault["least"] < 0)
        known["least"][side], known["threshold"][side] = abs(fault["least"]), fault["threshold"]


@borrowing_kernel
def overrule(
    known: Record, baseline: Record, forecast: Record, rule: Record, score: Record
) -> None:
    """Score the like of a known fault as it was scored then. If one fails to come, all is well."""
    if not (known.least[0] or known.least[1]):
        return
    move, foreseen = _move_to(baseline, forecast.observed), _move_to(baseline, forecast.predicted)
    if _is_like(known, baseline, move) and evidence.is_wanted(rule, move):
        cycles.forget(baseline.cycles)  # Or the end of a recurring fault would be a gap.
        ratio = abs(move) / known.threshold[int(move < 0)]
        if ratio > score.total:
            score.total, score.sudden, score.known_move = ratio, ratio, move
            score.leader, score.kind = VALUE, Kind.DEVIATION.value
    elif _is_like(known, baseline, foreseen) and abs(move) < known.threshold[int(foreseen < 0)]:
        score.total = score.sudden = 0.0


@borrowing_kernel
def _move_to(baseline: Record, value: float) -> float:
    hours, level = baseline.usual, baseline.envelopes[LEVEL].value
    position = value - hours.table.centre
    return float(position - min(max(position, min(hours.low, level)), max(hours.high, level)))


@borrowing_kernel
def _is_like(known: Record, baseline: Record, move: float) -> bool:
    least = known.least[int(move < 0)]
    return bool(least > 0 and abs(move) >= max(least, ORDINARY_ERRORS * baseline.noise))
