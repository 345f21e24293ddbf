"""A connection to NATS, and the few JetStream calls that everything else is made of."""

import asyncio
import base64
import logging
import ssl
import time
from datetime import datetime
from typing import Any, NamedTuple

import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.raw_client import RawClient
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.nats.versions import ServerTooOld, is_supported
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.deployment import NatsSettings
from collective_ai.runtime.telemetry import metrics

log = logging.getLogger(__name__)

REQUEST_SECONDS = 3.0
# Codes from nats-server's errors.json.
NO_MESSAGE, NO_STREAM, WRONG_LAST_SEQUENCE, STORE_FAILED = 10037, 10059, 10071, 10077
PURGE_FAILED = 10051
# A server that is connected, and has answered no write to a stream for this long, cannot store.
UNANSWERED_SECONDS = 6.0


class JetStreamError(NatsError):
    """The server replied with an error."""

    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(error.get("description"))
        self.code: int = error.get("err_code", 0)


class StoredMessage(NamedTuple):
    sequence: int
    time: float
    data: bytes
    headers: dict[str, str]


class Bus:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.subjects = settings.subjects
        self.client = RawClient()
        self.reconnects = 0
        self.closed = asyncio.Event()
        self._last_error = ""
        self._blocked_writes: dict[str, str] = {}
        self._unanswered: dict[str, tuple[float, float]] = {}  # first and last time-out, by root

    async def connect(self, name: str) -> None:
        """Waits for the server, and reconnects for as long as the process lives."""
        began = time.monotonic()

        async def on_error(error: Exception) -> None:
            # At a start, the server is often a moment behind.
            if repr(error) != self._last_error and time.monotonic() > began + 1:
                log.warning("NATS: %s", str(error) or type(error).__name__)
                self._last_error = repr(error)

        async def on_reconnect() -> None:
            self.reconnects += 1
            self._last_error = ""
            self._unanswered.clear()
            log.info("reconnected to NATS")

        async def on_close() -> None:
            # An old server is closed on purpose, and `ServerTooOld` must be the error that shows.
            if is_supported(self.client.server_version):
                self.closed.set()

        await self.client.connect(
            **connect_options(self.settings.nats),
            name=f"collective-{name}",
            inbox_prefix=f"{self.subjects.inbox}.{name}",
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.25,  # type: ignore[arg-type]
            ping_interval=5,
            pending_size=64 * 2**20,
            error_cb=on_error,
            reconnected_cb=on_reconnect,
            closed_cb=on_close,
        )
        await self.refuse_old_server()

    async def refuse_old_server(self) -> None:
        if not is_supported(version := self.client.server_version):
            await self.client.close()
            raise ServerTooOld(version)

    async def api(self, endpoint: str, body: Any = None) -> dict[str, Any]:
        """One call of `$JS.API.<endpoint>`."""
        return await self._request(f"$JS.API.{endpoint}", orjson.dumps(body) if body else b"")

    async def stream_info(self, stream: str) -> dict[str, Any] | None:
        try:
            return await self.api(f"STREAM.INFO.{stream}")
        except JetStreamError as error:
            if error.code == NO_STREAM:
                return None
            raise

    async def get(self, stream: str, which: int | str) -> StoredMessage | None:
        """The message at a sequence, or the last on a subject. The leader answers: never stale."""
        query = {"seq": which} if isinstance(which, int) else {"last_by_subj": which}
        try:
            message = (await self.api(f"STREAM.MSG.GET.{stream}", query))["message"]
        except JetStreamError as error:
            if error.code == NO_MESSAGE:
                return None
            raise
        return StoredMessage(
            message["seq"],
            datetime.fromisoformat(message["time"]).timestamp(),
            base64.b64decode(message.get("data", "")),
            parse_headers(base64.b64decode(message.get("hdrs", ""))),
        )

    async def store(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> int:
        """Publish once, and return the sequence at which a stream stored it."""
        try:
            sequence = int((await self._request(subject, data, headers))["seq"])
        except TimeoutError:
            root, now = self._root_of(subject), time.monotonic()
            self._unanswered[root] = self._recently_unanswered().get(root, (now,))[0], now
            raise
        if self._unanswered:
            self._unanswered.pop(self._root_of(subject), None)
        return sequence

    async def append(self, subject: str, data: bytes, headers: dict[str, str] | None = None) -> int:
        """`store`, tried until it works: this is how a full stream holds back its writer.

        A try that timed out may have been stored too, so readers must drop repeats.
        """

        async def attempt() -> int:
            try:
                return await self.store(subject, data, headers)
            except NatsError as error:
                full = isinstance(error, JetStreamError) and error.code == STORE_FAILED
                metrics.WRITE_RETRIES.labels("full" if full else "unavailable").inc()
                self._blocked_writes[subject] = str(error)
                raise

        try:
            return await retry_forever(attempt)
        finally:
            self._blocked_writes.pop(subject, None)

    def warnings(self) -> list[str]:
        return [
            f"NATS does not store {root}: its disk may be full, or have been since it started"
            for root in self.not_stored()
        ] + [f"waiting to write to {to}: {why}" for to, why in self._blocked_writes.items()]

    def not_stored(self) -> list[str]:
        """The roots of the subjects on which the server has stopped answering writes."""
        times = self._recently_unanswered().items()
        return [root for root, (first, last) in times if last - first >= UNANSWERED_SECONDS]

    def _recently_unanswered(self) -> dict[str, tuple[float, float]]:
        oldest = time.monotonic() - 3 * REQUEST_SECONDS
        return {root: times for root, times in self._unanswered.items() if times[1] > oldest}

    def _root_of(self, subject: str) -> str:
        """As much of a subject as tells its stream."""
        if subject.startswith((self.subjects.frames, self.subjects.predicted)):
            return subject
        depth = self.subjects.prefix.count(".") + 1 + subject.startswith(self.subjects.internal)
        return ".".join(subject.split(".")[:depth])

    async def _request(
        self, subject: str, data: bytes, headers: dict[str, str] | None = None
    ) -> dict[str, Any]:
        if not self.client.is_connected:
            raise NatsError("not connected to NATS")
        reply = await self.client.request(subject, data, REQUEST_SECONDS, headers=headers)
        answer: dict[str, Any] = orjson.loads(reply.data)
        if "error" in answer:
            raise JetStreamError(answer["error"])
        return answer


def connect_options(nats: NatsSettings) -> dict[str, Any]:
    """The servers, credentials and TLS context, as nats-py's `connect` takes them."""
    tls = None
    if nats.ca_file or nats.cert_file:
        tls = ssl.create_default_context(cafile=nats.ca_file)
        if nats.cert_file:
            tls.load_cert_chain(nats.cert_file, nats.key_file)
    return {
        "servers": [url.strip() for url in nats.url.get_secret_value().split(",")],
        "user": nats.user,
        "password": nats.secret_password(),
        "user_credentials": nats.credentials_file and str(nats.credentials_file),
        "nkeys_seed_str": nats.nkey_file and nats.nkey_file.read_text().strip(),
        "tls": tls,
    }


def parse_headers(block: bytes) -> dict[str, str]:
    lines = (line.partition(":") for line in block.decode(errors="replace").split("\r\n")[1:])
    return {name: value.strip() for name, colon, value in lines if colon}
