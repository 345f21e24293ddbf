"""One series' record in the detector, and the changes of regime that are made to it.

A record of zeros is a new series.
"""

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.forecasting import first_readings
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector import departure, known_faults, recovery
from collective_services.comparator.detector.features import blocks, statistics, usual
from collective_services.comparator.detector.features.envelope import FALL, RISE
from collective_services.comparator.detector.lifecycle import Phase

DETECTOR = np.dtype(
    [
        ("phase", "i8"),
        ("known_faults", known_faults.KNOWN_FAULTS),
        ("baseline", statistics.BASELINE),
        ("departure", departure.DEPARTURE),
        ("shift", recovery.ORIGIN),  # of the earliest departure that has settled
        ("table_before_shift", usual.TABLE),
        ("noise_before_shift", "f4"),  # 0 if no shift has changed it
    ],
    align=True,
)


@borrowing_kernel
def is_departed(state: Record) -> bool:
    return bool(state.phase == Phase.DEPARTED or state.phase == Phase.SHIFTED_AND_DEPARTED)


@borrowing_kernel
def settle(state: Record, forecast: Record) -> None:
    """Judge the series as it now is, and remember how it was before its first shift."""
    baseline, origin, shift = state.baseline, state.departure.origin, state.shift
    if state.phase == Phase.DEPARTED:
        recovery.begin(shift, origin.since, origin.level)
        shift.kind, shift.noise = origin.kind, origin.noise
        shift.shift = shift.mean_distance = origin.mean_distance
        usual.copy(baseline.usual.table, state.table_before_shift)
        state.noise_before_shift = origin.noise
    _adopt_level(baseline, origin)
    is_noisier = forecast.noise > recovery.NOISE_FACTOR_MAX * baseline.noise > 0
    if origin.noise > 0 or (is_noisier and not statistics.is_mostly_flat(baseline)):
        state.noise_before_shift = state.noise_before_shift or baseline.noise
        blocks.adopt_noise(baseline, np.float64(forecast.noise))


@borrowing_kernel
def _adopt_level(baseline: Record, origin: Record) -> None:
    level = baseline.repeats.value - origin.distance + origin.mean_distance
    blocks.adopt_level(baseline, level, np.float64(origin.mean_distance))


@borrowing_kernel
def undo_shift(state: Record) -> None:
    """Judge the series as it was before a shift from which it has returned."""
    baseline = state.baseline
    usual.copy(state.table_before_shift, baseline.usual.table)
    blocks.adopt_level(baseline, baseline.usual.table.centre, 0.0)
    if state.noise_before_shift > 0:
        blocks.adopt_noise(baseline, np.float64(state.noise_before_shift))


@borrowing_kernel
def restart_warm_up(baseline: Record) -> None:
    baseline.readings = first_readings.COUNT
    for at in range(statistics.COUNT):
        baseline.envelopes[at].units[RISE] = baseline.envelopes[at].units[FALL] = 0.0


@borrowing_kernel
def accept_level(states: Records, row: int) -> None:
    """Take the series' present level as normal, and forget its departures without a finding."""
    state, baseline = states[row], states[row].baseline
    if is_departed(state):
        _adopt_level(baseline, state.departure.origin)
        blocks.latch(baseline)
        if state.departure.is_stuck:
            baseline.repeats.changes = 0  # It is a set-point, until it is seen to move again.
    state.phase = Phase.NORMAL.value


def relearn_errors(states: Records, row: int) -> None:
    """Learn anew how large the forecast's errors are. The other statistics go on judging."""
    states["baseline"]["envelopes"][row, : statistics.VALUE] = 0
