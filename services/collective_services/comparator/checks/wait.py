"""How long to wait for a series' next reading, from its cadence and the pauses that it makes.

Only a steady series is waited for: one that reports irregularly, or only on change, is never
missing. The predictor says which it is.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.smoothing import are_alike
from collective_ai.runtime.forecasting.status import IRREGULAR, STEADY
from collective_ai.runtime.kernels import borrowing_kernel

#: wait = max(WAIT_STEPS × step, WAIT_PAUSES × longest pause, WAIT_SECONDS_MIN). The floor lets a
#: fast sender stall briefly.
WAIT_STEPS, WAIT_PAUSES, WAIT_SECONDS_MIN = 5, 3, 10.0
#: A pause is forgotten after this many times its length of steady reporting.
PAUSE_MEMORY = 16
#: A pause from before the series was steady may only be the time between a test and the real
#: start. It is forgotten unless there is another within this many steps.
UNPROVEN_STEPS = 64
#: Two absences this long and alike in length are a schedule, such as nights or weekends.
BREAK_SECONDS_MIN = 3600

TIMING = np.dtype(
    [
        ("due", "f8"),  # the arrival time at which to report it missing; infinite for never
        ("last_arrival", "f8"),  # the arrival time from which the wait counts
        ("ts", "f8"),
        ("value", "f8"),  # the latest valid one
        ("readings", "i8"),
        ("wait", "f4"),  # this and the next three are seconds
        ("cadence", "f4"),  # the predictor's, at the latest reading
        ("longest_pause", "f4"),
        ("last_break", "f4"),
        ("unproven_steps", "u1"),  # left until `longest_pause` is forgotten; 0 if it is proven
        ("has_value", "?"),
        ("heard_live", "?"),  # a series that only ever had history is not missed
        ("silent", "?"),
        ("was_off", "?"),
        ("is_offline", "?"),  # its source has said so, and it has not reported since
    ],
    align=True,
)


@borrowing_kernel
def learn_pause(timing: Record, step: float, lag: float, flags: int, can_be_off: bool) -> None:
    """`step` is the time since the last reading by its timestamps, and `lag` by its arrival."""
    usual_wait = _usual_wait(timing)
    if step <= usual_wait:
        pause = max(step, lag)  # A sender that batches is late by arrival alone.
    elif can_be_off:
        pause = 0.0
    else:
        is_break = step >= BREAK_SECONDS_MIN and are_alike(step, timing.last_break)
        pause = step if is_break or not flags & STEADY else 0.0
        if step >= BREAK_SECONDS_MIN:
            timing.last_break = step
    timing.longest_pause = max(pause, timing.longest_pause - min(step, usual_wait) / PAUSE_MEMORY)
    if not flags & STEADY and timing.wait == np.inf:
        timing.unproven_steps = UNPROVEN_STEPS
    elif timing.unproven_steps:
        _prove_pause(timing, pause)


@borrowing_kernel
def next_wait(timing: Record, flags: int) -> float:
    """While the predictor cannot say whether the series is steady, the wait stays as it was."""
    if flags & STEADY:
        return _usual_wait(timing)
    return np.inf if flags & IRREGULAR or timing.readings == 0 else float(timing.wait)


@borrowing_kernel
def _prove_pause(timing: Record, pause: float) -> None:
    timing.unproven_steps -= 1
    if WAIT_PAUSES * pause >= timing.longest_pause:
        timing.unproven_steps = 0
    elif timing.unproven_steps == 0:
        timing.longest_pause = pause


@borrowing_kernel
def _usual_wait(timing: Record) -> float:
    return float(
        max(WAIT_STEPS * timing.cadence, WAIT_PAUSES * timing.longest_pause, WAIT_SECONDS_MIN)
    )
