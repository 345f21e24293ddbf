"""Learns how often a series reports, and so how long to wait for it.

Only a steady series is waited for: one that reports now and then, or on change, owes nothing.
Steadiness is learned from event time, so that history teaches it at any speed.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: Two steps keep the beat if neither is more than this many times the other.
BEAT_RATIO_MAX = 1.5
#: Steps that come at random keep the beat one time in five; a sender that loses a tenth, four.
STEADY_SHARE_MIN, STEADY_STEPS_MIN, STEADY_MEMORY_STEPS = 0.7, 12, 64
CADENCE_RATE = 0.25
#: The wait is the longest of: so many steps, so many of the longest pauses, and a floor that
#: forgives a fast sender's hiccup.
WAIT_STEPS, WAIT_PAUSES, WAIT_SECONDS_MIN = 5, 3, 10.0
#: A pause is forgotten after this many times its length of steady reporting.
PAUSE_MEMORY = 16
#: Two silences this long and alike in length are a schedule, such as nights or weekends.
BREAK_SECONDS_MIN = 3600

PACE = np.dtype(
    [
        ("due", "f8"),  # the arrival time at which to speak of its silence; infinite for never
        ("heard", "f8"),  # the arrival time from which the wait counts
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
def learn_step(pace: Record, step: float, lag: float, can_be_off: bool) -> None:
    """`step` is the time since the last reading by its timestamps, and `lag` by its arrival."""
    usual_wait = _usual_wait(pace)
    if step <= usual_wait:
        pause = max(step, lag)  # A sender that batches is late by arrival alone.
    elif can_be_off:
        pause = 0.0
    else:
        is_break = step >= BREAK_SECONDS_MIN and _in_beat(step, pace.last_break)
        pause = step if is_break or not _is_steady(pace) else 0.0
        if step >= BREAK_SECONDS_MIN:
            pace.last_break = step
    pace.longest_pause = max(pause, pace.longest_pause - min(step, usual_wait) / PAUSE_MEMORY)

    if pace.cadence == 0:
        pace.cadence = step
    else:
        in_beat = _in_beat(step, pace.step)
        pace.steps = min(pace.steps + 1, STEADY_MEMORY_STEPS)
        pace.steady_share += (in_beat - pace.steady_share) / pace.steps
        if in_beat:
            pace.cadence += CADENCE_RATE * (step - pace.cadence)
    pace.step = step


@borrowing_kernel
def learn_value(pace: Record, value: float, is_state: bool) -> None:
    """A state that never repeats, or a number that only flips, may be sent on change alone."""
    repeats = pace.values > 0 and value == pace.value
    roams = pace.values == 2 and value != pace.value_before and not is_state
    pace.on_a_timer |= repeats or roams
    pace.value_before, pace.value, pace.values = pace.value, value, min(pace.values + 1, 2)


@borrowing_kernel
def wait_seconds(pace: Record) -> float:
    return _usual_wait(pace) if pace.on_a_timer and _is_steady(pace) else np.inf


@borrowing_kernel
def _usual_wait(pace: Record) -> float:
    return float(max(WAIT_STEPS * pace.cadence, WAIT_PAUSES * pace.longest_pause, WAIT_SECONDS_MIN))


@borrowing_kernel
def _is_steady(pace: Record) -> bool:
    return bool(pace.steps >= STEADY_STEPS_MIN and pace.steady_share >= STEADY_SHARE_MIN)


@borrowing_kernel
def _in_beat(first: float, second: float) -> bool:
    return first <= BEAT_RATIO_MAX * second and second <= BEAT_RATIO_MAX * first
