"""Sends what is in the outbox, retries it, and records each delivery in focus' log."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import islice

import httpx
import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.tasks import retry_forever, until_one_ends
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.telemetry import metrics
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.log import DeliveredEvent
from collective_services.focus.notify import alerts
from collective_services.focus.notify.outbox import COMPARATOR, Notification, Outbox
from collective_services.focus.notify.receivers import (
    AlertReceiver,
    AlertRequest,
    configured_receivers,
)

log = logging.getLogger(__name__)
logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs URLs, and a webhook's is a secret.

REQUEST_SECONDS = 10.0
RETRY_SECONDS_MIN, RETRY_SECONDS_MAX = 0.5, 30.0
COMMANDS_PER_BATCH = 100
# The receiver rejects the content itself, so a retry cannot help. Any other status is retried.
PERMANENT_STATUSES = frozenset({400, 413, 415, 422})


class DeliveryFailed(Exception):
    """Worth a retry. The message holds no URL."""


class Notifier:
    def __init__(
        self,
        runtime: Runtime,
        outbox: Outbox,
        store: IncidentStore,
        stepped: asyncio.Condition,
        record: Callable[[DeliveredEvent], Awaitable[None]],
    ) -> None:
        self._runtime, self._outbox, self._store = runtime, outbox, store
        self._stepped, self._record = stepped, record
        self._receivers = configured_receivers(runtime.settings.focus)
        self._errors: dict[str, str] = {}  # the latest of each queue that is failing
        # One send at a time: a repeat that overtook a resolution would raise the alert again.
        self._locks = {receiver.name: asyncio.Lock() for receiver in self._receivers}

    async def run(self) -> None:
        jobs = [self._drain(COMPARATOR, self._send_commands, COMMANDS_PER_BATCH)]
        for receiver in self._receivers:
            send = partial(self._send_alerts, receiver)
            jobs.append(self._drain(receiver.name, send, receiver.batch_max))
            if receiver.needs_repeats:
                jobs.append(self._repeat_alerts(receiver))
        async with httpx.AsyncClient(timeout=REQUEST_SECONDS) as self._client:
            await until_one_ends(*jobs)

    def warnings(self) -> list[str]:
        waiting = self._outbox.sizes()
        return [
            f"cannot deliver to the {name} ({error}); {waiting[name]:,} waiting"
            for name, error in self._errors.items()
        ]

    async def _drain(
        self, name: str, send: Callable[[list[Notification]], Awaitable[None]], limit: int
    ) -> None:
        """Deliver one queue in order, for ever, with exponential backoff."""
        pause_seconds = RETRY_SECONDS_MIN
        while True:
            async with self._stepped:
                batch = await self._stepped.wait_for(lambda: self._outbox.waiting(name, limit))
            if await self._attempt(name, send(batch)):
                await self._mark_delivered(batch)
                pause_seconds = RETRY_SECONDS_MIN
            else:
                await asyncio.sleep(pause_seconds)
                pause_seconds = min(2 * pause_seconds, RETRY_SECONDS_MAX)

    async def _attempt(self, name: str, sending: Awaitable[None]) -> bool:
        try:
            await sending
        except (DeliveryFailed, NatsError) as error:
            if self._errors.get(name) != str(error):
                log.warning("cannot deliver to the %s: %s", name, error)
            self._errors[name] = str(error)
            return False
        self._errors.pop(name, None)
        return True

    async def _mark_delivered(self, batch: list[Notification]) -> None:
        ids = [each.notification_id for each in batch]
        await retry_forever(
            lambda: self._record(DeliveredEvent(type="delivered", notification_ids=ids))
        )

    async def _send_commands(self, batch: list[Notification]) -> None:
        for _, body in batch:
            await self._runtime.send_command(body["room"], body["event_type"], body["command"])

    async def _send_alerts(self, receiver: AlertReceiver, batch: list[Notification]) -> None:
        async with self._locks[receiver.name]:
            await self._post_to_replicas(receiver, batch)

    async def _repeat_alerts(self, receiver: AlertReceiver) -> None:
        while True:
            subjects = iter(alerts.to_repeat(self._store, time.time()))
            while some := list(islice(subjects, receiver.batch_max)):
                async with self._locks[receiver.name]:
                    batch = [
                        Notification(alerts.key_of(each), alerts.alert_of(each)) for each in some
                    ]
                    sending = self._post_to_replicas(receiver, batch)
                    if not await self._attempt(receiver.name, sending):
                        break
            await asyncio.sleep(alerts.REPEAT_SECONDS)

    async def _post_to_replicas(self, receiver: AlertReceiver, batch: list[Notification]) -> None:
        """One replica is enough: the others get the alert with the next repeat."""
        posts = (self._post(receiver.name, each) for each in receiver.requests(batch, time.time()))
        outcomes = await asyncio.gather(*posts, return_exceptions=True)
        failures = [outcome for outcome in outcomes if outcome]
        if len(failures) == len(outcomes):
            raise failures[0]

    async def _post(self, name: str, request: AlertRequest) -> None:
        url, token, body, key = request
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
        if token:
            headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        try:
            async with (
                asyncio.timeout(REQUEST_SECONDS),
                self._client.stream("POST", url, content=orjson.dumps(body), headers=headers) as r,
            ):
                status = r.status_code
        except (httpx.HTTPError, TimeoutError) as error:
            metrics.ALERTS.labels(name, "failed").inc()
            raise DeliveryFailed(type(error).__name__) from None
        is_permanent = status in PERMANENT_STATUSES
        outcome = "sent" if r.is_success else "refused" if is_permanent else "failed"
        metrics.ALERTS.labels(name, outcome).inc()
        if outcome == "refused":
            log.error("the %s refused an alert with status %d; it is dropped", name, status)
        elif outcome == "failed":
            raise DeliveryFailed(f"status {status}")
