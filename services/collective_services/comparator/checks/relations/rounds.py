"""Judges a coalition each time that all its members have given a reading: a *round*.

    HOLDS -> BROKEN -> HOLDS
                    -> SHIFTED -> HOLDS

A shifted relation has been broken for so long that it is taken as changed. It gives no gaps until
it holds again or the learner replaces it. Its replacement is UNPROVEN, and gives none either, until
it has been seen to hold. `forecasting.relations` defines the residuals.
"""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.arrays import Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.relations import (
    RESPONSE,
    SMOOTHED_RESIDUAL,
    respond,
    smooth_residual,
)
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.forecasting.status import RATE, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.settings.coalitions import MEMBERS_MAX

#: So many rounds in a row within this share of the thresholds end a break.
RECOVERY_ROUNDS, RECOVERY_SHARE = 16, 0.6
SETTLE_ROUNDS = 128
#: For so many rounds after a break the learner may not refit: it would learn the fault as normal.
LOCKED_ROUNDS = 1024
#: A break is clearly worse at this many times the score of its latest gap.
WORSE_FACTOR = 4.0
#: Each break raises the coalition's thresholds by this share, until it is fitted again.
BOOST_STEP = 0.15
#: While a relation holds, what is left of a residual is learned away over 500 rounds.
CENTRE_RATE = 0.002
#: Beyond the range of its fit, a relation's threshold grows by this many times the excess.
EXTRAPOLATION = 2.5
#: Members whose smoothed residual is this near to the greatest are all suspects.
SUSPECT_SHARE = 0.85
RECENT_RATE = 0.125
#: Standard scores are stored as float32, and so are their squares.
_SCORE_MAX = 1e12


class RelationState(IntEnum):
    """Stored state holds these numbers."""

    HOLDS = 0
    BROKEN = 1
    SHIFTED = 2
    UNPROVEN = 3


class RoundOutcome(IntEnum):
    """What a round reports of the member at fault."""

    NONE = 0
    GAP = 1
    ONGOING = 2  # after 2, 4, 8, ... rounds
    RECOVERED = 3
    SETTLED = 4
    RETURNED = 5


#: What concerns a whole coalition. It is stored with the first member.
COALITION_STATE = np.dtype(
    [
        ("cadence", "f8"),
        ("since", "f8"),  # when it last broke
        ("rounds", "i8"),  # with those that it was fitted on
        ("confidence", "f4"),
        ("threshold_boost", "f4"),
        ("gap_score", "f4"),
        ("broken_rounds", "u4"),
        ("rounds_within", "u2"),
        ("state", "u1"),
        ("culprit", "u1"),  # a member's number
    ],
    align=True,
)
#: One member. The fitted fields are those of `commands.RelationMember`.
MEMBER = np.dtype(
    [
        ("coalition", "u8"),
        ("ts", "f8"),  # of its latest reading, less its offset
        ("value", "f8"),
        ("offset_seconds", "f8"),
        ("mean", "f8"),
        ("spread", "f8"),
        ("own_error", "f8"),
        ("weights", "f4", MEMBERS_MAX),
        ("reach", "f4"),
        ("noise", "f4"),
        ("threshold", "f4"),
        ("score", "f4"),  # the standard score of its latest reading
        ("implied", "f4"),
        ("centre", "f4"),
        ("recent_error", "f4"),  # its recent squared error, as a multiple of the usual one
        ("smoothed_residual", SMOOTHED_RESIDUAL),
        ("number", "u1"),
        ("size", "u1"),  # of the coalition
        ("is_rate", "?"),
        ("is_waiting", "?"),  # its latest reading has not been in a round
        ("shared", COALITION_STATE),
        ("response", RESPONSE),
    ],
    align=True,
)
ROUND_FINDING = np.dtype(
    [
        ("index", "i8"),  # of the reading that completed the round
        ("rounds", "i8"),
        ("score", "f8"),  # the largest smoothed residual, in thresholds
        ("actual", "f8"),
        ("implied", "f8"),
        ("half_width", "f8"),
        ("slot", "i4"),  # of the member at fault
        ("outcome", "u1"),
    ],
    align=True,
)


def is_locked(coalition: Record, time: float) -> bool:
    """Whether the learner must leave the coalition as it is."""
    is_recent = time - coalition["since"] < LOCKED_ROUNDS * coalition["cadence"]
    return bool(coalition["state"] in (RelationState.BROKEN, RelationState.SHIFTED) and is_recent)


@borrowing_kernel
def judge(
    kernel_arrays: tuple[Records, Rows, Rows, Rows],
    room_rules: tuple[Records, Records],
    rows: Rows,
    ts: Floats,
    forecasts: Records,
    findings: Records,
) -> int:
    """Take in a run of readings, and return the number of findings."""
    (members, slots, partners, owners), (rules, links), count = kernel_arrays, room_rules, 0
    sensitivity_max = 0.0
    for number in range(len(rules)):
        sensitivity_max = max(sensitivity_max, rules[number].sensitivity)
    for at in range(len(rows)):
        slot = slots[rows[at]] if rows[at] >= 0 else 0
        if not slot:
            continue
        member, member_slots = members[slot], partners[slot]
        is_taken = _take(member, ts[at], forecasts[at])
        if not (is_taken and _is_complete(members, member_slots, member)):
            continue
        coalition = members[member_slots[0]].shared
        score = _score_round(members, member_slots, member["size"])
        if coalition.state == RelationState.HOLDS:
            if score * sensitivity_max <= 1:  # No room's sensitivity would make this a gap.
                continue
            coalition.culprit = _culprit(members, member_slots, member["size"])
        out = findings[count]
        out["index"], out.slot = at, member_slots[coalition.culprit]
        rule = rules[links[owners[out.slot]].rule]
        _describe(members[out.slot], coalition, score, rule.sensitivity, out)
        out.outcome = _advance(coalition, out.score, _is_wanted(out, rule), ts[at])
        count += out.outcome != RoundOutcome.NONE
    return count


@borrowing_kernel
def _take(member: Record, ts: float, forecast: Record) -> bool:
    """Store a reading for the next round. Skip it if the series is no longer of the fitted type."""
    if forecast.status != RowStatus.JUDGED or (forecast["flags"] & RATE != 0) != member.is_rate:
        return False
    member.ts, member.value, member.is_waiting = ts - member.offset_seconds, forecast.observed, True
    member.score = clipped((forecast.observed - member["mean"]) / member.spread, _SCORE_MAX)
    surprise = min(abs(forecast.observed - forecast.predicted) / member.own_error, _SCORE_MAX)
    member.recent_error += RECENT_RATE * (surprise**2 + TINY - member.recent_error)
    return True


@borrowing_kernel
def _is_complete(members: Records, member_slots: Rows, latest: Record) -> bool:
    skew_max = members[member_slots[0]].shared.cadence / 2
    for number in range(latest["size"] - 1, -1, -1):
        member = members[member_slots[number]]
        if not member.is_waiting or abs(member.ts - latest.ts) > skew_max:
            return False
    return True


@borrowing_kernel
def _score_round(members: Records, member_slots: Rows, size: int) -> float:
    """Judge one round, and return the largest smoothed residual, in thresholds."""
    coalition, score = members[member_slots[0]].shared, 0.0
    coalition.rounds += 1
    for number in range(size):
        member = members[member_slots[number]]
        implied = np.float64(member.centre)
        for other in range(size):
            implied += member.weights[other] * members[member_slots[other]].score
        if member.response.rate:
            implied += _respond(
                member, members[member_slots[member.response.driver]], coalition, implied
            )
        member.implied, member.is_waiting = implied, False
        residual = (member.score - implied) / _extrapolation_factor(member)
        smooth_residual(member.smoothed_residual, residual)
        if coalition.state == RelationState.HOLDS:
            member.centre += CENTRE_RATE * member.smoothed_residual.level
        score = max(score, abs(member.smoothed_residual.level) / member.threshold)
    return float(score / (1 + coalition.threshold_boost))


@borrowing_kernel
def _respond(member: Record, driver: Record, coalition: Record, implied: float) -> float:
    # A lag that restarted from a faulty member's readings would report a recovery.
    may_restart = coalition.state != RelationState.BROKEN
    tick, response = member.ts / coalition.cadence, member.response
    level = respond(response, driver.score, member.score - implied, tick, may_restart)
    # Where a curve is flat its inverse is steep, and only one of the two sees how far out they are.
    response.doubt = max(response.excess, driver.response.excess)
    return float(level)


@borrowing_kernel
def _extrapolation_factor(member: Record) -> float:
    excess = max(abs(member.implied) - member.reach, member.response.doubt)
    return float(1 + EXTRAPOLATION * excess / member.threshold)


@borrowing_kernel
def _culprit(members: Records, member_slots: Rows, size: int) -> int:
    """The member whose smoothed residual is largest beside its noise.

    Near ties, which every pair is, go to the member whose own forecast error changed most.
    """
    greatest = 0.0
    for number in range(size):
        member = members[member_slots[number]]
        greatest = max(greatest, abs(member.smoothed_residual.level) / member.noise)
    culprit, surprise_max = 0, -np.inf
    for number in range(size):
        member = members[member_slots[number]]
        # This is least at the usual error, and grows whether the error rises or falls.
        surprise = member.recent_error - np.log(member.recent_error + TINY)
        is_suspect = abs(member.smoothed_residual.level) / member.noise >= SUSPECT_SHARE * greatest
        if is_suspect and surprise > surprise_max:
            culprit, surprise_max = number, surprise
    return culprit


@borrowing_kernel
def _describe(
    member: Record, coalition: Record, score: float, sensitivity: float, out: Record
) -> None:
    out.rounds, out.score = coalition.rounds, score * sensitivity
    out.actual, out.implied = member.value, member["mean"] + member.spread * member.implied
    threshold = member.spread * member.threshold * _extrapolation_factor(member)
    out.half_width = threshold * (1 + coalition.threshold_boost) / sensitivity


@borrowing_kernel
def _is_wanted(out: Record, rule: Record) -> bool:
    """Whether the reading itself is out of its band, in a way that the room cares about."""
    error = out.actual - out.implied
    return bool(
        abs(error) > max(out.half_width, rule.min_deviation) and error * rule.direction >= 0
    )


@borrowing_kernel
def _advance(coalition: Record, score: float, is_wanted: bool, ts: float) -> int:
    if coalition.state == RelationState.HOLDS:
        if score <= 1 or not is_wanted:
            return RoundOutcome.NONE.value
        coalition.state = RelationState.BROKEN.value
        coalition.gap_score = score
        coalition.broken_rounds = 1
        coalition.rounds_within = 0
        coalition.since = ts
        return RoundOutcome.GAP.value
    coalition.rounds_within = coalition.rounds_within + 1 if score < RECOVERY_SHARE else 0
    if coalition.state == RelationState.UNPROVEN:
        if coalition.rounds_within >= RECOVERY_ROUNDS:
            coalition.state = RelationState.HOLDS.value
        return RoundOutcome.NONE.value
    if coalition.rounds_within >= RECOVERY_ROUNDS:
        was_broken = coalition.state == RelationState.BROKEN
        coalition.state = RelationState.HOLDS.value
        coalition.threshold_boost += BOOST_STEP
        return RoundOutcome.RECOVERED.value if was_broken else RoundOutcome.RETURNED.value
    if coalition.state == RelationState.SHIFTED:
        return RoundOutcome.NONE.value
    coalition.broken_rounds += 1
    if score > WORSE_FACTOR * coalition.gap_score and is_wanted:
        coalition.gap_score = score
        return RoundOutcome.GAP.value
    if coalition.broken_rounds > SETTLE_ROUNDS and not coalition.rounds_within:
        coalition.state = RelationState.SHIFTED.value
        return RoundOutcome.SETTLED.value
    is_doubling = coalition.broken_rounds & (coalition.broken_rounds - 1) == 0
    return RoundOutcome.ONGOING.value if is_doubling and score > 1 else RoundOutcome.NONE.value
