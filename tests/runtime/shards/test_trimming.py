import pytest

from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.shards import trimming
from collective_ai.runtime.shards.checkpoints import Checkpoints

INPUT = Shard("sensor", "0", "READINGS")


async def publish(bus, subjects):
    for number in range(2000):
        await bus.client.publish(f"readings.room.s{number % subjects}", b"1")
    return await bus.store("readings.room.s0", b"1")


async def trim_after_reading(bus, sequence):
    """Returns the stream's first sequence."""
    checkpoints = Checkpoints(bus, INPUT)
    await checkpoints.look()
    for _ in range(2):
        await checkpoints.save({}, Position(sequence, (await bus.get("READINGS", sequence)).time))
    await trimming.Trimmer(bus, INPUT).trim()
    return (await bus.stream_info("READINGS"))["state"]["first_seq"]


async def test_a_log_of_few_subjects_is_cut_at_the_older_checkpoint(bus):
    await publish(bus, subjects=10)
    assert await trim_after_reading(bus, 1500) == 1500


async def test_on_an_old_server_a_log_of_many_subjects_is_cut_only_after_filler(bus, monkeypatch):
    if bus.client.connected_server_version.minor != 9:
        pytest.skip("later servers cut anywhere quickly")
    monkeypatch.setattr(trimming, "BYTES_PER_FILLER", 10_000)
    await publish(bus, subjects=2000)
    assert await trim_after_reading(bus, 1500) == 1
    cut = (await bus.get("READINGS", bus.subjects.filler)).sequence
    assert await trim_after_reading(bus, cut - 1) == 1
    last = await publish(bus, subjects=2000)
    assert await trim_after_reading(bus, last) == cut
