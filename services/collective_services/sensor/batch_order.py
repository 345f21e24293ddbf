"""Puts a message's readings in time order, since many senders list the newest first."""

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Rows
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.kernels import kernel


def in_time_order(frame: Frame) -> Frame:
    """Sorts each message in which some series goes back in time. Positions stay in their order."""
    messages = _disordered_messages(frame.position, frame.series, frame.ts, len(frame.names))
    if not len(messages):
        return frame
    sequences = frame.position >> ROW_BITS
    times = np.where(np.isin(sequences, messages), frame.ts, 0)
    ordered = frame.select(np.lexsort((times, sequences)))
    ordered.position = frame.position
    return ordered


@kernel
def _disordered_messages(positions: Ints, series: Rows, times: Floats, series_count: int) -> Ints:
    latest_rows = np.full(series_count, -1, np.int32)
    found, count = np.empty(len(positions), np.int64), 0
    for at in range(len(positions)):
        before, sequence = latest_rows[series[at]], positions[at] >> ROW_BITS
        if before >= 0 and times[at] < times[before] and positions[before] >> ROW_BITS == sequence:
            found[count] = sequence
            count += 1
        latest_rows[series[at]] = at
    return found[:count]
