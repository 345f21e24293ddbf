"""Does for a recording what the sensor does for the input stream: derives readings from samples."""

from collections.abc import Iterable, Iterator

import numpy as np

from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_services.sensor.siblings.core import Siblings
from collective_services.sensor.signals.core import Deriver


def with_derived_readings(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The rows of one instant stand for one message, so no instant may span two frames."""
    deriver, siblings = Deriver(), Siblings()
    for frame in frames:
        if frame.label_code is not None or (frame.row_kind >= RowKind.SAMPLE).any():
            is_first = np.diff(frame.arrival, prepend=-np.inf) != 0
            instants = is_first.cumsum() - 1
            places = np.arange(len(frame)) - is_first.nonzero()[0][instants]
            frame.position = (instants << ROW_BITS) + places
        if len(derived := siblings.step(deriver.step(frame)[0])[0]):
            yield derived
