"""Space that is being used up in minutes, which is too fast for any window of `time_left`."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel

#: A step is pressing if, at its pace, the space would be gone in the shortest window's time.
PRESSING_SECONDS = 1800.0
#: Writers flush in bursts, so a rush outlasts a pause of this long.
PAUSE_SECONDS = 60.0
#: One large file is no trend. A rush counts once it has this many steps, and has used this share.
STEPS_MIN, USED_SHARE_MIN = 3, 1 / 3

RUSH = np.dtype(
    [
        ("since_ts", "f8"),
        ("pressed_ts", "f8"),  # of its latest pressing step
        ("first_headroom", "f4"),
        ("steps", "u1"),  # up to STEPS_MIN; 0 if there is no rush
    ],
    align=True,
)


@borrowing_kernel
def follow_rush(rush: Record, before: tuple[float, float], ts: float, headroom: float) -> None:
    """`before` is the time and headroom of the previous reading."""
    before_ts, before_headroom = before
    used = before_headroom - headroom
    if 0 < used < np.inf and headroom * (ts - before_ts) < used * PRESSING_SECONDS:
        if not rush.steps:
            rush.since_ts, rush.first_headroom = before_ts, before_headroom
        rush.steps, rush.pressed_ts = min(rush.steps + 1, STEPS_MIN), ts
    elif ts - rush.pressed_ts > PAUSE_SECONDS or headroom >= rush.first_headroom:
        rush.steps = 0


@borrowing_kernel
def rush_seconds_left(rush: Record, ts: float, headroom: float) -> float:
    used = rush.first_headroom - headroom
    if rush.steps < STEPS_MIN or used <= USED_SHARE_MIN * rush.first_headroom:
        return np.inf
    return float(headroom * (ts - rush.since_ts) / used)
