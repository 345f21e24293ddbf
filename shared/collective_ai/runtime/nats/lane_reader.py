"""Reads one sensor lane's messages of the input stream, and has the server leave out the rest.

A lane's consumer names its subjects one by one, since no filter can express a hash. A subject
transform cannot add one either: a stream has only one, and no pattern gives the second token of
both `readings.a` and `readings.a.b`.

A subject can be new at any time. So after each read the stream's subjects are listed again, and if
the lane has one that its filter lacks, what was read is dropped and read again with a new filter.
"""

import re
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from nats.errors import Error as NatsError

from collective_ai.runtime.lanes import Lanes
from collective_ai.runtime.nats.connection import NO_MESSAGE, Bus, JetStreamError
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.protocol.messages import Messages

# To pick each message, the server spends 0.1 µs on each subject of the stream, and to deliver a
# small one about 1 µs. So past these limits a lane takes everything, and drops what is not its own.
SUBJECTS_ALWAYS_FILTERED, SUBJECTS_MAX, MESSAGE_BYTES_PER_SUBJECT = 64, 512, 16
# How long a lane reads everything before it looks again at whether a filter would pay.
UNFILTERED_SECONDS = 30.0
# A stream also stores subjects with wildcards or bad UTF-8, which no filter can name.
_NAMEABLE = re.compile(r"(?=.{,1000}\Z)[^\s.*>\0\ufffd]+(\.[^\s.*>\0\ufffd]+)*")


class LaneReader(Reader):
    """Misses none of its lane's messages. While it has no filter, it returns the others' too."""

    def __init__(self, bus: Bus, shard: Shard, position: Position) -> None:
        super().__init__(bus, shard, position)
        self._lanes = Lanes(bus.settings)
        self._filter: set[str] = set()  # empty for all subjects
        self._filter_chosen_at = self._expired_at = 0.0

    async def read(self, wait_seconds: float | None = None) -> Messages | None:
        if not self._filter and time.monotonic() > self._filter_chosen_at + UNFILTERED_SECONDS:
            self._filter_chosen_at = time.monotonic()
            await self._drop_consumer_if_filter_pays()
        messages = await super().read(wait_seconds)
        expired_at, self._expired_at = self._expired_at, 0.0
        if expired_at and not messages and self._consumer and await self._skip_to_end():
            super()._on_caught_up(expired_at)
        return messages

    async def _subjects_to_read(self) -> list[str]:
        # Subjects that were trimmed away stay, since they are likely to come again.
        known, self._filter = self._filter, set()
        self._filter_chosen_at, self._expired_at = time.monotonic(), 0.0
        if self._filter_pays(await self._stream_state()):
            state = await self._stream_state(with_subjects=True)
            # Nothing is lost with the filler, and a filter must name at least one subject.
            own = {self._bus.subjects.filler, *self._own_subjects(state)}
            if self._filter_pays(state) and all(map(_NAMEABLE.fullmatch, own)):
                self._filter = own | known if len(own | known) <= SUBJECTS_MAX else own
        return sorted(self._filter)

    async def _is_complete(self, messages: Messages) -> bool:
        if not self._filter:
            return await super()._is_complete(messages)
        state = await self._state_if_filter_holds(int(messages.sequences[-1]))
        if state:
            self._pass_over(state, int(messages.sequences[-1]), len(messages))
        return state is not None

    def _on_caught_up(self, until: float) -> None:
        if self._filter:
            self._expired_at = until
        else:
            super()._on_caught_up(until)

    async def _skip_to_end(self) -> bool:
        """Move past other lanes' messages, or an idle lane would hold up trimming and backups.

        In a cluster, an expired pull may come from a node that lags. So the leader is asked whether
        any of the lane's subjects has more.
        """
        start, reconnects = self.position, self._bus.reconnects
        if not (state := await self._state_if_filter_holds(start.sequence)):
            return False
        if state["last_seq"] == start.sequence or not state["messages"]:
            return True
        try:
            for subject in self._own_subjects(state):
                if await self._has_message_after(start.sequence, subject):
                    return True
        except NatsError:
            return False
        if reconnects != self._bus.reconnects:
            return False
        self._pass_over(state, state["last_seq"], 0)
        arrival = datetime.fromisoformat(state["last_ts"]).timestamp()
        self.position = replace(start, sequence=state["last_seq"], arrival=arrival)
        return True

    async def _state_if_filter_holds(self, sequence: int) -> dict[str, Any] | None:
        """Unless it has all of the lane's subjects up to `sequence`, the consumer is dropped."""
        try:
            state = await self._stream_state(with_subjects=True)
        except NatsError:
            state = None
        if (
            state
            and state["last_seq"] >= sequence
            and self._filter_pays(state)
            and self._filter.issuperset(self._own_subjects(state))
        ):
            return state
        self._consumer = ""
        return None

    async def _drop_consumer_if_filter_pays(self) -> None:
        with suppress(NatsError):
            if self._consumer and self._filter_pays(await self._stream_state()):
                self._consumer = ""

    def _filter_pays(self, state: dict[str, Any]) -> bool:
        """Never for a lane that reads on by time, which has no sequence to skip ahead from."""
        by_size = state["bytes"] / max(state["messages"], 1) / MESSAGE_BYTES_PER_SUBJECT
        subjects_max = min(max(SUBJECTS_ALWAYS_FILTERED, by_size), SUBJECTS_MAX)
        is_by_time = self.position.arrival and not self.position.sequence
        return state.get("num_subjects", 0) <= subjects_max and not is_by_time

    def _pass_over(self, state: dict[str, Any], sequence: int, received: int) -> None:
        """Account for the messages up to `sequence` that were not received."""
        missed = sequence - self.position.sequence - received
        self.skipped_bytes += missed * state["bytes"] // max(state["messages"], 1)
        if self.position.sequence:
            self._count_lost(min(missed, state["first_seq"] - self.position.sequence - 1))

    def _own_subjects(self, state: dict[str, Any]) -> list[str]:
        subjects, own = list(state.get("subjects") or ()), int(self._shard.name)
        lanes = self._lanes.of_subjects(subjects)
        return [subject for subject, lane in zip(subjects, lanes, strict=True) if lane == own]

    async def _stream_state(self, with_subjects: bool = False) -> dict[str, Any]:
        request = {"subjects_filter": ">"} if with_subjects else None
        info = await self._bus.api(f"STREAM.INFO.{self._shard.stream}", request)
        return dict(info["state"])

    async def _has_message_after(self, sequence: int, subject: str) -> bool:
        request = {"seq": sequence + 1, "next_by_subj": subject}
        try:
            await self._bus.api(f"STREAM.MSG.GET.{self._shard.stream}", request)
        except JetStreamError as error:
            if error.code == NO_MESSAGE:
                return False
            raise
        return True


def reader_for(bus: Bus, shard: Shard, position: Position) -> Reader:
    is_lane = shard.service == "sensor" and not shard.foreign and bus.settings.sensor.lanes > 1
    return (LaneReader if is_lane else Reader)(bus, shard, position)
