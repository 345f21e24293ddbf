"""The runs of a job, which differ from its template: in size, in time, or by not coming at all.

A `shape` is a reading as the template would hold it, net of the centre and the level.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.learned import (
    PROBATION_RUNS,
    RECENT_BINS,
    REST_HEIGHT_SHARE,
    SLACK_BINS_MAX,
)
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel

#: A run may be larger or smaller than the template, or end sooner or later, by this share. So half
#: or double is a gap.
SIZE_SHARE = 0.4
EXCESS_RATE = 0.2
#: A run has come if this share of it was seen, beyond the band: real jobs vary much in size.
SEEN_SHARE_MIN = 0.15
PROBATION_RUNS_MAX = 16 * PROBATION_RUNS


@borrowing_kernel
def size_tolerance(model: Record, at: int) -> float:
    """How far a run may lie from this bin of the template; 0 where the job rests."""
    size = abs(model.template[at % model.bins])
    return float(SIZE_SHARE * size) if size > REST_HEIGHT_SHARE * model.height else 0.0


@borrowing_kernel
def follow_size(model: Record, residual: float, tolerance: float, width: float) -> float:
    """Learn the size of the present run. Return the part of the reading that this explains."""
    is_step, before = abs(residual) > width, np.float64(model.excess)
    model.excess = clipped(before + (1.0 if is_step else EXCESS_RATE) * residual, tolerance)
    return float(model.excess - before) if is_step else 0.0


@borrowing_kernel
def excuse_length(model: Record, at: int, shape: float, width: float) -> float:
    """The part of a reading that a run explains by ending early or late."""
    if size_tolerance(model, at) == 0:
        return _excuse_late_end(model, at, shape)
    usual, done = np.float64(model.template[at % model.bins]), _bins_alike(model, at - 1, -1, False)
    may_end = done >= (1 - SIZE_SHARE) * (done + _bins_alike(model, at, 1, False))
    has_ended = abs(shape) < max(SEEN_SHARE_MIN * abs(usual), width) and not model.is_skipping
    return float(shape - usual - model.excess) if may_end and has_ended else 0.0


@borrowing_kernel
def _excuse_late_end(model: Record, at: int, shape: float) -> float:
    late = 1 + _bins_alike(model, at - 1, -1, True)
    length = _bins_alike(model, at - late, -1, False)
    height = np.float64(model.template[(at - late - length // 2) % model.bins])
    latest = (model.highs if height > 0 else model.lows)[model.bin % RECENT_BINS]
    is_running = min(shape / height, latest / height) > SEEN_SHARE_MIN
    if not is_running or (1 - SIZE_SHARE) * (length + late) > length:
        return 0.0
    return float(clipped(shape, (1 + SIZE_SHARE) * abs(height)) - model.template[at % model.bins])


@borrowing_kernel
def _bins_alike(model: Record, first: int, step: int, is_resting: bool) -> int:
    """For how many bins from the `first` the job rests, or runs."""
    count = 0
    while count < model.bins and (size_tolerance(model, first + step * count) == 0) == is_resting:
        count += 1
    return count


@borrowing_kernel
def widen_slack(model: Record, at: int, shape: float) -> None:
    """Allow for a run that shows just beyond the slack, which a fit on a few runs sets too low."""
    slack = int(model.slack_bins)
    slack_max = min(SLACK_BINS_MAX, model.bins // 8)
    for bins in range(slack + 1, min(2 * slack + 3, slack_max) + 1):
        for near in (at - bins, at + bins):
            if abs(shape - model.template[near % model.bins]) < size_tolerance(model, near):
                model.slack_bins = min(bins + 1, slack_max)
                return


@borrowing_kernel
def is_missing(model: Record, share_seen: float, band_share: float) -> bool:
    """Count a run as come or missed. A missed one is reported only if the job is reliable."""
    has_come, is_reliable = share_seen >= max(SEEN_SHARE_MIN, band_share), model.probation == 0
    if model.is_skipping:  # This run has been counted already.
        return not has_come
    change = -1 if has_come else PROBATION_RUNS
    model.probation = min(max(model.probation + change, 0), PROBATION_RUNS_MAX)
    model.is_skipping = is_reliable and not has_come
    return bool(model.is_skipping)


@borrowing_kernel
def is_skipped_run(model: Record, at: int, shape: float, is_overdue: bool) -> bool:
    """Whether a reliable job is skipping one run, which says nothing of the next or the level."""
    size = abs(model.template[at % model.bins])
    model.is_skipping &= size_tolerance(model, at) > 0
    if is_overdue and model.probation == 0 and abs(shape) < SEEN_SHARE_MIN * size:
        model.is_skipping, model.probation = True, PROBATION_RUNS
    return bool(model.is_skipping and abs(shape) < size / 2)
