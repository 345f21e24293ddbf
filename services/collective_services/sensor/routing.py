"""Which partition gets which rows."""

from collections.abc import Iterator

import numpy as np

from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import SEPARATOR


def by_partition(frame: Frame, partitions: int) -> Iterator[tuple[int, Frame]]:
    """A room's rows go to its partition; ticks and commands to a subtree go to all."""
    owners = frame.names.partitions(partitions)[frame.series]
    shared = np.zeros(len(frame), np.bool_)
    for row in (frame.row_kind >= RowKind.COMMAND).nonzero()[0]:
        shared[row] = frame.name(row).endswith(SEPARATOR)
    for partition in range(partitions):
        rows = ((owners == partition) | shared).nonzero()[0]
        if len(rows):
            yield partition, frame.select(rows)
