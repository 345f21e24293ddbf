"""Posts the requests that Alertmanager and the webhook take."""

import asyncio
import time

import httpx
import orjson

from collective_ai.runtime.nats.tasks import stop
from collective_services.focus.notify.alerts import incident_id_of
from collective_services.focus.notify.io.sender import DeliveryFailed, Sender
from collective_services.focus.notify.outbox import Notification
from collective_services.focus.notify.receivers import AlertReceiver, AlertRequest

REQUEST_SECONDS = 10.0
REPLICA_GRACE_SECONDS = 1.0  # Once one replica has a batch, the others get this long.
# A receiver of single alerts gets them one by one, until more than this many wait.
IN_ORDER_MAX, CONCURRENT_MAX = 20, 16


class HttpSender(Sender):
    def __init__(self, receiver: AlertReceiver) -> None:
        self.name, self.needs_repeats = receiver.name, receiver.needs_repeats
        self.firing_seconds_min = receiver.firing_seconds_min
        self._receiver = receiver
        self._client = httpx.AsyncClient(timeout=REQUEST_SECONDS)

    def batches(self, waiting: list[Notification]) -> list[list[Notification]]:
        if self._receiver.batch_max > 1 or len(waiting) <= IN_ORDER_MAX:
            return [waiting[: self._receiver.batch_max]]
        oldest: dict[str, Notification] = {}  # A resolution must not overtake its page.
        for each in waiting:
            oldest.setdefault(incident_id_of(each.body), each)
        return [[each] for each in oldest.values()][:CONCURRENT_MAX]

    async def send(self, batch: list[Notification]) -> None:
        """One replica is enough: the others get the alert with the next repeat."""
        requests = self._receiver.requests(batch, time.time())
        posts = [asyncio.create_task(self._post(each)) for each in requests]
        failures = []
        try:
            for post in asyncio.as_completed(posts):
                if not (failure := await post):
                    await asyncio.wait(posts, timeout=REPLICA_GRACE_SECONDS)
                    return
                failures.append(failure)
        finally:
            await stop(*posts)
        raise min(failures, key=lambda each: each.is_final)

    async def close(self) -> None:
        await self._client.aclose()

    async def _post(self, request: AlertRequest) -> DeliveryFailed | None:
        url, token, body, key = request
        headers = {"Content-Type": "application/json"} | ({"Idempotency-Key": key} if key else {})
        if token:
            headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        try:
            async with (
                asyncio.timeout(REQUEST_SECONDS),
                self._client.stream("POST", url, content=orjson.dumps(body), headers=headers) as r,
            ):
                return None if r.is_success else DeliveryFailed.of_status(r.status_code)
        except (httpx.HTTPError, TimeoutError, UnicodeError) as error:
            return DeliveryFailed(type(error).__name__)
