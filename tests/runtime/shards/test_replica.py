"""The runtime in this process, on a real server, under a comparator that only takes notes."""

import asyncio
from contextlib import suppress

import numpy as np
import orjson
import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.nats.frame_log import predicted_frames, sample_frame, write_frame
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.layout import Shard, ensure_streams, streams
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.nats.tasks import forever, stop, until_one_ends
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards import members, poison
from collective_ai.runtime.shards import replica as replica_module
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.shards.manifest import Manifest
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.set_aside import messages_set_aside, payload_of
from collective_ai.runtime.shards.trimming import Trimmer
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.state.migrations import STATE_FORMAT, Incompatible
from collective_services.predictor.core import Predictor
from collective_services.predictor.service import PredictorService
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
            if payload == b"newer":
                raise Incompatible("format 99")
            if payload == b"wait":
                await forever()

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

    def start(service=NoteTaking):
        settings = Settings.load(nats__url=nats_server.url, http__port=free_ports(), partitions=2)
        replica = replica_module.Replica(settings, service)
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


def warnings(replica):
    return str(replica.runtime.status()["warnings"])


async def test_a_message_that_fails_is_set_aside_whole_and_stays_out_after_a_restart(bus, start):
    await write(bus, "a", "b", "poison", "c")
    replica = start()
    await until(lambda: seen(replica) == ["a", "b", "c"])
    await until(lambda: "set aside 1 " in warnings(replica) and "stuck" not in warnings(replica))
    [message] = await messages_set_aside(bus)
    assert (message["sequence"], await payload_of(bus, message)) == (3, b"poison")
    manifest = Manifest(bus, SHARD)
    await manifest.read()
    await manifest.write(owner=None, checkpoints=[_at_start(message["epoch"])])
    (before := replica.runners["0"]).leave()
    await until(lambda: replica.runners.get("0") is not before and seen(replica) == ["a", "b", "c"])
    assert len(await messages_set_aside(bus)) == 1


def _at_start(epoch):
    return {"format": STATE_FORMAT, "position": {"epoch": epoch}, "parts": {}}


async def test_when_every_message_fails_the_rest_wait_in_the_log(bus, start, monkeypatch):
    monkeypatch.setattr(poison, "PROMPT_RESTARTS_MAX", 3)
    await write(bus, *["poison"] * 100)
    replica = start()
    await write(bus, "other", partition=1)
    await until(lambda: seen(replica, "1") == ["other"] and "set aside 2 " in warnings(replica))
    await asyncio.sleep(1.5)
    assert len(await messages_set_aside(bus)) <= 4
    assert "predictor.0 is stuck at message" in warnings(replica)
    assert (await bus.stream_info("FRAMES_0"))["state"]["messages"] > 95


async def test_a_newer_format_is_waited_at_and_never_set_aside(bus, start):
    await write(bus, "newer")
    replica = start()
    await until(lambda: "stuck at message 1 of FRAMES_0 (Incompatible" in warnings(replica))
    await asyncio.sleep(0.8)
    assert await messages_set_aside(bus) == []


async def test_a_state_that_does_not_open_stops_only_its_own_shard(bus, start):
    await Checkpoints(bus, SHARD).save({"seen": b"not JSON"}, Position(0, 1.0, 7))
    replica = start()
    await until(lambda: "predictor.0 is stuck (JSONDecodeError" in warnings(replica))
    await write(bus, "other", partition=1)
    await until(lambda: seen(replica, "1") == ["other"])


async def test_a_shard_that_waits_in_a_step_keeps_no_other_from_saving(bus, start):
    await write(bus, "wait")
    await write(bus, "other", partition=1)
    replica = start()
    await until(lambda: (seen(replica), seen(replica, "1")) == (["wait"], ["other"]))
    waiting = asyncio.create_task(replica.runners["0"].checkpoint())
    await asyncio.sleep(0.05)
    await asyncio.wait_for(replica.runners["1"].checkpoint(), 5)
    assert not waiting.done()
    await stop(waiting)


async def test_a_job_that_swallows_a_cancellation_does_not_outlive_its_shard():
    async def stubborn():
        with suppress(asyncio.CancelledError):
            await forever()
        await forever()

    job = asyncio.create_task(stubborn())
    shard = asyncio.create_task(until_one_ends(job))
    for _ in range(2):
        await asyncio.sleep(0.01)
        shard.cancel()
    await asyncio.wait([shard])
    assert shard.cancelled()
    assert job.done()


async def test_a_shard_with_no_manifest_and_a_trimmed_log_says_so(bus, start):
    await write(bus, "a", "b")
    await bus.api("STREAM.PURGE.FRAMES_0", {"seq": 2})
    replica = start()
    await until(lambda: "manifest of predictor.0 was lost" in warnings(replica))
    assert "predictor.1 was lost" not in warnings(replica)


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


async def test_of_a_frame_only_the_readings_of_the_series_at_fault_are_lost(
    bus, start, monkeypatch
):
    predict = Predictor._predict

    def fail_on_666(self, run, forecasts):
        predict(self, run, forecasts)
        assert 666 not in run.value

    monkeypatch.setattr(Predictor, "_predict", fail_on_666)
    monkeypatch.setattr(PredictorService, "warm_up", lambda *_: None)
    Predictor(bus.settings).step(sample_frame())
    names = [f"r{number}\x1fx" for number in range(300)]
    names[200] = "bad\x1fx"
    for number, value in enumerate([666, 2, 666, 666, 666]):
        frame = Frame.of(names, range(300), 1e9 + number, np.ones(300))
        frame.value[200], frame.position = value, frame.position + 300 * number
        await write_frame(bus, "collective.frames.0", frame, "0", 1)
    replica, values, marks = start(PredictorService), [], HighWaterMarks(None)
    reader = Reader(bus, Shard("comparator", "0", "PREDICTED_0"), Position())
    async with asyncio.timeout(20):
        while len(values) < 5 * 299 + 1:
            for _, frame in predicted_frames(step, marks) if (step := await reader.read()) else ():
                values += frame.value.tolist()
    assert values == [1] * (299 + 200) + [2] + [1] * (99 + 3 * 299)
    second, first = await messages_set_aside(bus)
    assert first["part"][1] == "number 666.0 of 'x' in room 'bad' at 1000000000.0"
    assert (first["quarantined_until"], second["quarantined_until"] > 0) == (0, True)
    assert replica.runners["0"].worker
