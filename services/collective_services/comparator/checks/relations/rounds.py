"""Judges a coalition each time that all its members have given a reading: a *round*.

    HOLDS -> BROKEN -> HOLDS
                    -> SHIFTED -> HOLDS

A shifted relation has been broken for so long that it is no news. It stays quiet until it holds
again or the learner replaces it. Its replacement is UNPROVEN, and as quiet, until that holds.
"""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.arrays import Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.relations import MEMBERS_MAX, STRAIN, follow
from collective_ai.runtime.forecasting.status import RATE, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel

#: So many rounds in a row within this share of the bars mend a relation.
CALM_ROUNDS, CALM_SHARE = 16, 0.6
SETTLE_ROUNDS = 128
#: For so long the learner, whose history now holds the fault, cannot learn a break away.
KEPT_ROUNDS = 1024
#: A break is clearly worse at this many times the strain of its latest gap.
WORSE = 4.0
#: Each break raises the coalition's bars by this share, until it is fitted again.
WARINESS_STEP = 0.15
#: While a relation holds, what is left of a residual is learned away over 500 rounds.
CENTRE_RATE = 0.002
#: Beyond the values that it was fitted on, a line may be wrong by this share of the way: all of it.
EXTRAPOLATION = 1.0
#: Members whose strain is this near to the greatest are all suspects.
SUSPECT_SHARE = 0.85
RECENT_RATE = 0.125
#: Standard scores are stored as float32, and so are their squares.
_SCORE_MAX = 1e12


class State(IntEnum):
    """Stored state holds these numbers."""

    HOLDS = 0
    BROKEN = 1
    SHIFTED = 2
    UNPROVEN = 3


class News(IntEnum):
    """What a round has to say of the member at fault."""

    NONE = 0
    GAP = 1
    ONGOING = 2  # after 2, 4, 8, ... rounds
    RECOVERED = 3
    SETTLED = 4
    RETURNED = 5


#: What concerns a whole coalition. Its first seat holds it.
TIE = np.dtype(
    [
        ("cadence", "f8"),
        ("since", "f8"),  # when it last broke
        ("rounds", "i8"),  # with those that it was fitted on
        ("confidence", "f4"),
        ("wariness", "f4"),
        ("gap_score", "f4"),
        ("broken_rounds", "u4"),
        ("calm", "u2"),
        ("state", "u1"),
        ("culprit", "u1"),  # a seat's number
    ],
    align=True,
)
#: One member. The fitted fields are those of `collective_ai.runtime.protocol.commands.Seat`.
SEAT = np.dtype(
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
        ("bar", "f4"),
        ("score", "f4"),  # the standard score of its latest reading
        ("implied", "f4"),
        ("centre", "f4"),
        ("unrest", "f4"),  # its recent squared error, as a multiple of the usual one
        ("strain", STRAIN),
        ("number", "u1"),
        ("size", "u1"),  # of the coalition
        ("is_rate", "?"),
        ("is_waiting", "?"),  # its latest reading has not been in a round
        ("unit", "S16"),
        ("tie", TIE),
    ],
    align=True,
)
FINDING = np.dtype(
    [
        ("index", "i8"),  # of the reading that completed the round
        ("rounds", "i8"),
        ("score", "f8"),  # the greatest strain, in bars
        ("actual", "f8"),
        ("implied", "f8"),
        ("half_width", "f8"),
        ("slot", "i4"),  # of the member at fault
        ("news", "u1"),
    ],
    align=True,
)


def is_kept(tie: Record, time: float) -> bool:
    """Whether the learner must leave the coalition as it is."""
    is_recent = time - tie["since"] < KEPT_ROUNDS * tie["cadence"]
    return bool(tie["state"] in (State.BROKEN, State.SHIFTED) and is_recent)


@borrowing_kernel
def judge(
    seating: tuple[Records, Rows, Rows, Rows],
    ruling: tuple[Records, Records],
    rows: Rows,
    ts: Floats,
    forecasts: Records,
    findings: Records,
) -> int:
    """Take in a run of readings, and return the number of findings."""
    (seats, slots, partners, owners), (rules, links), count = seating, ruling, 0
    keenest = 0.0
    for number in range(len(rules)):
        keenest = max(keenest, rules[number].sensitivity)
    for at in range(len(rows)):
        slot = slots[rows[at]] if rows[at] >= 0 else 0
        if not slot:
            continue
        seat, members = seats[slot], partners[slot]
        if not (_take(seat, ts[at], forecasts[at]) and _is_complete(seats, members, seat)):
            continue
        tie, score = seats[members[0]].tie, _strain(seats, members, seat["size"])
        if tie.state == State.HOLDS:
            if score * keenest <= 1:  # No room's sensitivity would make this a gap.
                continue
            tie.culprit = _culprit(seats, members, seat["size"])
        out = findings[count]
        out["index"], out.slot = at, members[tie.culprit]
        rule = rules[links[owners[out.slot]].rule]
        _describe(seats[out.slot], tie, score, rule.sensitivity, out)
        out.news = _advance(tie, out.score, _is_wanted(out, rule), ts[at])
        count += out.news != News.NONE
    return count


@borrowing_kernel
def _take(seat: Record, ts: float, forecast: Record) -> bool:
    """A series that turns from a level into a rate, or back, is not what was fitted."""
    if forecast.status != RowStatus.JUDGED or (forecast["flags"] & RATE != 0) != seat.is_rate:
        return False
    seat.ts, seat.value, seat.is_waiting = ts - seat.offset_seconds, forecast.observed, True
    seat.score = min(max((forecast.observed - seat["mean"]) / seat.spread, -_SCORE_MAX), _SCORE_MAX)
    surprise = min(abs(forecast.observed - forecast.predicted) / seat.own_error, _SCORE_MAX)
    seat.unrest += RECENT_RATE * (surprise**2 + TINY - seat.unrest)
    return True


@borrowing_kernel
def _is_complete(seats: Records, members: Rows, latest: Record) -> bool:
    skew_max = seats[members[0]].tie.cadence / 2
    for number in range(latest["size"] - 1, -1, -1):
        seat = seats[members[number]]
        if not seat.is_waiting or abs(seat.ts - latest.ts) > skew_max:
            return False
    return True


@borrowing_kernel
def _strain(seats: Records, members: Rows, size: int) -> float:
    """Play one round, and return the greatest strain in bars."""
    tie, score = seats[members[0]].tie, 0.0
    tie.rounds += 1
    for number in range(size):
        seat = seats[members[number]]
        implied = np.float64(seat.centre)
        for other in range(size):
            implied += seat.weights[other] * seats[members[other]].score
        seat.implied, seat.is_waiting = implied, False
        follow(seat.strain, (seat.score - implied) / _leeway(seat))
        if tie.state == State.HOLDS:
            seat.centre += CENTRE_RATE * seat.strain.level
        score = max(score, abs(seat.strain.level) / seat.bar)
    return float(score / (1 + tie.wariness))


@borrowing_kernel
def _leeway(seat: Record) -> float:
    return float(1 + EXTRAPOLATION * max(abs(seat.implied) - seat.reach, 0) / seat.bar)


@borrowing_kernel
def _culprit(seats: Records, members: Rows, size: int) -> int:
    """The member with the least likely strain. Of equals, the one whose own habits changed most.

    In a pair the strains are always equal.
    """
    greatest = 0.0
    for number in range(size):
        seat = seats[members[number]]
        greatest = max(greatest, abs(seat.strain.level) / seat.noise)
    culprit, oddest = 0, -np.inf
    for number in range(size):
        seat = seats[members[number]]
        oddness = seat.unrest - np.log(seat.unrest + TINY)  # least when it is as restless as usual
        if abs(seat.strain.level) / seat.noise >= SUSPECT_SHARE * greatest and oddness > oddest:
            culprit, oddest = number, oddness
    return culprit


@borrowing_kernel
def _describe(seat: Record, tie: Record, score: float, sensitivity: float, out: Record) -> None:
    out.rounds, out.score = tie.rounds, score * sensitivity
    out.actual, out.implied = seat.value, seat["mean"] + seat.spread * seat.implied
    out.half_width = seat.spread * seat.bar * _leeway(seat) * (1 + tie.wariness) / sensitivity


@borrowing_kernel
def _is_wanted(out: Record, rule: Record) -> bool:
    """Whether the reading itself is out of its band, in a way that the room cares about."""
    error = out.actual - out.implied
    return bool(
        abs(error) > max(out.half_width, rule.min_deviation) and error * rule.direction >= 0
    )


@borrowing_kernel
def _advance(tie: Record, score: float, is_wanted: bool, ts: float) -> int:
    if tie.state == State.HOLDS:
        if score <= 1 or not is_wanted:
            return News.NONE.value
        tie.state, tie.gap_score, tie.broken_rounds, tie.calm = State.BROKEN.value, score, 1, 0
        tie.since = ts
        return News.GAP.value
    tie.calm = tie.calm + 1 if score < CALM_SHARE else 0
    if tie.state == State.UNPROVEN:
        tie.state = State.HOLDS.value if tie.calm >= CALM_ROUNDS else State.UNPROVEN.value
        return News.NONE.value
    if tie.calm >= CALM_ROUNDS:
        news = News.RECOVERED.value if tie.state == State.BROKEN else News.RETURNED.value
        tie.state = State.HOLDS.value
        tie.wariness += WARINESS_STEP
        return news
    if tie.state == State.SHIFTED:
        return News.NONE.value
    tie.broken_rounds += 1
    if score > WORSE * tie.gap_score and is_wanted:
        tie.gap_score = score
        return News.GAP.value
    if tie.broken_rounds > SETTLE_ROUNDS and not tie.calm:
        tie.state = State.SHIFTED.value
        return News.SETTLED.value
    is_doubling = tie.broken_rounds & (tie.broken_rounds - 1) == 0
    return News.ONGOING.value if is_doubling and score > 1 else News.NONE.value
