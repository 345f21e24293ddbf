"""Running statistics of a series' amounts, and what they show of its nature.

An amount is a gauge's value, or a counter's rise since its previous reading.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel

#: Means are taken over the series' life, up to this many readings. The extremes fade as slowly.
MEMORY_READINGS = 4096
#: A step is the resolution once this many have been about as small. Otherwise each move of a
#: set-point would pass for rounding.
RESOLUTION_STEPS_MIN, RESOLUTION_TOLERANCE = 8, 1.3
#: A switch has no resolution: its range is one step, and that is over this share of its value.
RESOLUTION_RANGE_MIN, SWITCH_SHARE = 1.5, 0.2
#: The floor, in resolutions: the band then just covers one step of the last digit.
RESOLUTION_FLOOR = 0.4
#: With no known resolution, a change below this share of the value is float32's rounding.
#: So are changes among a few levels that close together.
ROUNDING_SHARE, ROUNDING_LEVELS = 1.2e-7, 4.5
#: For Poisson counts, (a - b)² / (a + b) of two readings has a mean of 1. Whole numbers with much
#: less are a rounded gauge. With much more, they are called a count only if they reach zero.
DISPERSION_MIN, DISPERSION_MAX, DISPERSION_CLIP, DISPERSION_PAIRS = 0.5, 2.2, 4.0, 128
#: A series switches between two levels if under this share of its readings are near its mean
#: (Gaussian noise has 16%), it has jumped this often, and it stays at a level for some readings.
CYCLE_MIDDLE_SHARE_MAX, CYCLE_JUMPS_MIN, CYCLE_STEP_SHARE_MAX = 0.04, 8, 0.7
MIDDLE_SPREADS = 0.25
#: A series keeps its nature until it is this far past a threshold, so that it does not flicker.
HYSTERESIS = 1.3
#: A series that comes to zero by a step of up to this many mean ones has a bound there. One that
#: jumps to zero may have died, so that has to happen twice.
ORDINARY_STEPS, BOUND_VISITS_MIN = 4.0, 2

TRAITS = np.dtype(
    [
        ("latest", "f8"),
        ("mean", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("spread", "f4"),  # the mean distance from `mean`
        ("mean_step", "f4"),
        ("middle_share", "f4"),
        ("resolution", "f4"),  # the smallest step
        ("excess_dispersion", "f4"),  # over Poisson's 1
        ("readings", "u2"),  # this and the rest stop at the most that matters
        ("pairs", "u1"),  # in `excess_dispersion`
        ("changes", "u1"),
        ("smallest_steps", "u1"),
        ("jumps", "u1"),
        ("bound_visits", "u1"),
    ],
    align=True,
)


@borrowing_kernel
def learn(traits: Record, amount: float, step: float) -> None:
    """`step` is the distance from `traits.latest`: for an angle, the short way round."""
    if traits.readings == 0:
        _begin(traits, amount)
        return
    traits.low = min(amount, traits.low + (amount + TINY - traits.low) / MEMORY_READINGS)
    traits.high = max(amount, traits.high + (amount + TINY - traits.high) / MEMORY_READINGS)
    _learn_dispersion(traits, amount, step)
    if step > 0:
        _learn_resolution(traits, step)
        if _is_at_natural_bound(traits, amount):
            is_sure = amount > 0 or step <= ORDINARY_STEPS * traits.mean_step
            traits.bound_visits = min(traits.bound_visits + 1 + is_sure, BOUND_VISITS_MIN)
    traits.readings += traits.readings < MEMORY_READINGS
    rate, distance = 1 / traits.readings, abs(amount - traits.mean)
    if traits.middle_share >= HYSTERESIS * CYCLE_MIDDLE_SHARE_MAX:
        traits.jumps = 0  # These were noise.
    elif step > traits.spread and (amount > traits.mean) != (traits.latest > traits.mean):
        traits.jumps += traits.jumps < CYCLE_JUMPS_MIN
    is_middle = distance < MIDDLE_SPREADS * traits.spread
    traits.middle_share += rate * (is_middle + TINY - traits.middle_share)
    traits.spread += rate * (distance + TINY - traits.spread)
    traits.mean_step += rate * (step + TINY - traits.mean_step)
    traits.mean += rate * (amount + TINY - traits.mean)
    traits.latest = amount


@borrowing_kernel
def floor(traits: Record) -> float:
    """The least noise that the amounts' resolution allows, as a standard deviation."""
    size = max(abs(traits.low), abs(traits.high))
    rounding = ROUNDING_SHARE * (size if size > 2 * TINY else 1.0)
    has_two_levels = traits.high - traits.low < RESOLUTION_RANGE_MIN * traits.resolution
    is_switch = has_two_levels and traits.resolution > SWITCH_SHARE * size
    is_only_rounding = traits.high - traits.low < min(rounding, ROUNDING_LEVELS * traits.resolution)
    if traits.changes < RESOLUTION_STEPS_MIN or is_switch or is_only_rounding:
        return float(rounding)
    least = RESOLUTION_FLOOR * traits.resolution
    return float(least if traits.smallest_steps >= RESOLUTION_STEPS_MIN else min(least, rounding))


@borrowing_kernel
def has_poisson_noise(traits: Record) -> bool:
    """True of a series that has only been zero, so that its first event is no alarm."""
    return bool(1 + traits.excess_dispersion > DISPERSION_MIN and _is_natural(traits.latest))


@borrowing_kernel
def is_count(traits: Record, was_count: bool) -> bool:
    is_plausible = (
        1 + traits.excess_dispersion < DISPERSION_MAX * _margin(was_count) or traits.low < 1
    )
    return has_poisson_noise(traits) and bool(is_plausible)


@borrowing_kernel
def is_cycle(traits: Record, was_cycle: bool) -> bool:
    return bool(
        traits.middle_share < CYCLE_MIDDLE_SHARE_MAX * _margin(was_cycle)
        and traits.jumps >= CYCLE_JUMPS_MIN
        and traits.mean_step < CYCLE_STEP_SHARE_MAX * _margin(was_cycle) * traits.spread
    )


@borrowing_kernel
def is_bounded(traits: Record) -> bool:
    return bool(traits.bound_visits >= BOUND_VISITS_MIN and traits.low >= 0)


@borrowing_kernel
def is_at_bound(traits: Record, is_declared: bool) -> bool:
    """A series that is declared bounded may have any bounds, so its extremes stand for them."""
    if is_declared:
        return bool(traits.latest <= traits.low or traits.latest >= traits.high)
    return is_bounded(traits) and _is_at_natural_bound(traits, traits.latest)


@borrowing_kernel
def has_deadband(traits: Record) -> bool:
    """Whether all steps are of about one size, as when a sender waits for a change that large."""
    is_known = traits.smallest_steps >= RESOLUTION_STEPS_MIN
    return bool(is_known and traits.mean_step < 2 * traits.resolution)


@borrowing_kernel
def _margin(holds_already: bool) -> float:
    return HYSTERESIS if holds_already else 1.0


@borrowing_kernel
def _begin(traits: Record, amount: float) -> None:
    traits.latest = traits.mean = traits.low = traits.high = amount
    traits.spread = traits.mean_step = traits.middle_share = 0.0
    traits.resolution = traits.excess_dispersion = 0.0
    traits.pairs = traits.changes = traits.smallest_steps = traits.jumps = traits.bound_visits = 0
    traits.readings = 1


@borrowing_kernel
def _is_natural(amount: float) -> bool:
    return bool(amount >= 0 and amount == np.floor(amount))


@borrowing_kernel
def _is_at_natural_bound(traits: Record, amount: float) -> bool:
    is_full = (amount == 100 or amount == 1) and amount >= traits.high
    return bool(traits.low >= 0 and (amount == 0 or is_full))


@borrowing_kernel
def _learn_dispersion(traits: Record, amount: float, step: float) -> None:
    dispersion = 0.0
    if _is_natural(amount) and _is_natural(traits.latest):
        if amount + traits.latest == 0:
            return
        dispersion = min(step**2 / (amount + traits.latest), DISPERSION_CLIP)
    traits.pairs += traits.pairs < DISPERSION_PAIRS
    traits.excess_dispersion += (dispersion - 1 - traits.excess_dispersion) / (1 + traits.pairs)


@borrowing_kernel
def _learn_resolution(traits: Record, step: float) -> None:
    traits.changes += traits.changes < RESOLUTION_STEPS_MIN
    if traits.resolution == 0 or RESOLUTION_TOLERANCE * step < traits.resolution:
        traits.resolution, traits.smallest_steps = step, 1
    elif step < RESOLUTION_TOLERANCE * traits.resolution:
        traits.smallest_steps += traits.smallest_steps < RESOLUTION_STEPS_MIN
