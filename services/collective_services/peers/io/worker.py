"""The one active peer agent of a deployment: a shard of the learner, under a fenced lease."""

import asyncio
import logging
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import orjson
from nats.errors import Error as NatsError
from pydantic import BaseModel

from collective_ai.runtime.arrays import State
from collective_ai.runtime.names import split_name
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.raw_client import RawHandler
from collective_ai.runtime.nats.results_log import unseen_results
from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.nats.tasks import retry_forever, until_one_ends
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.telemetry import metrics
from collective_services.peers.api import commands, status, views
from collective_services.peers.core import PeerAgent
from collective_services.peers.handoff import sender
from collective_services.peers.io import gauges
from collective_services.peers.io.keys import load_key
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.link import link_subject
from collective_services.peers.protocol.messages import Phase
from collective_services.peers.protocol.records import BacktestResult
from collective_services.peers.sharing import checks, lessons
from collective_services.peers.sharing.planning import next_task
from collective_services.peers.sharing.tasks import PartitionReport, combined
from collective_services.peers.state.agent import PendingEntry
from collective_services.peers.voting import polls

log = logging.getLogger(__name__)

# Each turn that has something to send saves the state first, so turns have a minimum interval.
TURN_SECONDS_MIN, TURN_SECONDS_MAX = 0.02, 0.5
INBOX_MAX = 1024
# A review visits every series, so a large deployment rests longer between them.
REST_PER_REVIEW, REST_SECONDS_MAX = 10, 120
BACKTESTS_PER_REVIEW_MAX = 64
PREPARE_SECONDS = 0.1


def open_agent(settings: Settings, state: State | None = None) -> PeerAgent:
    """Raises SettingsError if the key, the policy or the `peers` extra is missing."""
    peers = settings.peers
    assert peers.key_file
    try:
        policy = peers.policy_file.read_text() if peers.policy_file else None
        return PeerAgent(settings, load_key(peers.key_file), policy, state)
    except (OSError, ImportError) as error:
        raise SettingsError(f"cannot start peers: {error}") from None


class PeerWorker(Worker):
    def __init__(self, runtime: Runtime, runner: ShardRunner, state: State | None) -> None:
        self._runtime, self._runner, self._settings = runtime, runner, runtime.settings
        self._marks = HighWaterMarks(state)
        self._agent = open_agent(runtime.settings, state)
        self._load = status.PartitionLoad(runtime.settings.limits.series_per_partition)
        self._inbox: list[bytes] = []
        self._wakeup = asyncio.Event()

    @property
    def _local(self) -> LocalPeer:
        return self._agent.at(time.time())

    async def handle(self, messages: Messages) -> None:
        results = unseen_results(messages, self._marks, self._settings.partitions)
        for result in results:
            if result.event["type"] == "progress":
                self._load.note(result.event, float(messages.arrivals[-1]))
        if self._agent.on_results([(r.event, r.sequence) for r in results], time.time()):
            self._wakeup.set()

    async def save(self) -> State:
        return self._agent.save() | self._marks.save()

    async def run(self) -> None:
        client, subjects = self._runtime.bus.client, self._runtime.subjects
        known = self._settings.peers.known
        wanted: dict[str, RawHandler] = {
            link_subject(self._local.name, peer): self._on_link for peer in known
        }
        shared = {room.partition("/")[0] for peer in known.values() for room in peer.share}
        wanted |= {
            subjects.of(subjects.incidents, root) + ".>": self._on_incident for root in shared
        }
        async with AsyncExitStack() as cleanup:
            cleanup.callback(gauges.clear)
            for subject, handler in wanted.items():
                cleanup.push_async_callback(await client.subscribe_raw(subject, handler))
            await until_one_ends(
                self._exchange_forever(), self._review_forever(), self._prepare_forever()
            )

    async def answer(self, topic: str, request: Any) -> Any:
        if topic == "overview":
            return views.overview(self._local)
        if topic == "offers":
            return views.offers(self._local, request["limit"], request["offset"])
        reply = commands.execute(self._local, topic, request)
        await self._runner.checkpoint()
        self._wakeup.set()
        return reply

    def warnings(self) -> list[str]:
        problem = self._agent.policy.problem
        broken = [f"no offer is admitted, because of the policy: {problem}"] if problem else []
        return broken + list(status.warnings(self._local, self._load))

    def _on_link(self, _subject: bytes, _reply: bytes, data: bytes, _headers: bytes | None) -> None:
        if len(self._inbox) < INBOX_MAX:
            self._inbox.append(data)
            self._wakeup.set()
        else:
            metrics.PEER_REFUSED.labels("busy").inc()

    def _on_incident(self, _subject: bytes, _reply: bytes, data: bytes, _: bytes | None) -> None:
        with suppress(ValueError, LookupError, TypeError):  # Anyone may have published it.
            polls.on_incident(self._local, orjson.loads(data))

    async def _exchange_forever(self) -> None:
        """Receive, save, then send. The save is fenced, so a replaced agent sends nothing."""
        agent, client = self._agent, self._runtime.bus.client
        while True:
            self._wakeup.clear()
            inbox, self._inbox = self._inbox, []
            for envelope in inbox:
                if refusal := agent.receive(envelope, time.time()):
                    metrics.PEER_REFUSED.labels(refusal.reason).inc()
                    log.info("refused a peer's message: %s", refusal)
                await asyncio.sleep(0)
            outbox, entries = agent.take_outbox(time.time()), agent.local.state.entries[:]
            if outbox or entries:
                await retry_forever(self._runner.checkpoint)
            for entry in entries:
                await retry_forever(partial(self._append, entry))
                del agent.local.state.entries[0]
            for peer, envelope in outbox if client.is_connected else ():
                with suppress(NatsError):
                    await client.publish(link_subject(peer, agent.local.name), envelope)
            await asyncio.sleep(TURN_SECONDS_MIN)
            with suppress(TimeoutError):
                async with asyncio.timeout(TURN_SECONDS_MAX):
                    await self._wakeup.wait()

    async def _append(self, entry: PendingEntry) -> int:
        if entry.log == "input":
            return await self._runtime.send_command(entry.room, "", entry.body)
        return await self._runtime.report(entry.body)

    async def _review_forever(self) -> None:
        while True:
            began, has_acted = time.monotonic(), False
            try:
                has_acted = await self._review()
            except (Unavailable, NatsError, ValueError) as error:
                log.info("the peer agent will review its offers again: %s", error)
            usual = TURN_SECONDS_MAX if has_acted else self._settings.peers.hello_seconds
            rest = REST_PER_REVIEW * (time.monotonic() - began)
            await asyncio.sleep(max(usual, min(rest, REST_SECONDS_MAX)))

    async def _review(self) -> bool:
        """Decide, have the partitions act on the decisions, and run the backtests that wait."""
        self._agent.review(time.time())
        gauges.measure(self._local)
        replies = await self._call_partitions("peers_task", next_task(self._local))
        reports = [PartitionReport(**each) for each in replies]
        model_commands = self._agent.on_reports(reports, time.time())
        for series, command in model_commands:
            await self._runtime.send_command(*split_name(series), command)
        for _ in range(BACKTESTS_PER_REVIEW_MAX):
            if task := checks.lease_backtest(self._local):
                results = await self._call_partitions("peers_backtest", task)
                result = combined([BacktestResult(**each) for each in results])
                checks.finish_backtest(self._local, task.job, task.lease, result)
        listing = await self._runtime.call("focus", 0, "lessons", {})
        lessons.exchange(self._local, listing)
        return bool(model_commands)

    async def _call_partitions(self, topic: str, request: BaseModel) -> list[Any]:
        return await self._runtime.call_all("learner", topic, request.model_dump(mode="json"))

    async def _prepare_forever(self) -> None:
        """Once every partition has cut a room out, fetch its incidents, rules and versions."""
        while True:
            await asyncio.sleep(PREPARE_SECONDS)
            for handoff in list(self._local.state.handoffs.values()):
                if handoff.phase is Phase.PREPARING and handoff.cut_at is not None:
                    room = handoff.terms.room
                    try:
                        request = {"room": room, "after": handoff.cut_at}
                        from_focus = await self._runtime.call("focus", 0, "export_room", request)
                        versions = await self._versions_in(room)
                        sender.finish_preparing(self._local, handoff, from_focus, versions)
                    except (Unavailable, ValueError) as error:
                        sender.on_prepare_error(self._local, handoff, str(error))
                    self._wakeup.set()

    async def _versions_in(self, room: str) -> list[Any]:
        found: list[Any] = []
        for partition in range(self._settings.partitions):
            request = {"room": room, "after": ""}
            while page := await self._runtime.call("learner", partition, "peers_versions", request):
                found += page
                request["after"] = page[-1][0]
        return found
