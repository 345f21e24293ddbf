"""One partition of the live learner: runs the core's jobs against NATS."""

import asyncio
import logging
from collections import Counter
from typing import Any

from nats.errors import Error as NatsError

from collective_ai.runtime.arrays import State
from collective_ai.runtime.names import split_name
from collective_ai.runtime.nats.frame_log import predicted_frames
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.protocol.commands import Command
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.telemetry import metrics
from collective_services.learner.answers import ANSWERS
from collective_services.learner.core import Learner
from collective_services.learner.hook import LearnerHookFactory
from collective_services.learner.io.pace import Pace
from collective_services.learner.io.store import StreamStore
from collective_services.learner.jobs import AskSiblings, Job, Result, Running, Worked

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.5
_REFITS_PER_LOOK, _REVIEWS_PER_LOOK = 32, 4
_WORK_PER_QUESTION = 300.0
# With more messages than this unread, keeping history comes first.
_BEHIND_MESSAGES = 16


class Partition(Worker):
    def __init__(
        self,
        runtime: Runtime,
        runner: ShardRunner,
        state: State | None,
        store: StreamStore,
        pace: Pace,
        hook: LearnerHookFactory | None,
    ) -> None:
        self._runtime, self._runner, self._store, self._pace = runtime, runner, store, pace
        self._marks = HighWaterMarks(state)
        settings = runtime.settings
        self.core = Learner(settings, state, int(runner.shard.name), settings.partitions)
        self._hook = hook(self.core, int(runner.shard.name)) if hook else None
        if self._hook:
            self.core.on_command = self._hook.on_command
        self._counted = Counter(self.core.table.totals)
        self._changed = asyncio.Event()
        self._changed.set()

    async def handle(self, messages: Messages) -> None:
        for _, frame in predicted_frames(messages, self._marks):
            await self.perform(self.core.step(frame))
        self._changed.set()

    async def save(self) -> State:
        await self.perform(self.core.history.flush())
        return self.core.save() | self._marks.save()

    async def answer(self, topic: str, question: Any) -> Any:
        if self._hook and topic in self._hook.topics:
            return await self.perform(self._hook.topics[topic](question))
        if topic not in ANSWERS:
            return await super().answer(topic, question)
        return await self.perform(ANSWERS[topic](self.core, question))

    async def run(self) -> None:
        while True:
            await self._changed.wait()
            self._measure()
            self._changed.clear()
            names = self.core.due(self._pace.queue, _REFITS_PER_LOOK)
            queue = self._pace.queue
            for name in names:
                self._changed.set()
                async with self._pace.turn(behind=self._runner.backlog > _BEHIND_MESSAGES) as spent:
                    outcome = await self._propose(name, self.core.refit(name), spent)
                    metrics.REFITS.labels(outcome).inc()
                if self._pace.queue != queue:
                    break
            rooms = self.core.coalitions.due(_REVIEWS_PER_LOOK)
            for name in rooms:
                self._changed.set()
                async with self._pace.turn(self._runner.backlog > _BEHIND_MESSAGES) as spent:
                    await self._propose(name, self.core.coalitions.review(name), spent)
            if len(names) < _REFITS_PER_LOOK and len(rooms) < _REVIEWS_PER_LOOK:
                await asyncio.sleep(_LOOK_SECONDS)

    async def perform(self, job: Job[Result], spent: list[float] | None = None) -> Result:
        """Run a job to its end, adding the work of its steps to `spent`."""
        spent = [] if spent is None else spent
        for request in (running := Running(job)):
            if isinstance(request, Worked):
                spent.append(request.work)
                await asyncio.sleep(0)
            elif isinstance(request, AskSiblings):
                spent.append(_WORK_PER_QUESTION * self._runtime.settings.partitions)
                running.reply = await self._ask_siblings(request)
            else:
                running.reply = await self._store.answer(request)
        return running.result

    async def _propose(self, name: str, job: Job[Command | None], spent: list[float]) -> str:
        """Returns the outcome. One series' trouble must not stop history for all."""
        try:
            if not (command := await self.perform(job, spent)):
                return "unchanged"
            await self._runtime.send_command(*split_name(name), command)
        except NatsError:
            return "unsent"
        except Exception:
            log.exception("could not study %r", split_name(name))
            return "failed"
        return "proposed"

    async def _ask_siblings(self, request: AskSiblings) -> list[Any]:
        question = {"name": request.name, "age_seconds": request.age_seconds}
        try:
            answers = await self._runtime.call_all("learner", "lend", question)
        except Unavailable:
            return []
        return [loan for loans in answers for loan in loans]

    def _measure(self) -> None:
        table, history = self.core.table, self.core.history
        metrics.SERIES.labels("learner", self._runner.shard.name).set(table.size)
        metrics.LIMIT_USED.labels("history").set(history.stored_bytes / history.bytes_max)
        for reason, count in (table.totals - self._counted).items():
            if reason.startswith(("history_", "family_", "coalition_series_")):
                metrics.SKIPPED.labels(reason).inc(count)
        self._counted = Counter(table.totals)
