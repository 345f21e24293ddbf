"""Sends what is in the outbox, retries it, and records each outcome in focus' log.

Each queue has its own task. None waits for the core to read an outcome back, since in a storm
the log is long: what has been sent is remembered here until it leaves the outbox.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from itertools import islice

from collective_ai.runtime.nats.tasks import retry_forever, until_one_ends
from collective_ai.runtime.telemetry import metrics
from collective_services.focus.log import DeliveredEvent, DeliveryFailedEvent
from collective_services.focus.notify import alerts
from collective_services.focus.notify.due import DueAlerts
from collective_services.focus.notify.io.firing_times import FiringTimes
from collective_services.focus.notify.io.sender import DeliveryFailed, Sender
from collective_services.focus.notify.outbox import COMPARATOR, Notification, Outbox

log = logging.getLogger(__name__)

RETRY_SECONDS_MIN, RETRY_SECONDS_MAX = 0.5, 30.0
RECHECK_SECONDS = 0.25
LOOK_AHEAD = 100  # How many of a queue's oldest a sender chooses from.
# An alert that has failed this often may itself be the cause, so it goes alone, after the others.
FAILURES_IN_ORDER_MAX = 6

Report = Callable[[DeliveredEvent | DeliveryFailedEvent], Awaitable[object]]


class Notifier:
    def __init__(
        self,
        senders: Sequence[Sender],
        outbox: Outbox,
        due: DueAlerts,
        stepped: asyncio.Condition,
        report: Report,
    ) -> None:
        self._queues = [_Queue(each, outbox, due, stepped, report) for each in senders]
        self._outbox = outbox

    async def run(self) -> None:
        repeated = (each for each in self._queues if each.sender.needs_repeats)
        await until_one_ends(
            *(each.drain() for each in self._queues),
            *(each.repeat() for each in repeated),
        )

    def warnings(self) -> list[str]:
        waiting = self._outbox.sizes()
        return [
            f"cannot deliver to {each.name} ({each.error}); {waiting[each.name]:,} waiting"
            for each in self._queues
            if each.error
        ]


class _Queue:
    """One queue of the outbox, on its way to its receiver."""

    def __init__(
        self,
        sender: Sender,
        outbox: Outbox,
        due: DueAlerts,
        stepped: asyncio.Condition,
        report: Report,
    ) -> None:
        self.sender, self.name = sender, sender.name
        self.error: str | None = None  # while it is being retried
        self._outbox, self._stepped, self._report = outbox, stepped, report
        self._due = due
        self._firing_times = FiringTimes(sender.firing_seconds_min, due, time.time())
        self._finished: set[str] = set()
        self._failures: Counter[str] = Counter()  # by notification id
        self._passed_over: set[str] = set()  # ids of incidents
        # One send at a time: a repeat that overtook a resolution would raise the alert again.
        self._lock = asyncio.Lock()

    async def drain(self) -> None:
        pause_seconds = RETRY_SECONDS_MIN
        while True:
            async with self._stepped:
                await self._stepped.wait_for(self._has_unsent)
            if not (waiting := self._next()):  # They wait for a time, and not for a step.
                self.error = None
                await asyncio.sleep(RECHECK_SECONDS)
                continue
            if self._is_suspect(waiting[0]):
                waiting = waiting[:1]
            # A receiver that is failing is probed with one request.
            batches = self.sender.batches(waiting)[: 1 if self.error else None]
            async with self._lock:
                outcomes = await asyncio.gather(*map(self._deliver, batches))
            if any(outcomes):
                pause_seconds = RETRY_SECONDS_MIN
                self._passed_over.clear()
            else:
                await asyncio.sleep(pause_seconds)
                pause_seconds = min(2 * pause_seconds, RETRY_SECONDS_MAX)

    async def repeat(self) -> None:
        while True:
            subjects = iter(self._due.repeats(time.time()))
            while some := list(islice(subjects, LOOK_AHEAD)):
                async with self._lock:
                    batch = self._without_queued(
                        Notification(alerts.key_of(each), alerts.alert_of(each)) for each in some
                    )
                    failure = await self._attempt(batch) if batch else None
                if failure and not failure.is_final:
                    break
            await asyncio.sleep(alerts.REPEAT_SECONDS)

    def _without_queued(self, repeats: Iterable[Notification]) -> list[Notification]:
        """A repeat must not overtake an alert that is made to wait."""
        queued = set(map(alerts.incident_id_of, self._outbox.queue(self.name).values()))
        return [each for each in repeats if _incident_id(each) not in queued]

    def _has_unsent(self) -> bool:
        queued = self._outbox.queue(self.name)
        self._finished &= queued.keys()
        return len(queued) > len(self._finished)

    def _next(self) -> list[Notification]:
        queued, now = self._outbox.queue(self.name), time.time()
        self._failures = Counter({key: n for key, n in self._failures.items() if key in queued})
        due = (each for each in self._due.queued(self.name, now) if each[0] not in self._finished)
        unsent = self._firing_times.without_early_resolutions(due, now)
        if not self._passed_over:
            return list(islice(unsent, LOOK_AHEAD))
        others = (each for each in unsent if _incident_id(each) not in self._passed_over)
        if waiting := list(islice(others, LOOK_AHEAD)):
            return waiting
        self._passed_over.clear()
        return self._next()

    def _is_suspect(self, notification: Notification) -> bool:
        is_alert = self.name != COMPARATOR
        return is_alert and self._failures[notification.notification_id] >= FAILURES_IN_ORDER_MAX

    async def _deliver(self, batch: list[Notification]) -> bool:
        """Say whether the whole batch is finished with."""
        failure, ids = await self._attempt(batch), [each.notification_id for each in batch]
        if not failure:
            self._finished.update(ids)
            self._firing_times.note_sent(batch, time.time())
            await self._record(DeliveredEvent(type="delivered", notification_ids=ids))
            return True
        if failure.is_final and len(batch) > 1:  # Find the one that it refuses, in order.
            half = len(batch) // 2
            return await self._deliver(batch[:half]) and await self._deliver(batch[half:])
        if failure.is_final:
            log.error("%s refused an alert (%s); it is dropped", self.name, failure)
            self._finished.update(ids)
        else:
            self._failures.update(ids)
            ids = [key for key in ids if self._failures[key] == 1]
        if self.name != COMPARATOR:
            await self._record_failure(batch, ids, failure)
        return failure.is_final

    async def _record_failure(
        self, batch: list[Notification], ids: list[str], failure: DeliveryFailed
    ) -> None:
        if len(batch) == 1 and self._is_suspect(batch[0]):
            self._passed_over.add(_incident_id(batch[0]))
        if ids:
            await self._record(
                DeliveryFailedEvent(
                    type="delivery_failed",
                    notification_ids=ids,
                    error=str(failure),
                    is_final=failure.is_final,
                )
            )

    async def _attempt(self, batch: list[Notification]) -> DeliveryFailed | None:
        failure = None
        try:
            await self.sender.send(batch)
        except DeliveryFailed as error:
            failure = error
        outcome = "sent" if not failure else "refused" if failure.is_final else "failed"
        if self.name != COMPARATOR:
            metrics.ALERTS.labels(self.name, outcome).inc()
        if outcome == "failed" and self.error != str(failure):
            log.warning("cannot deliver to %s: %s", self.name, failure)
        self.error = str(failure) if outcome == "failed" else None
        return failure

    async def _record(self, event: DeliveredEvent | DeliveryFailedEvent) -> None:
        await retry_forever(partial(self._report, event))


def _incident_id(notification: Notification) -> str:
    return alerts.incident_id_of(notification.body)
