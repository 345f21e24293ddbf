"""The runtime in this process, on a real server, under a comparator that only takes notes."""

import asyncio

import orjson
import pytest

from collective_ai.runtime.nats.layout import Shard, ensure_streams, streams
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.nats.tasks import stop
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards import members
from collective_ai.runtime.shards import replica as replica_module
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.trimming import Trimmer
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.state.migrations import Incompatible
from tests.harness.system import free_ports

SHARD = Shard("predictor", "0", "FRAMES_0")


class Notebook(Worker):
    idle_seconds = 0.02

    def __init__(self, state):
        self.seen = orjson.loads(state["seen"]) if state else []

    async def handle(self, messages):
        for payload in messages.payloads:
            self.seen.append(payload.decode())
            if payload == b"poison":
                raise KeyError(payload)

    async def save(self):
        return {"seen": orjson.dumps(self.seen)}


class NoteTaking(Service):
    name = "predictor"

    async def open(self, runner, state):
        return Notebook(state)


@pytest.fixture
async def start(bus, nats_server, monkeypatch):
    monkeypatch.setattr(members, "LEASE_SECONDS", 0.3)
    monkeypatch.setattr(replica_module, "HEARTBEAT_SECONDS", 0.05)
    monkeypatch.setattr(replica_module, "STREAM_CHECK_SECONDS", 0.5)
    started = {}

    def start():
        settings = Settings.load(nats__url=nats_server.url, http__port=free_ports(), partitions=2)
        replica = replica_module.Replica(settings, NoteTaking)
        started[replica] = asyncio.create_task(replica.run())
        return replica

    yield start
    await stop(*started.values())
    for replica in started:
        await replica.bus.client.close()


async def until(condition):
    async with asyncio.timeout(10):
        while not condition():
            await asyncio.sleep(0.01)


def seen(replica, shard="0"):
    held = replica.runners.get(shard)
    return held.worker.seen if held and held.worker else None


async def write(bus, *payloads, partition=0):
    return [await bus.store(f"collective.frames.{partition}", each.encode()) for each in payloads]


async def stored_position(bus):
    checkpoints = Checkpoints(bus, SHARD)
    await checkpoints.read_manifest()
    return (await checkpoints.load())[1]


async def test_a_step_that_raises_stops_one_shard_until_the_message_it_names_is_deleted(bus, start):
    await write(bus, "a", "b", "poison", "c")
    replica = start()
    await until(
        lambda: "stuck at message 3 of FRAMES_0" in str(replica.runtime.status()["warnings"])
    )
    await write(bus, "other", partition=1)
    await until(lambda: seen(replica, "1") == ["other"])
    await bus.api("STREAM.MSG.DELETE.FRAMES_0", {"seq": 3})
    await until(lambda: seen(replica) == ["a", "b", "c"])
    await until(lambda: "stuck" not in str(replica.runtime.status()["warnings"]))


async def test_a_lease_left_with_a_live_replica_that_does_not_work_on_it_is_taken(bus, start):
    await Checkpoints(bus, SHARD).set_owner("predictor-z")
    beat = {"id": "predictor-z", "name": "predictor", "leaving": False}
    beat["shards"] = {"1": {"claim": 9}}
    replica = start()
    async with asyncio.timeout(10):
        while seen(replica) is None:
            await bus.client.publish("collective.members.predictor", orjson.dumps(beat))
            await asyncio.sleep(0.02)


async def test_deleted_streams_come_back_and_the_state_in_memory_is_saved_to_them(bus, start):
    await write(bus, "a")
    replica = start()
    await until(lambda: seen(replica) == ["a"])
    for _ in range(2):
        await replica.runners["0"].checkpoint()
    for name in ("PREDICTED_0", "STATE", "LEASES"):
        await bus.api(f"STREAM.DELETE.{name}")
        await until(lambda: f"{name} was lost" in str(replica.runtime.status()["warnings"]))  # noqa: B023
        while not await bus.stream_info(name):
            await asyncio.sleep(0.01)
    await replica.runners["0"].checkpoint()
    checkpoints = Checkpoints(bus, SHARD)
    await checkpoints.read_manifest()
    assert (await checkpoints.load())[0] == {"seen": b'["a"]'}


async def test_a_new_epoch_is_saved_before_anything_is_done_in_it(bus, start):
    earlier = Checkpoints(bus, SHARD)
    await earlier.save({"seen": b"[]"}, Position(50, 1.0, 7))
    await write(bus, "a")
    replica = start()
    await until(lambda: seen(replica) == ["a"])
    assert await stored_position(bus) == Position(0, 1.0, 8)


async def test_a_shard_with_no_checkpoint_outranks_any_epoch_it_had(bus, start):
    await write(bus, "a")
    replica = start()
    await until(lambda: seen(replica) == ["a"])
    assert (await stored_position(bus)).epoch > 10**9


async def test_positions_in_a_log_that_was_replaced_trim_nothing_from_the_new_one(bus, start):
    replica = start()
    await until(lambda: seen(replica) is not None)
    replica.bus.settings = replica.settings.model_copy(update={"partitions": 4})
    unread = Shard("predictor", "3", "FRAMES_3")
    checkpoints = Checkpoints(bus, unread)
    for _ in range(2):
        await checkpoints.save({}, Position(1000, 1.0))
    await write(bus, "a", "b", partition=3)
    await Trimmer(replica.bus, unread).trim()
    assert (await bus.stream_info("FRAMES_3"))["state"]["messages"] == 2


async def test_somebody_elses_stream_of_the_same_name_is_left_alone(bus):
    await bus.api("STREAM.CREATE.PREDICTED_0", {"name": "PREDICTED_0", "subjects": ["theirs"]})
    with pytest.raises(Incompatible, match="PREDICTED_0 exists, and is not Collective's"):
        await ensure_streams(bus, streams(bus.settings, "predictor"))
    assert (await bus.stream_info("PREDICTED_0"))["config"]["subjects"] == ["theirs"]
