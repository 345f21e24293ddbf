"""Tells counters from gauges, and turns a counter's readings into rates.

A series that nobody declared is taken for a counter once it has only risen for most of its life.
The guess is withdrawn at the first fall that no reset explains.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: Noise rises this often in a row about once in 10**25 tries.
RISES_MIN = 24
#: Levels and temperatures also climb for a while. Counts are whole, and others must prove more.
FRACTIONAL_RISE_SECONDS_MIN = 3 * 3600
#: The rise must be this many times as long as all that came before it.
RISE_TO_PAST_MIN = 4
#: A reset or a wrap lands far below the last value; a draining tank does not.
RESET_SHARE_MAX = 0.5

COUNTER = np.dtype(
    [
        ("base_value", "f8"),  # the reading from which the next rate is measured
        ("base_ts", "f8"),
        ("before_reset", "f8"),  # the value before the reset just seen, else 0
        ("rising_since", "f8"),
        ("readings", "u4"),
        ("readings_before_rise", "u4"),
        ("rises", "u4"),
        ("fractional", "?"),
        ("is_counter", "?"),
        ("declared", "?"),
    ],
    align=True,
)


@borrowing_kernel
def looks_like_counter(counter: Record, ts: float, value: float) -> bool:
    """Take in a reading of an undeclared series, and guess."""
    counter.fractional |= value != np.floor(value)
    fell = value < counter.base_value and not _is_reset(counter, value)
    if fell or value < 0 or counter.readings == 0:
        counter.rises, counter.readings_before_rise, counter.rising_since = 0, counter.readings, ts
    elif value > counter.base_value:
        counter.rises += 1
    return bool(
        counter.rises >= RISES_MIN
        and counter.readings >= (1.0 + RISE_TO_PAST_MIN) * counter.readings_before_rise
        and (
            counter.is_counter
            or not counter.fractional
            or ts - counter.rising_since >= FRACTIONAL_RISE_SECONDS_MIN
        )
    )


@borrowing_kernel
def _is_reset(counter: Record, value: float) -> bool:
    after_a_rise = counter.rises >= RISES_MIN and counter.before_reset == 0
    return bool(after_a_rise and value < RESET_SHARE_MAX * counter.base_value)


@borrowing_kernel
def advance(counter: Record, ts: float, value: float) -> float:
    """Move on to a reading. Returns the rise per second, or NaN where that cannot be known."""
    rise, seconds = value - counter.base_value, ts - counter.base_ts
    is_first = counter.readings == 0
    counter.readings += 1
    if counter.is_counter and seconds == 0 and rise >= 0 and not is_first:
        return np.nan  # This rise will count in the next interval that has a length.
    was_dropout = 0 < counter.before_reset <= value
    counter.before_reset = counter.base_value if rise < 0 else 0.0
    counter.base_value, counter.base_ts = value, ts
    if is_first or was_dropout or rise < 0 or not counter.is_counter:
        return np.nan
    return float(rise / seconds)
