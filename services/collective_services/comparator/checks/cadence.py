"""Learns how often a series reports, and so how long to wait for its next reading.

Only a steady series is waited for: one that reports irregularly, or only on change, is never
missing. Steadiness is learned from event time, so replayed history teaches it at any speed.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: A step is the time between two readings. Two steps are alike within this ratio.
REGULAR_RATIO_MAX = 1.5
#: A series is steady if this share of its steps are like the one before. Random arrivals reach
#: 0.2, and a regular sender that loses a tenth of its readings 0.8.
STEADY_SHARE_MIN, STEADY_STEPS_MIN, STEADY_MEMORY_STEPS = 0.7, 12, 64
CADENCE_RATE = 0.25
#: The wait is the longest of: so many steps, so many of the longest pauses, and a floor that
#: lets a fast sender stall briefly.
WAIT_STEPS, WAIT_PAUSES, WAIT_SECONDS_MIN = 5, 3, 10.0
#: A pause is forgotten after this many times its length of steady reporting.
PAUSE_MEMORY = 16
#: Two absences this long and alike in length are a schedule, such as nights or weekends.
BREAK_SECONDS_MIN = 3600

CADENCE = np.dtype(
    [
        ("due", "f8"),  # the arrival time at which to report it missing; infinite for never
        ("last_arrival", "f8"),  # the arrival time from which the wait counts
        ("ts", "f8"),
        ("value", "f8"),  # the latest valid one
        ("value_before", "f8"),
        ("readings", "i8"),
        ("wait", "f4"),  # this and the next four are seconds
        ("cadence", "f4"),
        ("step", "f4"),
        ("longest_pause", "f4"),
        ("last_break", "f4"),
        ("steady_share", "f4"),
        ("steps", "u1"),  # up to STEADY_MEMORY_STEPS
        ("values", "u1"),  # up to 2
        ("on_a_timer", "?"),  # it has shown that it does not report only on change
        ("silent", "?"),
        ("was_off", "?"),
    ],
    align=True,
)


@borrowing_kernel
def learn_step(timing: Record, step: float, lag: float, can_be_off: bool) -> None:
    """`step` is the time since the last reading by its timestamps, and `lag` by its arrival."""
    usual_wait = _usual_wait(timing)
    if step <= usual_wait:
        pause = max(step, lag)  # A sender that batches is late by arrival alone.
    elif can_be_off:
        pause = 0.0
    else:
        is_break = step >= BREAK_SECONDS_MIN and _are_alike(step, timing.last_break)
        pause = step if is_break or not _is_steady(timing) else 0.0
        if step >= BREAK_SECONDS_MIN:
            timing.last_break = step
    timing.longest_pause = max(pause, timing.longest_pause - min(step, usual_wait) / PAUSE_MEMORY)

    if timing.cadence == 0:
        timing.cadence = step
    else:
        is_regular = _are_alike(step, timing.step)
        timing.steps = min(timing.steps + 1, STEADY_MEMORY_STEPS)
        timing.steady_share += (is_regular - timing.steady_share) / timing.steps
        if is_regular:
            timing.cadence += CADENCE_RATE * (step - timing.cadence)
    timing.step = step


@borrowing_kernel
def learn_value(timing: Record, value: float, is_state: bool) -> None:
    """A state that never repeats, or a number that only flips, may be sent on change alone."""
    repeats = timing.values > 0 and value == timing.value
    takes_third_value = timing.values == 2 and value != timing.value_before and not is_state
    timing.on_a_timer |= repeats or takes_third_value
    timing.value_before, timing.value, timing.values = (
        timing.value,
        value,
        min(timing.values + 1, 2),
    )


@borrowing_kernel
def wait_seconds(timing: Record) -> float:
    return _usual_wait(timing) if timing.on_a_timer and _is_steady(timing) else np.inf


@borrowing_kernel
def _usual_wait(timing: Record) -> float:
    return float(
        max(WAIT_STEPS * timing.cadence, WAIT_PAUSES * timing.longest_pause, WAIT_SECONDS_MIN)
    )


@borrowing_kernel
def _is_steady(timing: Record) -> bool:
    return bool(timing.steps >= STEADY_STEPS_MIN and timing.steady_share >= STEADY_SHARE_MIN)


@borrowing_kernel
def _are_alike(first: float, second: float) -> bool:
    return first <= REGULAR_RATIO_MAX * second and second <= REGULAR_RATIO_MAX * first
