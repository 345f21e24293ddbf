"""Marks the readings that are backfill, and those that may be a broker's retained copy."""

import numpy as np

from collective_ai.runtime.frames.frame import Frame, Origin
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.protocol.messages import BACKFILL_HEADER, Messages
from collective_services.sensor.retained import RETAINED_HEADER

_HEADERS = {BACKFILL_HEADER: Origin.BACKFILL, RETAINED_HEADER: Origin.RETAINED}


def mark_origins(frame: Frame, messages: Messages, history_until: float) -> None:
    """A message that was stored before `history_until` is backfill, whatever its headers."""
    origins = np.zeros(len(messages), np.uint8)
    for index, headers in messages.headers.items():
        for header, origin in _HEADERS.items():
            if headers.get(header) == "true":
                origins[index] = origin
    origins[messages.arrivals < history_until] = Origin.STREAM_HISTORY
    if origins.any():
        by_row = origins[np.searchsorted(messages.sequences, frame.position >> ROW_BITS)]
        if frame.origin is not None:  # What a reader knows yields only to history.
            is_history = (by_row == Origin.BACKFILL) | (by_row == Origin.STREAM_HISTORY)
            by_row = np.where(is_history | (frame.origin == 0), by_row, frame.origin)
        frame.origin = by_row
