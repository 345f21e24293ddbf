"""How often a series reports, and whether it does so on a timer.

This is the one estimate of cadence: the other services read it from the forecast record. It is
learned from event time, so replayed history teaches it at any speed.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.smoothing import are_alike
from collective_ai.runtime.forecasting.status import IRREGULAR, STEADY
from collective_ai.runtime.kernels import borrowing_kernel

#: A series is steady if this share of its steps are like the one before. Random arrivals reach
#: 0.2, and a regular sender that loses a tenth of its readings 0.8.
STEADY_SHARE_MIN, STEADY_STEPS_MIN, STEADY_MEMORY_STEPS = 0.7, 12, 64
#: A regular series' cadence follows its latest steps, and changes at once after this many others.
REGULAR_RATE, NEW_CADENCE_STEPS = 0.25, 3
#: An irregular one's is its mean step, in which a long pause counts as this many steps.
IRREGULAR_RATE, PAUSE_STEPS_MAX = 0.05, 4.0

CADENCE = np.dtype(
    [
        ("value_before", "f8"),  # two readings back
        ("seconds", "f4"),
        ("step", "f4"),  # the seconds between the latest two readings
        ("steady_share", "f4"),
        ("steps", "u1"),  # up to STEADY_MEMORY_STEPS
        ("other_steps", "u1"),  # in a row that were like one another, and unlike `seconds`
        ("has_repeated", "?"),
        ("has_third_value", "?"),
    ]
)


@borrowing_kernel
def learn_step(cadence: Record, step: float) -> None:
    is_regular, is_first = are_alike(step, cadence.step), cadence.step == 0
    cadence.step = step
    if is_first:
        cadence.seconds = cadence.seconds or step
        return
    cadence.steps = min(cadence.steps + 1, STEADY_MEMORY_STEPS)
    cadence.steady_share += (is_regular - cadence.steady_share) / cadence.steps
    is_other = is_regular and not are_alike(step, cadence.seconds)
    cadence.other_steps = min(cadence.other_steps + 1, NEW_CADENCE_STEPS) if is_other else 0
    if cadence.steady_share < STEADY_SHARE_MIN:
        counted = min(step, PAUSE_STEPS_MAX * cadence.seconds)
        cadence.seconds += max(1 / (1 + cadence.steps), IRREGULAR_RATE) * (
            counted - cadence.seconds
        )
    elif cadence.other_steps == NEW_CADENCE_STEPS:
        cadence.seconds = step
    elif is_regular and not is_other:
        cadence.seconds += REGULAR_RATE * (step - cadence.seconds)


@borrowing_kernel
def learn_value(cadence: Record, previous: float, value: float, is_state: bool) -> None:
    cadence.has_repeated |= value == previous
    cadence.has_third_value |= cadence.steps > 0 and value != cadence.value_before and not is_state
    cadence.value_before = previous


@borrowing_kernel
def only_flips(cadence: Record) -> bool:
    """A state that never repeats, or a number that alternates, is sent only on change."""
    is_known = cadence.steps >= STEADY_STEPS_MIN
    return bool(is_known and not cadence.has_repeated and not cadence.has_third_value)


@borrowing_kernel
def timing_flags(cadence: Record) -> int:
    if cadence.steps < STEADY_STEPS_MIN:
        return 0
    is_steady = cadence.steady_share >= STEADY_SHARE_MIN and not only_flips(cadence)
    return STEADY if is_steady else IRREGULAR
