"""Change events as users send them, and the subscription to `events.>`.

No stream of ours captures those subjects, since a user's own may do so already. A focus replica
takes each message, and appends it to the results log.
"""

import asyncio
import datetime as dt
import logging
import time
from contextlib import suppress
from functools import partial
from hashlib import blake2b

import orjson
from nats.errors import Error as NatsError
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from collective_ai.runtime.names import room_of
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.telemetry import metrics
from collective_services.focus.incidents.change_events import ChangeEvent

log = logging.getLogger(__name__)

WAITING_MAX = 1000
PAYLOAD_BYTES_MAX = 16 * 1024
ROOM_CHARS_MAX = 512


class ChangeNote(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    text: str = Field(min_length=1, max_length=500)
    kind: str = Field(
        "change", max_length=40, pattern=r"^[\w .-]+$", description="Such as `deploy`."
    )
    ts: dt.datetime | None = Field(None, description="Now, if not given. UTC without an offset.")

    @field_validator("ts")
    @classmethod
    def _is_plausible(cls, ts: dt.datetime | None) -> dt.datetime | None:
        if ts and not 1971 <= ts.year <= 9000:
            raise ValueError(f"a change cannot be in the year {ts.year}")
        return ts and ts.replace(tzinfo=ts.tzinfo or dt.UTC)

    def entry(self, room: str) -> ChangeEvent:
        """Its id follows from its content, so one that is sent again with its `ts` is a repeat."""
        when = self.ts.timestamp() if self.ts else time.time()
        digest = blake2b(orjson.dumps([room, self.kind, self.text, when]), digest_size=6)
        return ChangeEvent(
            type="change",
            event_id=digest.hexdigest(),
            room=room,
            kind=self.kind,
            text=self.text,
            time=when,
        )


class ChangeSubscriber:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._waiting: asyncio.Queue[tuple[ChangeEvent, str]] = asyncio.Queue(WAITING_MAX)

    async def subscribe(self) -> None:
        client, root = self._runtime.bus.client, self._runtime.subjects.events
        await client.subscribe_raw(f"{root}.>", self._on_message, queue="collective-focus")

    async def run(self) -> None:
        stream = self._runtime.subjects.stream("RESULTS")
        while True:
            change, reply = await self._waiting.get()
            sequence = await retry_forever(partial(self._runtime.report, change))
            if reply:  # In JetStream's form, so that a client's `js.publish` works too.
                with suppress(NatsError):
                    ack = orjson.dumps({"stream": stream, "seq": sequence})
                    await self._runtime.bus.client.publish(reply, ack)

    def _on_message(
        self, subject: bytes, reply: bytes, payload: bytes, headers: bytes | None
    ) -> None:
        """What is no change event may be another program's message, so it gets no answer."""
        path = subject.decode(errors="replace").removeprefix(f"{self._runtime.subjects.events}.")
        try:
            if len(payload) > PAYLOAD_BYTES_MAX or len(path) > ROOM_CHARS_MAX:
                raise ValueError("it is too long")
            change = ChangeNote.model_validate_json(bytes(payload)).entry(room_of(path.split(".")))
            self._waiting.put_nowait((change, reply.decode()))
        except asyncio.QueueFull:
            metrics.SKIPPED.labels("change_events_full").inc()
        except ValueError as error:
            metrics.SKIPPED.labels("not_a_change_event").inc()
            log.debug("not a change event, on %r: %s", path[:100], _cause(error))


def _cause(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"]), first["msg"]])
