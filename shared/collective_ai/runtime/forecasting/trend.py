"""Tells a lasting trend from a swing, a shift or a random walk, and measures its slope.

A window holds the means of the latest blocks of time. Each is compared with the one `lag` blocks
before it, which cancels any cycle of that length. There is a trend if nearly all those changes
agree. One shift, such as a drop in the middle of growth, disturbs only `lag + 1` of them: too few
to start a trend, and too few to end one.
"""

from typing import Any

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: A change agrees with the median change if it is within this share of it.
AGREEMENT_TOLERANCE = 0.6
#: A trend starts when this share of the changes agree, and lasts while the second share do.
START_SHARE, KEEP_SHARE = 0.85, 0.5
#: Fewer changes than this agree too often by chance, unless the steps between blocks agree too.
CHANGES_MIN = 4
#: With a lag of this many blocks, their mean is sure enough to show a trend that single ones hide.
NOISY_LAG_MIN = 7
_UNKNOWN = np.inf


def window_dtype(blocks: int) -> np.dtype[Any]:
    return np.dtype(
        [
            ("base", "f8"),  # the first reading, from which the means are offsets
            ("end_ts", "f8"),  # of the open block
            ("total", "f8"),  # of its readings
            ("readings", "u4"),
            ("slope", "f4"),  # per second; 0 while there is no trend
            ("means", "f4", blocks),  # newest first
        ]
    )


@borrowing_kernel
def follow(window: Record, ts: float, value: float, block_seconds: float, lag: int) -> None:
    """Take in a reading. `window.slope` changes only when that closes a block."""
    if window.readings == 0:
        window.base, window.end_ts, window.total = value, ts + block_seconds, 0.0
        window.means[:] = _UNKNOWN
    elif ts >= window.end_ts:
        _close_block(window, ts, block_seconds)
        change = _lasting_change(window, lag)
        if change == 0 and lag >= NOISY_LAG_MIN:
            change = _lasting_mean_change(window, lag)
        window.slope = change / (lag * block_seconds)
    window.total += value - window.base
    window.readings += 1


@borrowing_kernel
def swing(window: Record, block_seconds: float, lag: int) -> float:
    """The range of the latest `lag` blocks about the trend."""
    low, high = np.inf, -np.inf
    for at in range(lag):
        if window.means[at] != _UNKNOWN:
            level = window.means[at] + at * block_seconds * window.slope
            low, high = min(low, level), max(high, level)
    return max(high - low, 0.0)


@borrowing_kernel
def travel_left(window: Record, lag: int) -> float:
    """How much further a trend goes if it keeps slowing, as a body does that warms; or infinity."""
    newer, older = abs(mean_change(window, 0, lag, lag)), abs(mean_change(window, lag, lag, lag))
    if not newer < older:
        return np.inf
    kept = newer / older  # of its speed, in `lag` blocks
    return float(newer * kept / -np.log(kept))


@borrowing_kernel
def restart(window: Record) -> None:
    window.readings, window.slope = 0, 0.0


@borrowing_kernel
def _close_block(window: Record, ts: float, block_seconds: float) -> None:
    means, passed = window.means, 1 + (ts - window.end_ts) // block_seconds
    shift = int(min(passed, len(means) + 1))
    for at in range(len(means) - 1, -1, -1):
        means[at] = means[at - shift] if at >= shift else _UNKNOWN
    if shift <= len(means):
        means[shift - 1] = window.total / window.readings
    window.end_ts += passed * block_seconds
    window.total, window.readings = 0.0, 0


@borrowing_kernel
def _lasting_change(window: Record, lag: int) -> float:
    """The trend's change over `lag` blocks, or 0."""
    median = _median_change(window, lag)
    known = agreeing = newest = oldest = 0
    total = 0.0
    for at in range(len(window.means) - lag):
        change = _change(window, at, lag)
        known += np.isfinite(change)
        if _agrees(change, median):
            newest, oldest = newest if agreeing else at, at
            agreeing, total = agreeing + 1, total + change
    if agreeing < 2:
        return 0.0
    if window.slope * median > 0:
        lasts = agreeing >= KEEP_SHARE * known and newest <= lag + 1
    else:
        is_no_shift = agreeing >= CHANGES_MIN and oldest - newest > lag
        lasts = agreeing >= START_SHARE * known and newest <= lag + 1
        lasts = lasts and (is_no_shift or _agrees(lag * _median_change(window, 1), median))
    return total / agreeing if lasts else 0.0


@borrowing_kernel
def _lasting_mean_change(window: Record, lag: int) -> float:
    """The same from whole cycles. All must agree for a trend to start, and one for it to last."""
    cycles = len(window.means) // lag - 1
    mean, agreeing = mean_change(window, 0, cycles * lag, lag), 0
    for cycle in range(cycles):
        agreeing += _agrees(mean_change(window, cycle * lag, lag, lag), mean)
    lasts = agreeing >= (1 if window.slope * mean > 0 else cycles)
    return mean if lasts and window.means[-1] != _UNKNOWN else 0.0


@borrowing_kernel
def mean_change(window: Record, first: int, count: int, lag: int) -> float:
    """Of `count` changes from the `first` newest back; NaN if none is known."""
    total = known = 0.0
    for at in range(first, first + count):
        change = _change(window, at, lag)
        if np.isfinite(change):
            total, known = total + change, known + 1
    return total / known


@borrowing_kernel
def _agrees(change: float, median: float) -> bool:
    return abs(change - median) < AGREEMENT_TOLERANCE * abs(median)


@borrowing_kernel
def _change(window: Record, at: int, lag: int) -> float:
    """Not finite if either block had no reading."""
    return float(np.float64(window.means[at]) - window.means[at + lag])


@borrowing_kernel
def _median_change(window: Record, lag: int) -> float:
    count = len(window.means) - lag
    for at in range(count):
        candidate = _change(window, at, lag)
        if not np.isfinite(candidate):
            continue
        known = below = above = 0
        for other in range(count):
            change = _change(window, other, lag)
            is_known = np.isfinite(change)
            known += is_known
            below += is_known & (change < candidate)
            above += is_known & (change > candidate)
        if 2 * max(below, above) <= known:
            return candidate
    return 0.0
