"""Tells counters from gauges, and turns a counter's readings into rises.

A series that nobody declared is taken for a counter once it has only risen for most of its life,
or from the start if it has the hint of one. It may then fall now and again: to a reset, by a small
correction, or once by a real drop. Any other fall withdraws the guess, and the hint for good.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.smoothing import rate_after
from collective_ai.runtime.kernels import borrowing_kernel

#: Noise rises this often in a row about once in 10**25 tries.
RISES_MIN = 24
#: Fewer will do if the series has done nothing else, and then starts again from zero.
WRAP_AFTER_RISES, HINTED_WRAP_AFTER_RISES = 6, 2
#: One will do if it falls from this many times that rise.
WRAP_FROM_RISES = 1000.0
#: Levels and temperatures also climb for a while. Counts are whole, and others must prove more.
FRACTIONAL_RISE_SECONDS_MIN = 3 * 3600
#: The rise must be this many times as long as all that came before it.
RISE_TO_PAST_MIN = 4
#: A reset or a wrap lands far below the last value; a draining tank does not.
RESET_SHARE_MAX = 0.5
#: Only a fall to within so many mean rises of zero, or this share of the last value, may come
#: often. A heap that is collected falls far too, but not that far.
RESTART_RISES, RESTART_SHARE = 4.0, 0.05
#: A step back of up to this many mean rises is a correction, as when a meter is read again.
CORRECTION_RISES, RISE_RATE = 10.0, 1 / 64
#: It follows at least so many rises and undoes at most this share of them, unlike noise or a tooth.
CORRECTION_AFTER_RISES, CORRECTION_SHARE = 8, 0.5

COUNTER = np.dtype(
    [
        ("base_value", "f8"),  # the reading from which the next rate is measured
        ("base_ts", "f8"),
        ("before_reset", "f8"),  # the value before the fall just seen, else 0
        ("rising_since", "f8"),
        ("readings", "u4"),
        ("readings_before_rise", "u4"),
        ("rises", "u4"),
        ("readings_at_drop", "u4"),
        ("mean_rise", "f4"),
        ("rises_since_fall", "u1"),  # up to RISES_MIN
        ("fractional", "?"),
        ("is_counter", "?"),
        ("declared", "?"),
    ],
    align=True,
)


@borrowing_kernel
def looks_like_counter(counter: Record, ts: float, value: float, is_hinted: bool) -> bool:
    """Take in a reading of an undeclared series, and guess."""
    counter.fractional |= value != np.floor(value)
    rises_needed = HINTED_WRAP_AFTER_RISES if is_hinted else WRAP_AFTER_RISES
    if counter.base_value > WRAP_FROM_RISES * counter.mean_rise:
        rises_needed = 1
    has_only_risen = counter.readings_before_rise == 0 and counter.rises >= rises_needed
    if has_only_risen and _has_wrapped(counter, value):
        counter.rises = max(counter.rises, RISES_MIN)
    fell = value < counter.base_value and not _excuse_fall(counter, ts, value)
    if fell or value < 0 or counter.readings == 0:
        counter.rises, counter.readings_before_rise, counter.rising_since = 0, counter.readings, ts
    elif value > counter.base_value:
        counter.rises += 1
    if is_hinted and counter.readings_before_rise == 0 and value >= 0:
        return True
    return bool(
        counter.rises >= RISES_MIN
        and counter.readings >= (1.0 + RISE_TO_PAST_MIN) * counter.readings_before_rise
        and (
            counter.is_counter
            or not counter.fractional
            or ts - counter.rising_since >= FRACTIONAL_RISE_SECONDS_MIN
            or _has_wrapped(counter, value)
        )
    )


@borrowing_kernel
def _has_wrapped(counter: Record, value: float) -> bool:
    """Whether it has just started again from zero at its old pace, which a level does not do."""
    return bool(_is_reset(counter, value) and 0 < value <= 2 * counter.mean_rise)


@borrowing_kernel
def _excuse_fall(counter: Record, ts: float, value: float) -> bool:
    """Whether a counter might fall like this."""
    if counter.before_reset != 0:
        return False
    is_reset = counter.rises >= RISES_MIN and _is_reset(counter, value)
    near_zero = max(RESTART_RISES * counter.mean_rise, RESTART_SHARE * counter.base_value)
    if _is_correction(counter, value) or (is_reset and value <= near_zero):
        return True
    if not counter.is_counter or (counter.rises_since_fall < RISES_MIN and not is_reset):
        return False
    # A drop in the middle of long growth is judged as one. A second soon after is a sawtooth.
    is_rare = counter.readings >= (1.0 + RISE_TO_PAST_MIN) * counter.readings_at_drop
    counter.readings_at_drop = counter.readings
    return bool(is_rare and (is_reset or ts - counter.rising_since >= FRACTIONAL_RISE_SECONDS_MIN))


@borrowing_kernel
def _is_reset(counter: Record, value: float) -> bool:
    return bool(value < RESET_SHARE_MAX * counter.base_value)


@borrowing_kernel
def _is_correction(counter: Record, value: float) -> bool:
    rises = min(CORRECTION_RISES, CORRECTION_SHARE * counter.rises_since_fall)
    is_small = counter.base_value - value <= rises * counter.mean_rise
    return bool(is_small and counter.rises_since_fall >= CORRECTION_AFTER_RISES)


@borrowing_kernel
def advance(counter: Record, ts: float, value: float) -> tuple[float, float]:
    """Move on to a reading. Returns a counter's rise, NaN if unknown, and the seconds it took."""
    rise, seconds = value - counter.base_value, ts - counter.base_ts
    is_first = counter.readings == 0
    counter.readings += 1
    if counter.is_counter and seconds == 0 and rise >= 0 and not is_first:
        return np.nan, 1.0  # This rise will count in the next interval that has a length.
    is_unknown = is_first or 0 < counter.before_reset <= value or not counter.is_counter
    if rise < 0:
        is_unknown |= (
            counter.declared or _is_reset(counter, value) or _is_correction(counter, value)
        )
        counter.rises_since_fall = 0
    elif rise > 0 and not is_first:
        counter.mean_rise += rate_after(counter.rises, RISE_RATE) * (rise - counter.mean_rise)
        counter.rises_since_fall += counter.rises_since_fall < RISES_MIN
    counter.before_reset = counter.base_value if rise < 0 else 0.0
    counter.base_value, counter.base_ts = value, ts
    return np.nan if is_unknown else float(rise), float(seconds)
