"""How many usual events have failed to come since a count was last above zero.

Where few are expected, one zero is within the band. A run of them is still next to impossible.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: Too many are this many times the most that ever failed to come, and no fewer than this.
EVENTS_MARGIN, EVENTS_MIN = 3.0, 25.0
#: Events may come in bunches. It takes so many ordinary runs of zeros, or readings, to tell.
RUNS_MIN, RUN_READINGS = 8.0, 100.0
#: Each run leaves this share of the most.
MOST_KEPT = 0.998

MISSED_EVENTS = np.dtype([("events", "f4"), ("most", "f4"), ("runs", "f4")])


@borrowing_kernel
def observe(missed: Record, is_zero: bool, usual_events: float) -> None:
    if is_zero:
        missed.events += usual_events
    elif missed.events > 0:
        # A run that was far too long is learned only in part, so it is found next time too.
        events = missed.events if ratio(missed) <= 1 else _threshold(missed) / 2
        missed.most, missed.events = max(MOST_KEPT * missed.most, events), 0.0
        missed.runs += 1
    elif usual_events > 0:
        missed.runs += 1 / RUN_READINGS


@borrowing_kernel
def ratio(missed: Record) -> float:
    return float(missed.events / _threshold(missed)) if missed.runs >= RUNS_MIN else 0.0


@borrowing_kernel
def _threshold(missed: Record) -> float:
    return float(max(EVENTS_MARGIN * missed.most, EVENTS_MIN))
