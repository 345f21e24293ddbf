"""A client's connection to NATS, and the ways in which its calls use it."""

from collections.abc import AsyncGenerator, Generator
from typing import Any, Self

from nats.errors import Error as NatsError

from collective_ai.client.following import Message, follow, position_of
from collective_ai.client.payloads import (
    Room,
    Time,
    encode,
    room_path,
    time_field,
)
from collective_ai.client.writer import Writer
from collective_ai.core.arguments import require_number, require_text
from collective_ai.runtime.names import fits_subject, subject_of
from collective_ai.runtime.nats import rpc
from collective_ai.runtime.nats.connection import Bus, connect_options
from collective_ai.runtime.settings import Settings


class Connection:
    def __init__(
        self, settings: Settings, timeout_seconds: float, nats_options: dict[str, Any]
    ) -> None:
        self._bus = Bus(settings)
        self._subjects = settings.subjects
        self._nats_options = connect_options(settings.nats) | nats_options
        self.writer = Writer(self._bus, require_number("timeout_seconds", timeout_seconds, 0.0))

    async def open(self) -> Self:
        """Fails at once if no server answers. From then on, reconnects for as long as it takes."""
        bus = self._bus
        if bus.client.is_connected:
            return self

        async def on_error(error: Exception) -> None:
            self.writer.server_error = str(error) or type(error).__name__

        async def on_reconnect() -> None:
            bus.reconnects += 1

        async def on_close() -> None:
            bus.closed.set()

        callbacks = {"error_cb": on_error, "reconnected_cb": on_reconnect, "closed_cb": on_close}
        first_try = {"max_reconnect_attempts": 1, "reconnect_time_wait": 0.25, "ping_interval": 5}
        options: dict[str, Any] = first_try | self._nats_options | callbacks
        try:
            await bus.client.connect(**options)
        except (NatsError, OSError) as error:
            cause = self.writer.server_error or error
            raise ConnectionError(
                f"cannot connect to NATS ({cause}): is Collective running, and is the URL right?"
            ) from error
        await bus.refuse_old_server()
        bus.client.options["max_reconnect_attempts"] = -1
        return self

    async def close(self) -> None:
        """Iterators over gaps and incidents end."""
        await self._bus.client.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.open().__await__()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def _follow(
        self, stream: str, root: str, room: Room, after: str | None, since: float | None
    ) -> AsyncGenerator[Message, None]:
        subtree = self._subjects.of(root, room_path(room)) if room else root
        position = position_of(after, since)
        return follow(self._bus, self._subjects.stream(stream), f"{subtree}.>", position)

    async def _send(
        self, root: str, room: Room, event_type: str, fields: dict[str, Any], timestamp: Time | None
    ) -> None:
        require_text("event_type", event_type)
        given = {key: value for key, value in fields.items() if value is not None}
        subject = subject_to_write(root, room_path(room), event_type)
        await self.writer.store(subject, encode(given | time_field(timestamp)))

    async def _call_focus(self, topic: str, room: Room | None = None, **request: Any) -> Any:
        if room is not None:
            request["room"] = room_path(room) if room else ""
        try:
            return await rpc.call(self._bus, "focus", 0, topic, request)
        except rpc.Unavailable as error:
            raise ConnectionError(str(error)) from error


def subject_to_write(root: str, room: str, last: str) -> str:
    """Never a shortened one, which would name another series."""
    if not fits_subject(room, last):
        raise ValueError("the room and event type are too long for a subject")
    return f"{root}.{subject_of(room, last)}"
