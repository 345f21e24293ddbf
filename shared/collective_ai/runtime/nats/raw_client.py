"""nats-py, with a way to take a subscription's messages as bytes.

Its own path costs several times as much, and stops reading for good on a subject that is not UTF-8
or a header named `Status`. Any publisher could leave such a message in a stream.

No other file may use what nats-py does not document. `test_private_parts.py` checks each such part.
"""

from collections.abc import Callable
from typing import Any

import nats.aio.client
from nats.aio.client import Client
from nats.errors import Error as NatsError
from nats.protocol.parser import AWAITING_CONTROL_LINE, Parser

RawHandler = Callable[[bytes, bytes, bytes, bytes | None], None]  # subject, reply, data, headers
RunHandler = Callable[[list[bytes], list[bytes], list[bytes]], None]  # subjects, replies, data

SMALL_MESSAGE_BYTES = 1024
# One message of another kind sends its whole chunk through nats-py's parser, so chunks are short.
CHUNK_BYTES = 32 * 1024
_END = b"\r\n"
# The server allows 4,096 bytes for a protocol line, which also has a reply subject and sizes.
SUBJECT_BYTES_MAX = 3800
# By default nats-py reads 32 KiB at a time and pauses its socket at 64 KiB, which is slow for
# frames of up to 1 MiB.
SOCKET_READ_BYTES = 2**18


def use_large_reads() -> None:
    """For every connection of this process, so a library must not call it."""
    nats.aio.client.DEFAULT_BUFFER_SIZE = SOCKET_READ_BYTES


class Unpublishable(NatsError):
    """The server would close the connection at this message, however often it is sent."""


class RawClient(Client):
    def __init__(self) -> None:
        super().__init__()
        self._raw: dict[int, RawHandler] = {}
        self._ps = self._run_parser = RunParser(self)

    @property
    def server_version(self) -> str:
        return str(self._server_info["version"])

    def fits(self, subject: str, payload_bytes: int) -> bool:
        """Whether the server takes such a message. Its headers count as payload."""
        return len(subject.encode()) <= SUBJECT_BYTES_MAX and payload_bytes <= self.max_payload

    async def publish(
        self,
        subject: str,
        payload: bytes = b"",
        reply: str = "",
        headers: dict[str, str] | None = None,
    ) -> None:
        size = len(payload)
        if headers:
            lines = ["NATS/1.0", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
            size += len("\r\n".join(lines).encode())
        if not self.fits(subject, size):
            raise Unpublishable(f"NATS cannot carry {size} bytes to {subject[:80]}…")
        await super().publish(subject, payload, reply, headers)

    async def subscribe_raw(
        self, subject: str, handler: RawHandler, queue: str = "", on_run: RunHandler | None = None
    ) -> Any:
        """Returns an async function that unsubscribes.

        `on_run` may be given, in place of `handler`, many messages with replies and no headers.
        """
        self._raw[sid := self._sid + 1] = handler
        if on_run:
            self._run_parser.handlers[b"%d" % sid] = on_run
        subscription = await self.subscribe(subject, queue)

        async def unsubscribe() -> None:
            if not self.is_closed:
                await subscription.unsubscribe()
            del self._raw[sid]
            self._run_parser.handlers.pop(b"%d" % sid, None)

        return unsubscribe

    async def _process_msg(
        self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes
    ) -> None:
        if handler := self._raw.get(sid):
            handler(subject, reply, data, headers)
        else:
            await super()._process_msg(sid, subject, reply, data, headers)


class RunParser(Parser):
    """Splits a run of small messages in a few calls, and leaves all else to nats-py."""

    def __init__(self, client: Any) -> None:
        super().__init__(client)
        self.handlers: dict[bytes, RunHandler] = {}  # by subscription id

    async def parse(self, data: bytes = b"") -> None:
        at = 0
        while len(data) - at > SMALL_MESSAGE_BYTES:
            boundary = data.find(_END + b"MSG ", at, at + SMALL_MESSAGE_BYTES)
            if boundary < 0:
                break
            await super().parse(data[at : boundary + len(_END)])
            at = boundary + len(_END)
            chunk = data[at : at + CHUNK_BYTES]
            is_between_messages = self.state == AWAITING_CONTROL_LINE and not self.buf
            if not (taken := is_between_messages and self._take_run(chunk)):
                await super().parse(chunk)
            at += taken or len(chunk)
        await super().parse(data[at:])

    def _take_run(self, chunk: bytes) -> int:
        """The bytes taken. A message is `MSG subject sid reply size`, then a line of payload."""
        lines = chunk.split(_END)
        count = (len(lines) - 1) // 2
        payloads = lines[1 : 2 * count : 2]
        fields = b" ".join(lines[: 2 * count : 2]).split(b" ")
        if len(fields) != 5 * count or not (handler := self.handlers.get(fields[2])):
            return 0
        verbs, subjects, sids, replies, sizes = (fields[column::5] for column in range(5))
        if not verbs.count(b"MSG") == sids.count(sids[0]) == count:
            return 0
        # A payload with a line break in it would be shorter than its stated size.
        if b" ".join(sizes) + b" " != b"%d " * count % tuple(map(len, payloads)):
            return 0
        handler(subjects, replies, payloads)
        return len(chunk) - len(_END.join(lines[2 * count :]))
