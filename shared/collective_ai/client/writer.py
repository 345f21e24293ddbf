"""Acknowledged publishing that is safe to retry."""

import asyncio
import logging
import time

from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.nuid import NUID

from collective_ai.runtime.nats.connection import STORE_FAILED, Bus, JetStreamError
from collective_ai.runtime.nats.tasks import RETRY_SECONDS_MAX, RETRY_SECONDS_MIN
from collective_ai.runtime.protocol.messages import BACKFILL_HEADER

log = logging.getLogger(__name__)

HEADER_BYTES = 128  # Headers count towards the server's limit on a payload.


class Writer:
    def __init__(self, bus: Bus, timeout_seconds: float) -> None:
        self.server_error = ""  # the last that the connection reported, such as a denied subject
        self._bus, self._timeout_seconds = bus, timeout_seconds
        self._ids = NUID()

    @property
    def bytes_max(self) -> int:
        return self._bus.client.max_payload - HEADER_BYTES

    async def store(self, subject: str, payload: bytes, backfill: bool = False) -> None:
        """Return once a stream holds the message.

        A full stream is waited out for as long as it takes. Any other trouble may last for the
        timeout, and is then a `ConnectionError`.
        """
        if len(payload) > self.bytes_max:
            raise ValueError(f"a message of {len(payload)} bytes is over {self.bytes_max}")
        deadline, pause = time.monotonic() + self._timeout_seconds, RETRY_SECONDS_MIN
        # An attempt that got no ack may have been stored. Its id lets the server drop the retry.
        headers, was_full = self._new_id(), False
        marks = {BACKFILL_HEADER: "true"} if backfill else {}
        while True:
            try:
                await self._bus.store(subject, payload, headers | marks)
                return
            except NatsError as error:
                if isinstance(error, JetStreamError) and error.code == STORE_FAILED:
                    if not was_full:
                        log.warning("waiting for space in the input stream: %s", error)
                    deadline = time.monotonic() + self._timeout_seconds
                    headers, was_full = self._new_id(), True
                elif time.monotonic() > deadline or self._bus.client.is_closed:
                    raise ConnectionError(self._cause(subject, error)) from error
            await asyncio.sleep(pause)
            pause = min(2 * pause, RETRY_SECONDS_MAX)

    def _new_id(self) -> dict[str, str]:
        return {"Nats-Msg-Id": self._ids.next().decode()}

    def _cause(self, subject: str, error: NatsError) -> str:
        if isinstance(error, NoRespondersError):
            return f"no stream takes {subject}: is Collective running there, and with this prefix?"
        return f"{subject} was not stored: {error}" + (
            self.server_error and f" ({self.server_error})"
        )
