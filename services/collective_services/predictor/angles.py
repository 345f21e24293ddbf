"""Recognises a circular quantity, and unwraps it so that 359° lies next to 1°.

The sign of one is a wrap: a jump across nearly a whole turn that, the short way round, is an
ordinary step. The turn is 360 or 2π, and may start at zero or be centred on it.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.name_hints import words_of

DEGREES, RADIANS = 360.0, 2 * np.pi
#: Senders round, so a reading may lie this share of a turn outside its range.
RANGE_MARGIN = 0.001
#: The short way round, a wrap is at most this many mean steps, and a quarter of a turn.
WRAP_STEPS_MAX, WRAP_SHARE_MAX, STEPS_MIN = 6.0, 0.25, 8
#: A spike can pass for a wrap, so it takes three. One is enough if it is this share of a turn or
#: less, or if the series has the hint of an angle.
WRAPS_MIN, WRAPS_MAX, SURE_WRAP_SHARE = 3, 9, 0.04
#: The centre follows about this many readings. A value stays on its branch until it is this share
#: of a turn from the centre, which is over a half so that noise does not flip it to and fro.
CENTRE_READINGS, BRANCH_SHARE = 1024, 0.625

_WORDS = {"angle", "azimuth", "bearing", "course", "dir", "direction", "heading", "phase", "yaw"}

ANGLE = np.dtype(
    [
        ("turn", "f4"),  # 0 unless the series is an angle
        ("centre", "f4"),
        ("unwrapped", "f4"),  # the latest reading
        ("wraps", "u1"),  # seen, less what speaks against them
    ],
    align=True,
)


def is_named_like_angle(name: str) -> bool:
    return not _WORDS.isdisjoint(words_of(split_name(name)[1]))


@borrowing_kernel
def guess(angle: Record, traits: Record, value: float, is_hinted: bool) -> bool:
    """Take in a reading before `traits` does. Return whether earlier wraps were taken for jumps."""
    if angle.turn:
        if not is_in_range(angle, value):
            angle.wraps = max(angle.wraps - WRAPS_MIN, 0)
            angle.turn *= angle.wraps > 0
        elif abs(value - traits.latest) > angle.turn / 2:
            angle.wraps += angle.wraps < WRAPS_MAX
        return False
    turn = _possible_turn(traits, value)
    if not turn:
        return False
    short_way, missed = turn - abs(value - traits.latest), angle.wraps > 0
    if not 0 < short_way <= min(WRAP_STEPS_MAX * traits.mean_step, WRAP_SHARE_MAX * turn):
        # Until there is a mean step, nothing can be said of this one.
        angle.wraps = 1 if traits.readings < STEPS_MIN else max(angle.wraps - 1, 0)
        return False
    angle.wraps += WRAPS_MIN if is_hinted or short_way <= SURE_WRAP_SHARE * turn else 1
    if angle.wraps < WRAPS_MIN:
        return False
    angle.turn, angle.unwrapped = turn, traits.latest
    angle.centre = traits.latest if missed else traits.mean
    return bool(missed)


@borrowing_kernel
def declare(angle: Record, traits: Record, value: float) -> None:
    """The settings say that it is an angle. It is in radians while every reading could be."""
    low, high = min(traits.low, value), max(traits.high, value)
    if not angle.turn:
        angle.centre = angle.unwrapped = traits.mean if traits.readings else value
    if angle.turn != DEGREES:
        angle.turn = RADIANS if _fits(low, high, RADIANS) else DEGREES


@borrowing_kernel
def is_in_range(angle: Record, value: float) -> bool:
    return _fits(value, value, angle.turn)


@borrowing_kernel
def step_size(angle: Record, traits: Record, value: float) -> float:
    """The distance from the previous reading; the short way round, if it could be a wrap."""
    step, turn = abs(value - traits.latest), angle.turn or _possible_turn(traits, value)
    return float(min(step, abs(turn - step)) if turn and (angle.turn or angle.wraps) else step)


@borrowing_kernel
def unwrap(angle: Record, value: float, readings: int) -> tuple[float, bool]:
    """The value on a branch near the centre, and whether it has left the previous one's."""
    turn = np.float64(angle.turn)
    unwrapped = value - turn * np.rint((value - angle.unwrapped) / turn)
    leaves_branch = abs(unwrapped - angle.centre) > BRANCH_SHARE * turn
    is_ordinary = abs(unwrapped - angle.unwrapped) < WRAP_SHARE_MAX * turn
    if leaves_branch:
        unwrapped -= turn * np.rint((unwrapped - angle.centre) / turn)
    angle.centre += (unwrapped - angle.centre) / min(readings, CENTRE_READINGS)
    angle.unwrapped = unwrapped
    return float(unwrapped), bool(leaves_branch and is_ordinary)


@borrowing_kernel
def _possible_turn(traits: Record, value: float) -> float:
    """The turn of which the step to `value` is over half, if all readings fit it; else 0."""
    step = abs(value - traits.latest)
    if step <= RADIANS / 2 or traits.readings == 0:
        return 0.0
    turn = DEGREES if step > DEGREES / 2 else RADIANS
    return turn if _fits(min(traits.low, value), max(traits.high, value), turn) else 0.0


@borrowing_kernel
def _fits(low: float, high: float, turn: float) -> bool:
    start, margin = 0.0 if low >= 0 else -turn / 2, RANGE_MARGIN * turn
    return low >= start - margin and high <= start + turn + margin
