"""The active focus: steps the core through its log, and does what the core asks for."""

import asyncio
import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast

import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.arrays import State
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.public_writer import PublicWriter
from collective_ai.runtime.nats.results_log import in_steps, unseen_results
from collective_ai.runtime.nats.tasks import retry_forever, until_one_ends
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.shards.backlogs import StoppedBacklogs
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.worker import Worker
from collective_services.focus.actions.audit import AuditEvent
from collective_services.focus.core import Focus
from collective_services.focus.io import predictors
from collective_services.focus.io.agent_writes import answer_client
from collective_services.focus.io.monitoring import FocusMonitor
from collective_services.focus.io.settings_watcher import SettingsWatcher
from collective_services.focus.log import DeliveredEvent, Entry, FlushAlertsEvent
from collective_services.focus.notify.io.command_sender import CommandSender
from collective_services.focus.notify.io.notifier import Notifier
from collective_services.focus.notify.io.sender import Sender
from collective_services.focus.report.io.scheduler import ReportScheduler

SHARD = "0"
EVENTS_PER_STEP = 500  # The API is answered between steps.
BROADCAST_SECONDS = 2.0
STALL_SECONDS = 5.0
NATS_USER = "a NATS client"  # In the audit list, since a message does not name its sender.


class FocusWorker(Worker):
    def __init__(
        self, runtime: Runtime, runner: ShardRunner, state: State | None, senders: list[Sender]
    ) -> None:
        self._runtime, self._runner = runtime, runner
        self._marks = HighWaterMarks(state)
        self.core = Focus(runtime.settings, state)
        self.settings = self.core.settings
        self._settings_file = SettingsWatcher(runtime, self.settings)
        self.is_caught_up = False
        self.readings = self.core.progress.readings  # judged, and their results stored
        # The log's sequence when a gap, an incident or a model was last published.
        self.version = self._applied = runner.reader.position.sequence
        self.stepped = asyncio.Condition()
        self.publishing = asyncio.Lock()  # held while the core is ahead of the public streams
        self._writer = PublicWriter(runtime.bus, runtime.tracer)
        self._monitor = FocusMonitor(self.settings, self.core)
        self.backlogs = StoppedBacklogs(
            runtime.bus, runtime.members, self._marks, lambda: self.core.progress.judged_until
        )
        self._reports = ReportScheduler(runtime, self.core, self.record)
        self._notifier = Notifier(
            [CommandSender(runtime), *senders],
            self.core.outbox,
            self.core.due,
            self.stepped,
            runtime.report,
        )

    async def handle(self, messages: Messages) -> None:
        fresh = unseen_results(messages, self._marks, self._runtime.settings.partitions)
        epoch, sequence = self._runner.reader.position.epoch, int(messages.sequences[-1])
        for results in in_steps(fresh, EVENTS_PER_STEP, messages.screen):
            events = [cast(Entry, result.event) for result in results]
            async with self.publishing:
                if publications := self.core.step(events):
                    since = messages.arrivals[0]
                    new = await self._writer.write(publications, results, epoch, since)
                    self._monitor.count(new, events)
                    self.version = sequence
            self.readings = self.core.progress.readings
        self._applied = sequence
        async with self.stepped:
            self.stepped.notify_all()

    async def record(self, *entries: Mapping[str, Any]) -> None:
        """Append to the log, and return once the core has taken the entries in."""
        sequence = await self._runtime.report(*entries)
        async with self.stepped:
            await self.stepped.wait_for(lambda: self._applied >= sequence)

    async def record_as(
        self, user: str, what: str, room: str, entry: Mapping[str, Any] | None
    ) -> None:
        """Record an entry, if there is one, with a line for the audit list."""
        audit = AuditEvent(
            type="audit",
            audit_id=secrets.token_hex(6),
            time=time.time(),
            user=user,
            what=what,
            room=room,
            action_id=entry.get("action_id") if entry else None,
        )
        await self.record(*filter(None, (entry, audit)))

    async def save(self) -> State:
        """In a thread, so that the API, which only reads the core, is answered meanwhile."""
        return await asyncio.to_thread(self.core.save) | self._marks.save()

    async def run(self) -> None:
        # The log after the checkpoint may record deliveries, so read all of it before sending.
        await retry_forever(
            lambda: self.record(DeliveredEvent(type="delivered", notification_ids=[]))
        )
        self.is_caught_up = True
        try:
            await until_one_ends(
                self._notifier.run(),
                self._broadcast(),
                self._reports.run(),
                self._flush_when_stalled(),
                self._settings_file.run(),
                self.backlogs.run(),
            )
        finally:
            self._monitor.clear()

    async def answer(self, topic: str, question: Any) -> Any:
        if topic == "export_room":
            async with self.stepped:
                await self.stepped.wait_for(lambda: self._applied >= question["after"])
            core = self.core
            return core.handoff.export_room(question["room"], core.progress.judged_until)
        if topic == "lessons":
            return self.core.pager.lessons.listing()
        if topic in ("note", "post"):
            record = partial(self.record_as, NATS_USER)
            return await answer_client(self.core, record, topic, question)
        if topic in predictors.TOPICS:
            records = self.core.track_records
            return await predictors.answer_call(self._runtime, records, topic, question)
        return await super().answer(topic, question)

    def warnings(self) -> list[str]:
        parts = self._monitor, self._writer, self._notifier, self._reports, self._settings_file
        return [warning for part in parts for warning in part.warnings()]

    async def _flush_when_stalled(self) -> None:
        """Held alerts wait for ticks, which stop if the sensor or any partition does."""
        while True:
            judged_until = self.core.progress.judged_until
            await asyncio.sleep(STALL_SECONDS)
            if self.core.dispatcher.held and self.core.progress.judged_until == judged_until:
                await retry_forever(lambda: self.record(FlushAlertsEvent(type="flush_alerts")))

    async def _broadcast(self) -> None:
        """Tell the learner where to look first."""
        version, names = -1, list[str]()
        while True:
            if version != self.version:
                version, names = self.version, self.core.ranked_series()
            self._monitor.measure()
            with suppress(NatsError):
                client = self._runtime.bus.client
                if client.is_connected:
                    await client.publish(self._runtime.subjects.queue, orjson.dumps(names))
            await asyncio.sleep(BROADCAST_SECONDS)


def active_worker(runtime: Runtime) -> FocusWorker | None:
    """None on a standby."""
    return cast(FocusWorker | None, runtime.workers.get(SHARD))
