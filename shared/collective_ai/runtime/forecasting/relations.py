"""What the learner and the comparator must agree on about a coalition's relation.

Each member is *implied* by the others: a weighted sum of their standard scores. Its *residual* is
its own standard score less the implied one. The relation is broken when that, smoothed, passes the
member's threshold.

A member may also have a *response* to one other, its *driver*, which adds to its implied value: a
cubic curve of the driver's score, delayed, and passed through a first-order lag.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel

#: A fault shows nine tenths of its size within eight readings.
SMOOTHING = 0.25
#: In readings. With the latest, that many of the driver's scores fill `RESPONSE["recent"]`.
DELAY_MAX = 31
CURVE_TERMS = 4
#: After a longer hole, in readings, the state of a lag is unknown.
HOLE_MAX = 4
#: An unknown state is then taken from so many of the member's own readings.
WARM_UP_ROUNDS = 16

RESPONSE = np.dtype(
    [
        ("driver", "u1"),  # a member's number
        ("delay", "u1"),
        ("newest", "u1"),  # a place in `recent`
        ("warm_rounds", "u1"),
        ("rate", "f4"),  # the share of the way that the lag goes in one reading; 0 for no response
        ("tick", "f8"),  # the time of the latest round, in cadences
        ("curve", "f4", CURVE_TERMS),
        ("low", "f4"),
        ("high", "f4"),
        ("level", "f4"),
        ("excess", "f4"),  # how far the driver is beyond `low` or `high`, with the same lag
        ("doubt", "f4"),  # the greater of that and the excess of the driver's own response
        ("recent", "f4", DELAY_MAX + 1),
    ],
    align=True,
)
SMOOTHED_RESIDUAL = np.dtype([("level", "f4"), ("latest", "f4"), ("previous", "f4")])


@borrowing_kernel
def smooth_residual(smoothed: Record, residual: float) -> None:
    """The median of three residuals is smoothed: a lone outlier is left to the detector."""
    low, high = min(smoothed.latest, smoothed.previous), max(smoothed.latest, smoothed.previous)
    smoothed.level += SMOOTHING * (min(max(residual, low), high) + TINY - smoothed.level)
    smoothed.previous, smoothed.latest = smoothed.latest, residual


@borrowing_kernel
def respond(response: Record, driver: float, own: float, tick: float, may_restart: bool) -> float:
    """Advance a response by one round. `own` is the part of the member's score that it explains."""
    steps = tick - response.tick + 0.5
    if steps >= HOLE_MAX + 1 and may_restart:
        response.warm_rounds = 0
    response.tick = tick
    for _ in range(int(min(max(steps, 1.0), HOLE_MAX))):
        response.newest = (response.newest + 1) % (DELAY_MAX + 1)
        response.recent[response.newest] = driver
        delayed = response.recent[(np.int64(response.newest) - response.delay) % (DELAY_MAX + 1)]
        within = min(max(delayed, response.low), response.high)
        target = _curve(response, within, delayed - within)
        response.level += response.rate * (target + TINY - response.level)
        response.excess += response.rate * (abs(delayed - within) + TINY - response.excess)
    has_memory = response.delay > 0 or response.rate < 1
    if has_memory and response.warm_rounds < response.delay + WARM_UP_ROUNDS:
        response.warm_rounds += 1
        seen = max(np.int64(response.warm_rounds) - response.delay, 1)
        response.level += (own - response.level) / seen
    return float(response.level)


@borrowing_kernel
def _curve(response: Record, x: float, beyond: float) -> float:
    """The cubic at `x`, continued along its tangent: outside its fit a cubic soon runs wild."""
    curve = response.curve
    slope = curve[1] + x * (2 * curve[2] + 3 * x * curve[3])
    return float(curve[0] + x * (curve[1] + x * (curve[2] + x * curve[3])) + slope * beyond)
