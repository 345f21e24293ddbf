"""Delivers the outbox: to Alertmanager, to the webhook, and to the partitions' logs."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from itertools import islice

import httpx
import orjson
from nats.errors import Error as NatsError
from pydantic import SecretStr

from collective_ai.runtime.nats.tasks import retry_forever, until_one_ends
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.telemetry import metrics
from collective_services.focus.core import Focus
from collective_services.focus.log import DeliveredEvent
from collective_services.focus.notify import alerts
from collective_services.focus.notify.outbox import Letter, Receiver

log = logging.getLogger(__name__)
logging.getLogger("httpx").setLevel(logging.WARNING)  # It logs URLs, and a webhook's is a secret.

REQUEST_SECONDS = 10.0
RETRY_SECONDS_MIN, RETRY_SECONDS_MAX = 0.5, 30.0
LETTERS_PER_TRIP = 100
# The receiver has read the letter and will never take it. Anything else may be mended.
HOPELESS_STATUSES = frozenset({400, 413, 415, 422})


class Undelivered(Exception):
    """Worth another try. The message holds no URL."""


class Couriers:
    def __init__(
        self,
        runtime: Runtime,
        core: Focus,
        stepped: asyncio.Condition,
        record: Callable[[DeliveredEvent], Awaitable[None]],
    ) -> None:
        self._runtime, self._core, self._stepped, self._record = runtime, core, stepped, record
        self._settings = runtime.settings.focus
        self._troubles: dict[Receiver, str] = {}
        # A reminder that overtook a resolution would raise the alert again.
        self._alertmanager_turn = asyncio.Lock()

    async def run(self) -> None:
        jobs = [self._carry("comparator", self._send_commands, LETTERS_PER_TRIP)]
        if self._settings.alertmanager_urls:
            jobs += [self._carry("alertmanager", self._send_alerts, LETTERS_PER_TRIP)]
            jobs += [self._remind_alertmanager()]
        if self._settings.webhook_url:
            jobs += [self._carry("webhook", self._call_webhook, 1)]
        async with httpx.AsyncClient(timeout=REQUEST_SECONDS) as self._client:
            await until_one_ends(*jobs)

    def warnings(self) -> list[str]:
        waiting = self._core.outbox.sizes()
        return [
            f"cannot deliver to the {receiver} ({trouble}); {waiting[receiver]:,} waiting"
            for receiver, trouble in self._troubles.items()
        ]

    async def _carry(
        self, receiver: Receiver, send: Callable[[list[Letter]], Awaitable[None]], limit: int
    ) -> None:
        pause_seconds = RETRY_SECONDS_MIN
        while True:
            async with self._stepped:
                letters = await self._stepped.wait_for(
                    lambda: self._core.outbox.waiting(receiver, limit)
                )
            if await self._attempt(receiver, send(letters)):
                await self._mark_delivered(letters)
                pause_seconds = RETRY_SECONDS_MIN
            else:
                await asyncio.sleep(pause_seconds)
                pause_seconds = min(2 * pause_seconds, RETRY_SECONDS_MAX)

    async def _attempt(self, receiver: Receiver, sending: Awaitable[None]) -> bool:
        try:
            await sending
        except (Undelivered, NatsError) as error:
            if self._troubles.get(receiver) != str(error):
                log.warning("cannot deliver to the %s: %s", receiver, error)
            self._troubles[receiver] = str(error)
            return False
        self._troubles.pop(receiver, None)
        return True

    async def _mark_delivered(self, letters: list[Letter]) -> None:
        event = DeliveredEvent(type="delivered", letter_ids=[each.letter_id for each in letters])
        await retry_forever(lambda: self._record(event))

    async def _send_commands(self, letters: list[Letter]) -> None:
        for _, body in letters:
            await self._runtime.send_command(body["room"], body["event_type"], body["command"])

    async def _call_webhook(self, letters: list[Letter]) -> None:
        assert self._settings.webhook_url
        url, token = self._settings.webhook_url.get_secret_value(), self._settings.webhook_token
        for letter in letters:
            body = alerts.for_webhook(letter, self._settings)
            await self._post("webhook", str(url), token, body, letter.letter_id)

    async def _send_alerts(self, letters: list[Letter]) -> None:
        async with self._alertmanager_turn:
            await self._tell_alertmanager([letter.body for letter in letters])

    async def _remind_alertmanager(self) -> None:
        """It keeps alerts only in memory, and resolves any that is not repeated."""
        while True:
            incidents = iter(alerts.to_repeat(self._core.book, time.time()))
            while batch := list(islice(incidents, LETTERS_PER_TRIP)):
                async with self._alertmanager_turn:
                    bodies = [alerts.alert_of(incident) for incident in batch]
                    if not await self._attempt("alertmanager", self._tell_alertmanager(bodies)):
                        break
            await asyncio.sleep(alerts.REPEAT_SECONDS)

    async def _tell_alertmanager(self, bodies: list[alerts.Alert]) -> None:
        """One replica is enough: the others hear of it with the next reminder."""
        body = [alerts.for_alertmanager(each, self._settings, time.time()) for each in bodies]
        token = self._settings.alertmanager_token
        posts = (
            self._post("alertmanager", f"{str(url).rstrip('/')}/api/v2/alerts", token, body)
            for url in self._settings.alertmanager_urls
        )
        outcomes = await asyncio.gather(*posts, return_exceptions=True)
        failures = [outcome for outcome in outcomes if outcome]
        if len(failures) == len(outcomes):
            raise failures[0]

    async def _post(
        self, receiver: Receiver, url: str, token: SecretStr | None, body: object, key: str = ""
    ) -> None:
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
            metrics.ALERTS.labels(receiver, "failed").inc()
            raise Undelivered(type(error).__name__) from None
        outcome = "sent" if r.is_success else "refused" if status in HOPELESS_STATUSES else "failed"
        metrics.ALERTS.labels(receiver, outcome).inc()
        if outcome == "refused":
            log.error("the %s refused an alert with status %d; it is dropped", receiver, status)
        elif outcome == "failed":
            raise Undelivered(f"status {status}")
