"""Writes and reads the logs of frames: FRAMES_n from the sensors, PREDICTED_n from a predictor.

A restarted writer repeats some rows. Each message names its writer and that writer's epoch, so the
reader can drop the repeats by their positions.
"""

import struct
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.high_water import NOTHING_SEEN, HighWaterMarks
from collective_ai.runtime.protocol.frame_codec import pack, unpack
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.protocol.screen import Screen
from collective_ai.runtime.protocol.screened_frames import screened

# Ends each message, after the writer's name. NATS headers would cost more than a small frame.
_TRAILER = struct.Struct("<IB")  # the writer's epoch, the length of its name
# Enough to make a step's fixed cost small. Much more would not stay in the processor's cache.
_STEP_ROWS = 4096


class FrameEntry(NamedTuple):
    frame: Frame
    source: str
    epoch: int
    sequence: int


async def write_frame(bus: Bus, subject: str, frame: Frame, source: str, epoch: int) -> None:
    """One message at a time: a full stream could refuse one and store the next."""
    name = source.encode()
    for message in pack(frame, name + _TRAILER.pack(epoch, len(name))):
        await bus.append(subject, message)


def unseen_entries(
    messages: Messages, marks: HighWaterMarks, forecast: np.dtype[Any] | None = None
) -> Iterator[FrameEntry]:
    """The frames of these messages, without the rows that were seen before."""
    for payload, sequence in zip(messages.payloads, messages.sequences.tolist(), strict=True):
        epoch, length = _TRAILER.unpack_from(payload, -_TRAILER.size)
        source = payload[-_TRAILER.size - length : -_TRAILER.size].decode()
        if len(frame := _unseen(unpack(payload, forecast), marks, source, epoch)):
            yield FrameEntry(frame, source, epoch, sequence)


def _unseen(frame: Frame, marks: HighWaterMarks, source: str, epoch: int) -> Frame:
    """A sensor's ticks go by its clock, and may share a position: they are never repeats."""
    seen, is_from_sensor = marks.get(source, NOTHING_SEEN), frame.forecasts is None
    if (epoch, frame.position[0]) <= seen:
        is_exempt = (frame.row_kind == RowKind.TICK) & is_from_sensor
        is_later = (frame.arrival > marks.latest_arrival(source)) & ~is_exempt
        if epoch == seen[0] and is_later.any():
            seen = epoch, min(seen[1], int(frame.position[is_later.argmax()]) - 1)
        marks[source] = max(seen, (epoch, int(frame.position[-1])))
        frame = frame.select((frame.position > seen[1]) & (epoch == seen[0]) | is_exempt)
    else:
        marks[source] = epoch, int(frame.position[-1])
    ends_in_tick = is_from_sensor and len(frame) and frame.row_kind[-1] == RowKind.TICK
    if len(arrivals := frame.arrival[:-1] if ends_in_tick else frame.arrival):
        marks.note_arrival(source, float(arrivals.max()))
    return frame


def in_steps(frames: Iterable[Frame], screen: Screen | None) -> Iterator[Frame]:
    """The same rows, less any that are set aside, in steps of a good size. None is empty."""
    if screen is None:
        return coalesced(frames)
    return (step for frame in frames for step in screened(screen, frame))


def coalesced(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The same rows, with small frames joined. No frame is empty."""
    waiting, rows = [], 0
    for frame in frames:
        waiting.append(frame)
        rows += len(frame)
        if rows >= _STEP_ROWS:
            yield Frame.concat(waiting)
            waiting, rows = [], 0
    if rows:
        yield Frame.concat(waiting)


def predicted_frames(messages: Messages, marks: HighWaterMarks) -> Iterator[tuple[int, Frame]]:
    """A predictor's new rows as frames, each with its epoch."""
    entries = unseen_entries(messages, marks, FORECAST)
    for epoch, run in groupby(entries, lambda entry: entry.epoch):
        for frame in in_steps((entry.frame for entry in run), messages.screen):
            yield epoch, frame


def sample_frame(forecast: np.dtype[Any] | None = None) -> Frame:
    """A reading and a tick, to warm up a core's kernels."""
    frame = Frame.concat(
        [Frame.of([series_name("room", "value")], 0, 1e9, 1.0), Frame.tick(1e9, 1)]
    )
    frame.forecasts = np.zeros(len(frame), forecast) if forecast else None
    return unpack(pack(frame)[0], forecast)
