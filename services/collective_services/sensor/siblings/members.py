"""Takes in the readings of instances' series."""

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Records, Rows
from collective_ai.runtime.forecasting.forecast import VALUE_MAX, Record
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.signals.scrapes import PATIENCE_SCRAPES, SAME_SCRAPE_SECONDS

#: So many zeros are a past for the detector: a series is warming up for 50 readings.
ZEROS_MAX = 64
#: A change of less than this share is an error of floating point.
ROUNDING = 1e-12

#: What a group has shown. Each member has a copy, so it outlasts any of them.
HABITS = np.dtype(
    [
        ("reviews", "u4"),
        ("spread", "f4"),  # the usual median distance
        ("highest", "f4"),  # of the distances that proved to be no fault
        ("lowest", "f4"),
    ],
    align=True,
)
MEMBER = np.dtype(
    [
        ("group", "u8"),  # a hash of what siblings share; 0 if it is of no instance
        ("counter", "u8"),  # a hash of its instance and metric, if that is a counter
        ("serial", "i8"),  # from 1, in the order of first readings
        ("born_ts", "f8"),  # of its first reading since a stale marker; 0 if there is none
        ("ts", "f8"),
        ("value", "f8"),
        ("rise", "f8"),  # to that value
        ("resolution", "f8"),  # the least change of a gauge, or of a counter's rise; 0 if none yet
        ("amount", "f8"),  # since the last review: a counter's rise, or a gauge's sum
        ("weight", "f8"),  # and its seconds, or its readings
        ("level", "f8"),  # amount / weight at the last review that had any
        ("alike_level", "f8"),  # when it was last like its siblings; 0 if it never was
        ("cadence", "f8"),
        ("first_cadence", "f8"),  # that of its zeros
        ("peak", "f4"),  # its greatest distance while it is unlike them
        ("habits", HABITS),
        ("blocks", "u4"),  # the reviews that gave it a level
        ("streak", "u2"),  # of blocks that speak for a change of its state
        ("blocks_unlike", "u2"),
        ("zeros", "u1"),  # that came before its first reading
        ("state", "u1"),
        ("is_counter", "?"),
        ("is_gauge", "?"),
        ("is_replica", "?"),
        ("was_there", "?"),  # when its group was first seen, so its birth was not
        ("was_alike", "?"),  # before it was last found unlike them
        ("may_page", "?"),
    ],
    align=True,
)


@borrowing_kernel
def take_readings(
    members: Records, rows: Rows, elders: Ints, readings: tuple[Bytes, Floats, Floats]
) -> None:
    """For a counter's first reading, `elders` has the row of its metric's latest label, or -1."""
    row_kinds, times, values = readings
    for at in range(len(rows)):
        if rows[at] < 0:
            continue
        member = members[rows[at]]
        if row_kinds[at] == RowKind.STALE:
            member.born_ts = member.amount = member.weight = member.alike_level = 0.0
            member.blocks = member.streak = member.state = 0
            member.was_there = False
        elif abs(values[at]) <= VALUE_MAX:
            if elders[at] >= 0:
                _count_zeros(member, members[elders[at]], times[at])
            _take(member, row_kinds[at], times[at], values[at])


@borrowing_kernel
def _take(member: Record, row_kind: int, ts: float, value: float) -> None:
    member.is_counter |= row_kind == RowKind.COUNTER
    if not member.born_ts:
        member.born_ts = ts
    elif ts > member.ts:
        rise = value - member.value
        # A constant describes its instance, and what has only risen may be a running total.
        member.is_gauge |= rise < 0 or (rise > 0 and row_kind == RowKind.GAUGE)
        if member.is_counter and rise >= 0:
            member.amount, member.weight = member.amount + rise, member.weight + ts - member.ts
        elif member.is_gauge and not member.is_counter:
            member.amount, member.weight = member.amount + value, member.weight + 1
        change = abs(rise - member.rise * member.is_counter)
        if change > ROUNDING * abs(value):
            member.resolution = min(member.resolution or change, change)
        member.cadence, member.rise = ts - member.ts, rise
    member.ts, member.value = ts, value


@borrowing_kernel
def _count_zeros(member: Record, elder: Record, ts: float) -> None:
    """Clients list a label only once it has counted something, so until then it was zero.

    It gets a zero for each scrape since the metric's last new label. So where labels often
    appear, another is no news, and costs little.
    """
    known_seconds = ts - elder.born_ts
    cadence = elder.cadence if elder.cadence > 0 else known_seconds
    if not elder.born_ts or ts - elder.ts > PATIENCE_SCRAPES * cadence + SAME_SCRAPE_SECONDS:
        return
    if abs(known_seconds) <= SAME_SCRAPE_SECONDS:
        member.zeros, cadence = elder.zeros, elder.first_cadence
    elif known_seconds > 0:
        member.zeros = min(np.rint(known_seconds / cadence), ZEROS_MAX)
    member.cadence = member.first_cadence = cadence * (member.zeros > 0)
