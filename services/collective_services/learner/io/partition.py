"""One partition of the live learner: runs the core's jobs against NATS."""

import asyncio
import logging
import time
from collections import Counter
from functools import partial
from typing import Any

from nats.errors import Error as NatsError

from collective_ai.runtime.arrays import State
from collective_ai.runtime.names import split_name
from collective_ai.runtime.nats.frame_log import predicted_frames
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.nats.tasks import retry_forever, until_one_ends
from collective_ai.runtime.protocol.commands import Command
from collective_ai.runtime.protocol.export import pack_page
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.telemetry import metrics
from collective_services.learner import export
from collective_services.learner.core import Learner
from collective_services.learner.hook import LearnerHookFactory
from collective_services.learner.io.budget import WorkBudget
from collective_services.learner.io.pages import HeldPages
from collective_services.learner.io.store import StreamStore
from collective_services.learner.jobs import GetSiblingShapes, Job, JobRun, Result, WorkDone
from collective_services.learner.natures import SiblingNatures
from collective_services.learner.queries import HANDLERS

log = logging.getLogger(__name__)

_POLL_SECONDS, _NATURES_SECONDS = 0.5, 60.0
_REFITS_PER_POLL, _REVIEWS_PER_POLL = 32, 4
_WORK_PER_REQUEST = 300.0
# With more messages than this unread, or a latest tick this old, readings come before refits.
_BEHIND_MESSAGES, _BEHIND_SECONDS = 16, 2.0


class LearnerPartition(Worker):
    def __init__(
        self,
        runtime: Runtime,
        runner: ShardRunner,
        state: State | None,
        store: StreamStore,
        budget: WorkBudget,
        hook: LearnerHookFactory | None,
    ) -> None:
        self._runtime, self._runner, self._store, self._budget = runtime, runner, store, budget
        self._marks = HighWaterMarks(state)
        settings = runtime.settings
        self.core = Learner(settings, state, int(runner.shard.name), settings.partitions)
        self._hook = hook(self.core, int(runner.shard.name)) if hook else None
        if self._hook:
            self.core.on_command = self._hook.on_command
        self._counted = Counter(self.core.table.totals)
        self._pages, self._lost = HeldPages(), 0
        self._changed = asyncio.Event()
        self._changed.set()

    async def handle(self, messages: Messages) -> None:
        if self._runner.reader.lost > self._lost:
            self._lost = self._runner.reader.lost
            self.core.history.note_lack("skipped", float(messages.arrivals[0]))
        for _, frame in predicted_frames(messages, self._marks):
            await self.perform(self.core.step(frame))
        self._changed.set()

    async def save(self) -> State:
        await self.perform(self.core.history.flush())
        return self.core.save() | self._marks.save()

    async def answer(self, topic: str, request: Any) -> Any:
        if self._hook and topic in self._hook.topics:
            return await self.perform(self._hook.topics[topic](request))
        if topic == "export_coverage":
            return export.coverage(self.core, request)
        if topic == "export_page":
            return self._pages.hold(pack_page(*await self.perform(export.page(self.core, request))))
        if topic == "export_piece":
            return self._pages.piece(*request)
        if topic not in HANDLERS:
            return await super().answer(topic, request)
        return await self.perform(HANDLERS[topic](self.core, request))

    async def run(self) -> None:
        settings = self.core.settings.learner
        if self._runner.shard.name == "0" and settings.refit and settings.warm_start:
            await until_one_ends(self._refit_forever(), self._lend_natures_forever())
        else:
            await self._refit_forever()

    async def _lend_natures_forever(self) -> None:
        """Siblings lie in different partitions, so the first one counts for all."""
        natures = SiblingNatures()
        while True:
            await asyncio.sleep(_NATURES_SECONDS)
            try:
                votes = await self._runtime.call_all("learner", "nature_votes", {})
            except Unavailable:
                continue
            if command := natures.review(votes):
                await retry_forever(partial(self._runtime.send_command, "", "", command))

    async def _refit_forever(self) -> None:
        while True:
            await self._changed.wait()
            self._measure()
            self._changed.clear()
            names = self.core.due(self._budget.queue, _REFITS_PER_POLL)
            queue = self._budget.queue
            for name in names:
                self._changed.set()
                async with self._budget.turn(self._is_behind()) as spent:
                    outcome = await self._propose(name, self.core.refit(name), spent)
                    metrics.REFITS.labels(outcome).inc()
                if self._budget.queue != queue:
                    break
            rooms = self.core.coalitions.due(_REVIEWS_PER_POLL)
            for name in rooms:
                self._changed.set()
                async with self._budget.turn(self._is_behind()) as spent:
                    await self._propose(name, self.core.coalitions.review(name), spent)
            if len(names) < _REFITS_PER_POLL and len(rooms) < _REVIEWS_PER_POLL:
                await asyncio.sleep(_POLL_SECONDS)

    async def perform(self, job: Job[Result], spent: list[float] | None = None) -> Result:
        """Run a job to its end, adding the work of its steps to `spent`."""
        spent = [] if spent is None else spent
        for request in (job_run := JobRun(job)):
            if isinstance(request, WorkDone):
                spent.append(request.work)
                await asyncio.sleep(0)
            elif isinstance(request, GetSiblingShapes):
                spent.append(_WORK_PER_REQUEST * self._runtime.settings.partitions)
                job_run.reply = await self._sibling_shapes(request)
            else:
                job_run.reply = await self._store.answer(request)
        return job_run.result

    def _is_behind(self) -> bool:
        """An old tick means a backlog here, or at any service before this one."""
        is_tick_old = self.core.progress < time.time() - _BEHIND_SECONDS
        return is_tick_old or self._runner.backlog > _BEHIND_MESSAGES

    async def _propose(self, name: str, job: Job[Command | None], spent: list[float]) -> str:
        """Returns the outcome. One series' trouble must not stop history for all."""
        try:
            if not (command := await self.perform(job, spent)):
                return "unchanged"
            await self._runtime.send_command(*split_name(name), command)
        except NatsError:
            return "unsent"
        except Exception:
            log.exception("could not refit %r", split_name(name))
            return "failed"
        return "proposed"

    async def _sibling_shapes(self, request: GetSiblingShapes) -> list[Any]:
        body = {"name": request.name, "age_seconds": request.age_seconds}
        try:
            replies = await self._runtime.call_all("learner", "sibling_shapes", body)
        except Unavailable:
            return []
        return [shape for shapes in replies for shape in shapes]

    def _measure(self) -> None:
        table, history = self.core.table, self.core.history
        metrics.SERIES.labels("learner", self._runner.shard.name).set(table.size)
        metrics.LIMIT_USED.labels("history").set(history.stored_bytes / history.bytes_max)
        for reason, count in (table.totals - self._counted).items():
            if reason.startswith(("history_", "family_", "coalition_series_")):
                metrics.SKIPPED.labels(reason).inc(count)
        self._counted = Counter(table.totals)
