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
    await checkpoints.read_manifest()
    for _ in range(2):
        await checkpoints.save({}, Position(sequence, (await bus.get("READINGS", sequence)).time))
    await trimming.Trimmer(bus, INPUT).trim()
    return (await bus.stream_info("READINGS"))["state"]["first_seq"]


@pytest.mark.parametrize("subjects", [10, 2000])
async def test_a_log_is_cut_at_the_older_checkpoint(bus, subjects):
    await publish(bus, subjects)
    assert await trim_after_reading(bus, 1500) == 1500
