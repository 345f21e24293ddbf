import asyncio

import numpy as np
import orjson
import pytest

from collective_ai.runtime.nats.connection import JetStreamError
from collective_ai.runtime.nats.layout import Shard, check_layout, ensure_streams, streams
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.blocks import BLOCK_BYTES
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.shards.manifest import LeaseLost
from collective_ai.runtime.state.migrations import Incompatible

SHARD = Shard("predictor", "0", "FRAMES_0")
NESTED = np.dtype([("level", "f4"), ("inner", [("profile", "f4", (3,))]), ("n", "u1")], align=True)


async def owner(bus, name):
    checkpoints = Checkpoints(bus, SHARD)
    await checkpoints.read_manifest()
    await checkpoints.set_owner(name)
    return checkpoints


def state(number):
    records = np.zeros(4, NESTED)
    records["inner"]["profile"] = number
    steady = np.random.default_rng(0).bytes(3 * BLOCK_BYTES)
    return {"records": records, "steady": steady, "empty": np.zeros(0, NESTED)}


async def blocks(bus):
    return (await bus.stream_info("STATE"))["state"]


async def test_the_next_owner_loads_what_was_saved(bus):
    await (await owner(bus, "a")).save(state(7), Position(12, 1.5, 2))
    loaded, position = await (await owner(bus, "b")).load()
    assert position == Position(12, 1.5, 2)
    assert loaded["records"].dtype == NESTED
    assert (loaded["records"] == state(7)["records"]).all()
    assert loaded["steady"] == state(7)["steady"]


async def test_a_replica_that_lost_its_lease_changes_nothing(bus):
    late = await owner(bus, "late")
    await late.save(state(1), Position(1))
    await (await owner(bus, "new")).save(state(2), Position(2))
    with pytest.raises(LeaseLost):
        await late.save(state(3), Position(3))
    checkpoints = await owner(bus, "next")
    assert ((await checkpoints.load())[1], checkpoints.damaged) == (Position(2), 0)


async def test_only_changed_blocks_are_written_and_old_ones_go(bus):
    checkpoints = await owner(bus, "a")
    for number in range(10):
        await checkpoints.save(state(number), Position(number))
    stored, copies = await blocks(bus), 11  # of the manifest; the last is kept
    assert (stored["messages"], stored["last_seq"]) == (8 + 1, 8 + 8 + copies)


async def test_a_damaged_checkpoint_falls_back_to_the_one_before(bus):
    checkpoints = await owner(bus, "a")
    for number in (1, 2):
        await checkpoints.save(state(number), Position(number))
    await bus.api("STREAM.MSG.DELETE.STATE", {"seq": (await blocks(bus))["last_seq"] - 1})
    checkpoints = await owner(bus, "b")
    loaded, position = await checkpoints.load()
    assert (position, checkpoints.damaged) == (Position(1), 1)
    assert loaded["steady"] == state(1)["steady"]


async def test_a_newer_format_is_refused_by_name(bus):
    await bus.store("collective.leases.predictor.0", orjson.dumps({"format": 99}))
    with pytest.raises(Incompatible, match=r"predictor\.0 has format 99"):
        await Checkpoints(bus, SHARD).read_manifest()


async def test_another_number_of_partitions_is_refused(bus):
    await check_layout(bus)
    bus.settings = Settings(partitions=7)
    with pytest.raises(Incompatible, match="partitions = 4, not 7"):
        await check_layout(bus)


async def test_with_both_checkpoints_damaged_the_position_stands(bus):
    checkpoints = await owner(bus, "a")
    for number in (1, 2):
        await checkpoints.save(state(number), Position(number, 1.0, 5))
    await bus.api("STREAM.PURGE.STATE")
    assert await (await owner(bus, "b")).load() == (None, Position(2, 1.0, 5))


async def test_blocks_left_by_a_crash_cannot_keep_the_stream_full(bus):
    config = (await bus.stream_info("STATE"))["config"]
    await bus.api("STREAM.UPDATE.STATE", config | {"max_bytes": 8 * BLOCK_BYTES})
    await (await owner(bus, "crashed")).save(state(1), Position(1))
    for subject in ("predictor.0", "predictor.1", "predictor.0", "predictor.0"):
        await bus.store(f"collective.state.{subject}", bytes(BLOCK_BYTES))
    checkpoints = await owner(bus, "next")
    with pytest.raises(JetStreamError, match="maximum bytes"):
        await checkpoints.save(state(2), Position(2))
    assert (await checkpoints.load())[1] == Position(1)
    await checkpoints.save(state(2), Position(2))
    assert await bus.get("STATE", "collective.state.predictor.1")


async def test_after_the_stream_started_over_no_other_shards_block_is_reused_or_deleted(bus):
    checkpoints = await owner(bus, "a")
    for number in (1, 2):
        await checkpoints.save(state(number), Position(number))
    await bus.api("STREAM.DELETE.STATE")
    await ensure_streams(bus, streams(bus.settings, "any"))
    theirs = [await bus.store("collective.state.predictor.1", b"x") for _ in range(8)]
    for number in (3, 4):
        await checkpoints.save(state(number), Position(number))
    assert (await checkpoints.load())[1] == Position(4)
    assert all([await bus.get("STATE", sequence) for sequence in theirs])


@pytest.mark.parametrize("damage", ["emptied", "altered", "garbled", "older"])
async def test_a_lost_or_damaged_manifest_is_replaced_by_its_copy(
    bus, nats_server, tmp_path, damage
):
    checkpoints, subject = await owner(bus, "a"), "collective.leases.predictor.0"
    older = (await bus.get("LEASES", subject)).data
    for number in (1, 2):
        await checkpoints.save(state(number), Position(number, 1.0, 5))
    if damage in ("garbled", "older"):
        await bus.store(subject, older if damage == "older" else b"{garbled")
    else:
        nats_server.stop()
        for file in tmp_path.glob("**/LEASES/msgs/*.blk"):
            data = file.read_bytes().replace(b"position", b"positron")
            file.write_bytes(data if damage == "altered" else b"")
        nats_server.start()
    async with asyncio.timeout(20):
        while damage in ("emptied", "altered") and not bus.reconnects:
            await asyncio.sleep(0.01)
        checkpoints = await retry_forever(lambda: owner(bus, "b"))
    assert (await checkpoints.load())[1] == Position(2, 1.0, 5)
    assert checkpoints.manifest.was_lost
    assert not (await owner(bus, "c")).manifest.was_lost


async def test_the_disk_holds_little_more_than_the_live_checkpoints(bus, tmp_path):
    shards = [Checkpoints(bus, Shard("predictor", name, "FRAMES")) for name in "01"]
    random, size = np.random.default_rng(0), 2 * 2**20
    steady, live_bytes = random.bytes(size), 8 * size
    for number in range(25):
        for checkpoints in shards:
            parts = {"steady": steady, "changing": random.bytes(size), "small": b"%d" % number}
            await checkpoints.save(parts, Position(number))
    [folder] = tmp_path.glob("**/STATE/msgs")
    async with asyncio.timeout(10):
        while sum(file.stat().st_size for file in folder.glob("*.blk")) > 2 * live_bytes:
            await asyncio.sleep(0.2)
