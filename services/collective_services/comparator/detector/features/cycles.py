"""How long a series stays high or low, and how often it goes from one to the other.

Every series is split into a high and a low level, the means of its readings on either side of the
middle. Its spells at those levels are judged only if it really cycles: if it keeps close to the two
levels, as a compressor does, or if its spells are alike in length, as a tank's are.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel

LEVEL_RATE = 1 / 64
#: Lengths are averaged as logarithms, over about this many spells, and recent ones over this many.
SPELL_RATE, RECENT_RATE = 1 / 64, 1 / 4
#: Noise can cut a spell short, so none pulls the recent length by more than this.
PULL_MAX = 0.7
SPELLS_MIN, DECLARED_SPELLS_MIN = 16, 6
#: A spell ends this far towards the other level: past the middle, so that noise there ends none.
CROSSING_SHARE = 0.7
#: When a switch is overdue, one that goes only this far shows that the other level has moved.
OVERDUE_CROSSING_SHARE = 0.3
#: Noise changes sides every two or three readings. A cycle takes at least this many.
CYCLE_READINGS_MIN = 10.0
#: Two-level: readings are this near their level, as a share of the distance between the levels.
SCATTER_SHARE_MAX = 0.06
#: Regular: the logarithms of the spells' lengths are this near their mean.
IRREGULARITY_MAX = 0.25
#: A spell is too long at this many times the longest, and more if the lengths vary.
DWELL_MARGIN = 3.0
LONGEST_FADE, LONGEST_RISE_MAX = 0.002, 2.0
NEW_REGIME_FACTOR = 8.0
#: Spells are too short or long at this factor from the usual, and more if the lengths vary.
RATE_FACTOR, RATE_IRREGULARITIES = 1.5, 3.5
#: From this share of that threshold, spells teach so much less, or it would keep ahead of a change.
DOUBTFUL_RATIO, DOUBTFUL_RATE_SHARE = 0.4, 1 / 8
#: Shifts last this long, and an hour may hold a switch if its range spans this share of one.
SHIFT_SECONDS_MIN, SWITCH_SHARE_MIN = 3 * 3600, 0.25
#: Rounding alone can make a spell so many readings late.
LATE_READINGS = 1.0

LOW, HIGH = 0, 1
SIDE = np.dtype(
    [
        ("level", "f4"),  # from the centre
        ("length", "f4"),  # the mean logarithm of its spells' readings
        ("recent_length", "f4"),
        ("longest", "f4"),  # in readings
        ("irregularity", "f4"),  # the mean distance of a spell's logarithm from `length`
    ]
)
CYCLES = np.dtype(
    [
        ("sides", SIDE, 2),
        ("scatter", "f4"),  # the mean distance of readings from their level
        ("run", "f4"),  # readings in the present spell
        ("dwell_threshold", "f4"),
        ("rate_ratio", "f4"),  # how far recent spells are from their usual length, over a threshold
        ("spells", "u2"),
        ("side", "u1"),
        ("is_cycling", "?"),
    ]
)


@borrowing_kernel
def observe(cycles: Record, distance: float, is_declared: bool) -> None:
    """Take in a reading at `distance` from the centre. A room may declare that a series cycles."""
    low, high = cycles.sides[LOW].level, cycles.sides[HIGH].level
    toward_other = distance - low if cycles.side == LOW else high - distance
    if toward_other > CROSSING_SHARE * (high - low):
        _end_spell(cycles, is_declared)
    side, other = cycles.sides[cycles.side], cycles.sides[1 - cycles.side]
    cycles.run += 1
    off = distance - side.level
    cycles.scatter += LEVEL_RATE / 4 * (abs(off) + TINY - cycles.scatter)
    if not cycles.is_cycling:
        side.level += LEVEL_RATE * off + TINY
        if cycles.run > 2 * side.longest:  # The other level may have been a wild value.
            other.level += LEVEL_RATE / 16 * (side.level - other.level)
    elif cycles.run <= side.longest:
        side.level += LEVEL_RATE * clipped(off, (high - low) / 4)
    elif toward_other > OVERDUE_CROSSING_SHARE * (high - low) and _is_two_level(cycles):
        other.level = distance


@borrowing_kernel
def ratios(cycles: Record, distance: float) -> tuple[float, float]:
    """Of a series that cycles: its present spell and its change of rate, over their thresholds."""
    apart = cycles.sides[HIGH].level - cycles.sides[LOW].level
    is_at_level = abs(distance - cycles.sides[cycles.side].level) <= apart / 2
    dwell = float(cycles.run / cycles.dwell_threshold)
    return dwell if is_at_level else 0.0, float(cycles.rate_ratio) if dwell <= 1 else 0.0


@borrowing_kernel
def off_shift(cycles: Record, distance: float, usual_span: float, cadence: float) -> float:
    """How far a series is from either level, at an hour when it may be at both; else infinity.

    That is for one which is on or off for hours, and whose usual range now spans a switch. People
    and daylight keep no exact time.
    """
    low, high = cycles.sides[LOW], cycles.sides[HIGH]
    is_switching = usual_span >= SWITCH_SHARE_MIN * (high.level - low.level)
    if not (is_switching and cycles.spells >= DECLARED_SPELLS_MIN and _is_two_level(cycles)):
        return np.inf
    if np.exp(min(low.length, high.length)) * cadence < SHIFT_SECONDS_MIN:
        return np.inf
    return float(distance - (low.level if 2 * distance < low.level + high.level else high.level))


@borrowing_kernel
def has_overrun(cycles: Record) -> bool:
    """Whether the present spell is well past the usual length."""
    usual = np.exp(cycles.sides[cycles.side].length)
    return bool(cycles.is_cycling and cycles.run > RATE_FACTOR * usual)


@borrowing_kernel
def is_overdue(cycles: Record, offset: float, cadence: float) -> bool:
    """Whether a spell of hours should have ended, by its length and by the forecast's `offset`."""
    side, apart = cycles.sides[cycles.side], cycles.sides[HIGH].level - cycles.sides[LOW].level
    due = np.exp(side.length + RATE_IRREGULARITIES * side.irregularity) + LATE_READINGS
    is_expected = (offset if cycles.side == HIGH else -offset) > CROSSING_SHARE * apart
    is_late = cycles.run > due and due * cadence >= SHIFT_SECONDS_MIN
    return bool(cycles.is_cycling and is_expected and is_late)


@borrowing_kernel
def forget(cycles: Record) -> None:
    cycles.spells, cycles.is_cycling, cycles.run, cycles.rate_ratio = 0, False, 0.0, 0.0
    cycles.sides[LOW].longest = cycles.sides[HIGH].longest = 0.0


@borrowing_kernel
def _end_spell(cycles: Record, is_declared: bool) -> None:
    side, run = cycles.sides[cycles.side], max(cycles.run, 1.0)
    cycles.side, cycles.run = 1 - cycles.side, 0.0
    if cycles.is_cycling:  # A fault is learned only in part, so it is found next time too.
        run = min(run, LONGEST_RISE_MAX * max(side.longest, CYCLE_READINGS_MIN))
    elif run > NEW_REGIME_FACTOR * side.longest:  # The spells so far were only its noise.
        cycles.spells = 0
    side.longest = max(side.longest * (1 - LONGEST_FADE), run)
    if cycles.sides[LOW].longest + cycles.sides[HIGH].longest < CYCLE_READINGS_MIN:
        return
    length = np.log(run)
    if cycles.spells < 2:
        side.length = side.recent_length = length
    side.recent_length += RECENT_RATE * clipped(length - side.recent_length, PULL_MAX)
    if cycles.rate_ratio <= 1:
        rate = max(SPELL_RATE, 1 / max(cycles.spells // 2, 1))
        rate *= DOUBTFUL_RATE_SHARE if cycles.rate_ratio > DOUBTFUL_RATIO else 1.0
        side.irregularity += rate * (abs(length - side.length) - side.irregularity)
        side.length += rate * (length - side.length)
    cycles.spells = min(cycles.spells + 1, 1000)
    _set_thresholds(cycles, is_declared)


@borrowing_kernel
def _set_thresholds(cycles: Record, is_declared: bool) -> None:
    low, high = cycles.sides[LOW], cycles.sides[HIGH]
    cycles.is_cycling = False
    cycles.rate_ratio = 0.0
    irregularity = (low.irregularity + high.irregularity) / 2
    is_cycle = is_declared or _is_two_level(cycles) or irregularity < IRREGULARITY_MAX
    if not is_cycle or cycles.spells < (DECLARED_SPELLS_MIN if is_declared else SPELLS_MIN):
        return
    period = np.exp(low.length) + np.exp(high.length)
    if period < CYCLE_READINGS_MIN:
        return
    cycles.is_cycling = True
    longest = max(cycles.sides[cycles.side].longest, CYCLE_READINGS_MIN)
    cycles.dwell_threshold = DWELL_MARGIN * (1 + irregularity) * longest
    # A change of one spell alone, at the same period, may only be the levels moving.
    of_period = abs(np.log((np.exp(low.recent_length) + np.exp(high.recent_length)) / period))
    cycles.rate_ratio = max(_rate_ratio(low, 2 * of_period), _rate_ratio(high, 2 * of_period))


@borrowing_kernel
def _is_two_level(cycles: Record) -> bool:
    apart = cycles.sides[HIGH].level - cycles.sides[LOW].level
    return bool(cycles.scatter < SCATTER_SHARE_MAX * apart)


@borrowing_kernel
def _rate_ratio(side: Record, change_max: float) -> float:
    """How much recent spells differ, over the threshold. One reading is only rounding."""
    change = abs(np.log((np.exp(side.recent_length) + 1) / (np.exp(side.length) + 1)))
    threshold = np.hypot(np.log(RATE_FACTOR), RATE_IRREGULARITIES * side.irregularity)
    return float(min(change, change_max) / threshold)
