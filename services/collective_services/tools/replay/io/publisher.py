"""Sends recordings to a running system."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from collective_ai.client import Client, connect
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.frame_codec import pack
from collective_ai.runtime.settings import Settings
from collective_services.sensor.limits import DRIFT_SECONDS_MAX
from collective_services.tools.replay.recording import Recording

_ONLY_PACKED = (RowKind.GAUGE, RowKind.COUNTER, RowKind.SAMPLE)


class Publisher:
    """Each message is stored before the next is sent. A full stream is waited out."""

    def __init__(self, settings: Settings) -> None:
        self.readings = 0
        self._settings = settings
        self._runner = asyncio.Runner()
        self._client: Client = connect(settings=settings)

    def __enter__(self) -> Self:
        self._runner.run(self._client.open())
        return self

    def __exit__(self, *_: object) -> None:
        with self._runner:
            self._runner.run(self._client.close())

    def send(self, recording: Recording) -> None:
        ahead = 0
        for frame in recording.frames:
            is_past = frame.ts <= time.time() + DRIFT_SECONDS_MAX
            ahead += len(frame) - int(is_past.sum())
            self._runner.run(self._send(frame.select(is_past), recording.room))
        if ahead:
            recording.notes.append(
                f"{ahead:,} readings are left out for lying in the future: is --timezone right?"
            )

    async def _send(self, frame: Frame, room: str) -> None:
        if room and frame.label_code is None and not np.isin(frame.row_kind, _ONLY_PACKED).any():
            await self._client.observe_many(room, _batch_items(frame, room), backfill=True)
        else:
            # The public JSON cannot declare counters, gauges or labels, so these go packed.
            for message in pack(frame):
                await self._client.writer.store(
                    self._settings.subjects.packed, message, backfill=True
                )
        self.readings += int((frame.row_kind < RowKind.SAMPLE).sum())


def _batch_items(frame: Frame, root: str) -> Iterator[dict[str, Any]]:
    units = frame.series_units()
    naming = {
        index: _naming(frame.names[index], units, root)
        for index in np.unique(frame.series).tolist()
    }
    columns = (frame.series, frame.row_kind, frame.ts, frame.value)
    plain = RowKind.NUMBER.value
    for series, row_kind, ts, value in zip(*(column.tolist() for column in columns), strict=True):
        item = {**naming[series], "value": value, "ts": ts}
        if row_kind != plain:
            item |= (
                {"value": frame.literals[value]}
                if row_kind == RowKind.STATE
                else {"quality": "bad"}
            )
        yield item


def _naming(name: str, units: dict[str, str], root: str) -> dict[str, str | None]:
    room, event_type = split_name(name)
    keys = {"room": room[len(root) + 1 :], "event_type": event_type, "unit": units.get(name)}
    return {key: text for key, text in keys.items() if text}
