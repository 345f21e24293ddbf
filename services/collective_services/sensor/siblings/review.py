"""Compares each series with the same series of its workload's other instances.

A *distance* is the logarithm of a member's level over its group's median. A member is unlike its
siblings beyond a margin, which grows with their spread and with what the group has shown before.
"""

import math
from enum import IntEnum

import numpy as np

from collective_ai.runtime.arrays import Ints, Mask, Records
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel, kernel
from collective_ai.runtime.margins import RETURN_SHARE
from collective_services.sensor.siblings.median import median_in_place

REVIEW_SECONDS = 60.0
#: Of two, nobody can say which is the odd one.
SIBLINGS_MIN = 3
#: Uneven balancing and unlike hardware explain less than double, or half.
DISTANCE_MIN = math.log(2)
#: Six median distances are four standard deviations of normal noise.
SPREADS = 6.0
#: It must be half as far again as the group's known oddities, such as its leader.
BEYOND_HABITS = math.log(1.5)
#: Counts must differ by this many standard deviations, in each of several blocks.
COUNT_DEVIATIONS = 3.0
#: A level of zero is this far below any other.
DISTANCE_MAX = math.log(1000)
#: A process that has just started is left out for so many reviews, and a new group only learns.
WARM_UP_BLOCKS = 5
#: While instances are being added, those younger than this may just be a rollout's first.
ROLLOUT_BLOCKS = 30
#: A collection or a flush can fall into two blocks.
UNLIKE_BLOCKS, ALIKE_BLOCKS = 3, 2
#: After about an hour it is taken to differ for good.
SETTLE_BLOCKS = 60
#: The spread is that of about a quarter of an hour, and oddities fade over a day.
SPREAD_RATE, HABITS_KEPT = 1 / 15, 1 - 1 / 1440

FINDING = np.dtype([("row", "i8"), ("step", "i8"), ("margins", "f8"), ("median", "f8")])


class State(IntEnum):
    """Stored state holds these numbers."""

    ALIKE = 0
    UNLIKE = 1
    DIFFERENT = 2  # for good


class Step(IntEnum):
    NONE = 0
    UNLIKE = 1
    ONGOING = 2
    ALIKE = 3
    SETTLED = 4
    RETURNED = 5


@kernel
def review(members: Records, rows: Ints, is_live: Mask, found: Records) -> int:
    """`rows` are sorted by group, and `is_live` is by table row. Returns how many it found."""
    count = start = 0
    for end in range(1, len(rows) + 1):
        if end == len(rows) or members[rows[end]].group != members[rows[start]].group:
            count += _review_group(members, rows[start:end], is_live, found[count:])
            start = end
    return count


@kernel
def _review_group(members: Records, rows: Ints, is_live: Mask, found: Records) -> int:
    eldest, warm, count, is_changing = rows[0], np.empty(len(rows), np.int64), 0, False
    for row in rows:
        member = members[row]
        eldest = row if member.habits.reviews > members[eldest].habits.reviews else eldest
        if member.weight:
            member.level, member.blocks = member.amount / member.weight, member.blocks + 1
        if is_live[row] and member.blocks >= WARM_UP_BLOCKS:
            warm[count], count = row, count + 1
        is_changing |= is_live[row] and 0 < member.blocks < WARM_UP_BLOCKS
    habits = members[eldest].habits
    count = _compare(members, warm[:count], habits, is_changing, found)
    for row in rows:
        members[row].habits = habits
        members[row].amount = members[row].weight = 0.0
    return count


@kernel
def _compare(
    members: Records, rows: Ints, habits: Record, is_changing: bool, found: Records
) -> int:
    """Only amounts have ratios, and a rare event on one instance is for its own past to judge."""
    scratch, are_amounts = np.empty(len(rows)), True
    for at, row in enumerate(rows):
        scratch[at] = members[row].level
        are_amounts &= scratch[at] >= 0
    median = median_in_place(scratch) if len(rows) >= SIBLINGS_MIN and are_amounts else 0.0
    margin, count = 0.0, 0
    if median > 0:
        for at, row in enumerate(rows):
            scratch[at] = abs(_distance(members[row], median))
        margin = _learn_spread(habits, median_in_place(scratch))
    above = max(margin, habits.highest + BEYOND_HABITS)
    below = max(margin, BEYOND_HABITS - habits.lowest)
    resolution = _resolution(members, rows)
    for row in rows:
        member, step = members[row], Step.NONE.value
        distance = 0.0 if _may_be_chance(member, median, resolution) else _distance(member, median)
        margins = distance / above if distance > 0 else -distance / below
        if not margin and member.state == State.UNLIKE.value:
            step = _enter(member, State.DIFFERENT.value, Step.SETTLED.value)
        elif margin and member.weight:
            is_near = abs(distance) <= RETURN_SHARE * margin
            step = _advance(member, habits, (distance, margins), is_near, is_changing)
        if step != Step.NONE.value:
            finding, count = found[count], count + 1
            finding.row, finding.step, finding.margins, finding.median = row, step, margins, median
    return count


@borrowing_kernel
def _distance(member: Record, median: float) -> float:
    if median <= 0:
        return 0.0
    return float(min(max(np.log(member.level / median), -DISTANCE_MAX), DISTANCE_MAX))


@borrowing_kernel
def _resolution(members: Records, rows: Ints) -> float:
    finest = 0.0
    for row in rows:
        if members[row].resolution:
            finest = min(finest or np.inf, members[row].resolution)
    return finest


@borrowing_kernel
def _may_be_chance(member: Record, median: float, resolution: float) -> bool:
    """A few events, or a few requests in flight, differ by any factor."""
    variance = max(member.level, median) * member.weight * resolution
    return bool((abs(member.level - median) * member.weight) ** 2 < COUNT_DEVIATIONS**2 * variance)


@borrowing_kernel
def _learn_spread(habits: Record, spread: float) -> float:
    """Returns the margin."""
    habits.reviews += 1
    habits.spread += max(SPREAD_RATE, 1 / habits.reviews) * (spread - habits.spread)
    habits.highest, habits.lowest = HABITS_KEPT * habits.highest, HABITS_KEPT * habits.lowest
    return float(max(DISTANCE_MIN, SPREADS * max(spread, habits.spread)))


@borrowing_kernel
def _advance(
    member: Record, habits: Record, how_far: tuple[float, float], is_near: bool, is_changing: bool
) -> int:
    distance, margins = how_far
    if is_near:
        member.alike_level = member.level
    if habits.reviews <= WARM_UP_BLOCKS:
        member.was_there = True
        if not member.is_replica and not is_near:  # Hosts come in sizes.
            member.state = State.DIFFERENT.value
    if member.state == State.DIFFERENT.value:
        _allow(habits, distance)
        if _has_held(member, is_near, ALIKE_BLOCKS):
            return _enter(member, State.ALIKE.value, Step.RETURNED.value * member.may_page)
    elif member.state == State.UNLIKE.value:
        return _follow(member, habits, distance, margins)
    elif _has_held(member, margins > 1 and _is_odd(member, distance, is_changing), UNLIKE_BLOCKS):
        # A host's own past pages for it, and what was always so is no emergency.
        member.was_alike = member.alike_level > 0
        member.may_page = member.is_replica and (member.was_alike or not member.was_there)
        member.peak, member.blocks_unlike = distance, 1
        return _enter(member, State.UNLIKE.value, Step.UNLIKE.value)
    return Step.NONE.value


@borrowing_kernel
def _is_odd(member: Record, distance: float, is_changing: bool) -> bool:
    """Whether the distance is this member's doing, and not that of a rollout or of its youth."""
    if member.alike_level:
        return bool(
            np.log(member.level / member.alike_level) * np.sign(distance) > DISTANCE_MIN / 2
        )
    is_filling = distance < 0 and not member.is_counter  # as memory and caches do, for hours
    return not (is_filling or (is_changing and member.blocks < ROLLOUT_BLOCKS))


@borrowing_kernel
def _follow(member: Record, habits: Record, distance: float, margins: float) -> int:
    member.peak = distance if abs(distance) > abs(member.peak) else member.peak
    member.blocks_unlike += 1
    if _has_held(member, margins <= RETURN_SHARE, ALIKE_BLOCKS):
        # So a habit soon widens the margin, and one fault does not hide the next.
        furthest = habits.highest if member.peak > 0 else habits.lowest
        _allow(habits, (furthest + member.peak) / 2)
        return _enter(member, State.ALIKE.value, Step.ALIKE.value)
    if member.blocks_unlike >= SETTLE_BLOCKS:
        return _enter(member, State.DIFFERENT.value, Step.SETTLED.value)
    return Step.ONGOING.value if margins > 1 else Step.NONE.value


@borrowing_kernel
def _allow(habits: Record, distance: float) -> None:
    habits.highest, habits.lowest = max(habits.highest, distance), min(habits.lowest, distance)


@borrowing_kernel
def _has_held(member: Record, holds: bool, blocks: int) -> bool:
    member.streak = member.streak + 1 if holds else 0
    return bool(member.streak >= blocks)


@borrowing_kernel
def _enter(member: Record, state: int, step: int) -> int:
    member.state, member.streak = state, 0
    return step
