"""What the predictor made of a row: the `status` and `flags` of its forecast."""

from enum import IntEnum


class RowStatus(IntEnum):
    """Stored logs hold these numbers."""

    NONE = 0  # the row is not a reading
    JUDGED = 1  # a number with a forecast
    LATE = 2  # older than the series' newest reading; `observed` is its value, if it is a gauge's
    REPEATED = 3
    INVALID = 4
    STATE = 5
    OFF = 6  # its machine is switched off
    SETTLING = 7  # its machine has just started, or changed mode
    UNJUDGED = 8  # good, with nothing to forecast: a mode's name, a counter just after a reset
    REFUSED = 9  # a new series in a full table


RATE = 1  # the series is a counter, and `observed` is its rise per second
DECLARED = 2  # and that is known, not guessed
FRESH = 4  # the baseline starts again at this row: what it had learned no longer applies
MODELLED = 8  # its errors are small thanks to a learned model, however much the series moves
