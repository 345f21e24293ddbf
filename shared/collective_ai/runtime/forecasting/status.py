"""What the predictor made of a row: the `status`, `nature` and `flags` of its forecast."""

from enum import IntEnum


class RowStatus(IntEnum):
    """Stored logs hold these numbers."""

    NONE = 0  # the row is not a reading
    JUDGED = 1  # a number with a forecast
    LATE = 2  # older than the series' newest reading, so nothing is learned from it
    REPEATED = 3
    INVALID = 4
    STATE = 5
    OFF = 6  # its machine is switched off
    SETTLING = 7  # its machine has just started, or changed mode
    UNJUDGED = 8  # good, with nothing to forecast: a mode's name, a counter just after a reset
    REFUSED = 9  # a new series in a full table


class Nature(IntEnum):
    """What kind of quantity a series is. Stored logs hold these numbers."""

    GAUGE = 0
    COUNTER = 1  # it only rises, and is judged by its rate
    COUNT = 2  # events in each interval
    BOUNDED = 3  # it can rest at 0% or 100%
    ANGLE = 4
    CYCLE = 5  # it switches between an on and an off level
    ON_CHANGE = 6  # it is sent only when it changes
    STATE = 7


class Timeliness(IntEnum):
    """How a reading came, which decides whether it may alert. Stored logs hold these numbers."""

    UNKNOWN = 0  # in a log of format 1
    LIVE = 1  # promptly, or with its sender's usual lag
    BUFFERED = 2  # long after it was taken, from a sender that was offline
    BACKFILL = 3  # as history


#: A reading is prompt if it arrives within this time of being taken, or within so many cadences.
LIVE_SECONDS, LIVE_CADENCES = 600.0, 2


def nature_name(nature: int) -> str:
    """As users see it, and as the `type` setting spells it."""
    return Nature(int(nature)).name.lower()


def shown_cadence(seconds: float) -> float | None:
    """Without the digits that are only jitter; None while it is unknown."""
    return float(f"{seconds:.3g}") or None


RATE = 1  # the series is a counter, and `observed` is its rise per second
DECLARED = 2  # and that is known, not guessed
FRESH = 4  # the baseline starts again at this row: what it had learned no longer applies
MODELLED = 8  # its errors are small thanks to a learned model, however much the series moves
COUNT = 16  # it counts events, so its noise is at least Poisson's; a counter's rate can be one
AT_BOUND = 32  # the reading is at a bound, where the series may rest
ON_CHANGE = 64  # the series is sent only when it changes; a state can be
STEADY = 128  # it reports on a timer, so a reading that does not come is missing
IRREGULAR = 256  # it does not; with neither flag, that is not known yet
WRAPPED = 512  # an angle's `observed` has just moved to another branch, a whole turn away
STANDS_STILL = 1 << 10  # its event time is that of the reading before
FORESEEN = 1 << 11  # the room's trusted forecaster foresaw the reading, so it starts no departure
HEARD_LIVE = 1 << 12  # the series has had a live sender, and not only history
LATE_INVALID = 1 << 13  # this and the next two are for late readings: it is not valid
LATE_WHILE_OFF = 1 << 14  # its machine was off at its time
HINDCAST = 1 << 15  # its forecast is what the model, as it is now, expects of its time
