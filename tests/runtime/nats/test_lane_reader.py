"""A lane's reader on a real server. Of two lanes, 1 has the rooms `a` and `b`, and 0 has `d`."""

import asyncio

import pytest

from collective_ai.runtime.nats import lane_reader, reader
from collective_ai.runtime.nats.lane_reader import LaneReader
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.shards.trimming import Trimmer
from tests.runtime.nats.reading import payloads

SHARDS = [Shard("sensor", lane, "READINGS") for lane in "01"]


@pytest.fixture
def lane(bus, monkeypatch):
    monkeypatch.setitem(reader._PULL_MANY, "expires", 50_000_000)
    bus.settings = Settings(sensor={"lanes": 2})
    return lambda number, position=None: LaneReader(bus, SHARDS[number], position or Position())


async def store(bus, *subjects):
    for subject in subjects:
        await bus.store(subject, subject.encode())


async def received(one, count):
    return [payload.decode() for payload in await payloads(one, count)]


async def test_a_lane_receives_its_own_subjects_of_every_form(bus, lane):
    own = ["readings.a", "readings.a.x.y", "predictions.b.x", "collective.input.packed.1"]
    others = ["readings.d", "readings.d.x", "predictions.d.x", "collective.input.packed.0"]
    await store(bus, *(subject for pair in zip(others, own, strict=True) for subject in pair))
    assert await received(lane(1), 4) == own
    assert await received(lane(0), 4) == others


async def test_a_new_subject_keeps_its_place_among_known_ones(bus, lane):
    await store(bus, "readings.a")
    assert await received(one := lane(1), 1) == ["readings.a"]
    await store(bus, "readings.a.new", "readings.d", "readings.a")
    assert await received(one, 2) == ["readings.a.new", "readings.a"]
    await store(bus, "readings.b")
    assert await received(one, 1) == ["readings.b"]
    assert one.lost == 0


async def test_a_lane_is_not_caught_up_while_a_new_subject_waits(bus, lane):
    await store(bus, "readings.a")
    await received(one := lane(1), 1)
    await store(bus, "readings.b")
    stored_at = (await bus.get("READINGS", 2)).time
    async with asyncio.timeout(30):
        while not await one.read():
            assert one.position.sequence == 1
            assert one.caught_up_to < stored_at


async def test_an_idle_lane_lets_the_stream_be_trimmed_and_resumes_there(bus, lane):
    await store(bus, *["readings.a"] * 5)
    idle, busy = lane(0), lane(1)
    await received(busy, 5)
    async with asyncio.timeout(30):
        while idle.position.sequence < 5:
            assert await idle.read() is None
    for shard, each in zip(SHARDS, (idle, busy), strict=True):
        await (checkpoints := Checkpoints(bus, shard)).read_manifest()
        for _ in range(2):
            await checkpoints.save({}, each.position)
    await Trimmer(bus, SHARDS[1]).trim()
    assert (await bus.stream_info("READINGS"))["state"]["first_seq"] == 5
    await store(bus, "readings.d")
    assert await received(resumed := lane(0, idle.position), 1) == ["readings.d"]
    assert resumed.rewinds == resumed.lost == 0


@pytest.mark.parametrize(
    "subjects",
    [["readings.a.*"], [f"readings.a.s{n}" for n in range(lane_reader.SUBJECTS_ALWAYS_FILTERED)]],
    ids=["a subject that no filter can name", "many subjects"],
)
async def test_a_lane_reads_everything_for_as_long_as_it_must(bus, lane, monkeypatch, subjects):
    await store(bus, "readings.a")
    await received(one := lane(1), 1)
    await store(bus, "readings.d", *subjects)
    assert await received(one, 1 + len(subjects)) == ["readings.d", *subjects]
    await bus.api("STREAM.PURGE.READINGS")
    monkeypatch.setattr(lane_reader, "UNFILTERED_SECONDS", 0.0)
    await store(bus, "readings.d", "readings.a")
    assert await received(one, 1) == ["readings.a"]


async def test_messages_that_left_the_stream_unread_are_counted(bus, lane):
    await store(bus, "readings.a")
    await received(first := lane(1), 1)
    await first.close()
    await store(bus, *["readings.a"] * 3)
    await bus.api("STREAM.PURGE.READINGS", {"seq": 4})
    await received(resumed := lane(1, first.position), 1)
    assert resumed.lost == 2
