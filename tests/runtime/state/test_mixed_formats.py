"""What happens between releases, when a log or a manifest holds more than one format."""

import numpy as np
import orjson
import pytest
from nats.errors import Error as NatsError

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.frames.header import HEADER
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.nats.results_log import results_entry, unseen_results
from collective_ai.runtime.protocol import frame_codec
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.shards.checkpoints import Checkpoints, require_current_sensors
from collective_ai.runtime.state.migrations import (
    OLD_FORECAST_DTYPES,
    STATE_FORMAT,
    STEPS,
    Incompatible,
    changes,
)

SHARD = Shard("sensor", "0", "READINGS")
MANIFEST = "collective.leases.sensor.0"


@pytest.fixture
def step(monkeypatch):
    """The changes of the first migration, with every step emptied for the test to fill."""
    for target, kinds in STEPS.items():
        monkeypatch.setitem(STEPS, target, dict.fromkeys(kinds, ()))
    return STEPS[2]


def with_format(message, stored_format):
    return message[:2] + stored_format.to_bytes(2, "little") + message[4:]


def in_format_1(frame, forecasts):
    """It stored the forecasts whole, just after the header."""
    message, header = with_format(frame_codec.pack(frame)[0], 1), HEADER
    fields = list(header.unpack_from(message))
    fields[5] = forecasts.itemsize
    return header.pack(*fields) + forecasts.tobytes() + message[header.size :]


async def take_lease(bus):
    checkpoints = Checkpoints(bus, SHARD)
    await checkpoints.read_manifest()
    await checkpoints.set_owner("new")
    return checkpoints


async def save_in_format_1(bus, state):
    await (await take_lease(bus)).save(state, Position(1))
    manifest = orjson.loads((await bus.get("LEASES", MANIFEST)).data) | {"format": 1}
    del manifest["checkpoints"][0]["format"]
    await bus.store(MANIFEST, orjson.dumps(manifest))


async def test_each_checkpoint_is_converted_from_its_own_format(bus, step):
    step["sensor"] = [changes.convert("count", lambda count: 10 * count)]
    await save_in_format_1(bus, {"count": b"1"})
    await take_lease(bus)  # which rewrites the manifest
    checkpoints = await take_lease(bus)
    assert await checkpoints.load() == ({"count": b"10"}, Position(1))

    await checkpoints.save({"count": b"20"}, Position(2))
    assert await (await take_lease(bus)).load() == ({"count": b"20"}, Position(2))
    newest = (await bus.get("STATE", f"collective.state.{SHARD.id}")).sequence
    await bus.api("STREAM.MSG.DELETE.STATE", {"seq": newest})
    assert await (await take_lease(bus)).load() == ({"count": b"10"}, Position(1))


async def test_commands_wait_for_the_sensor_to_be_upgraded(bus):
    await save_in_format_1(bus, {})
    with pytest.raises(NatsError, match="until the sensor is upgraded"):
        await require_current_sensors(bus)
    await take_lease(bus)
    await require_current_sensors(bus)


def test_an_old_frames_forecasts_and_commands_are_converted(step):
    step["forecasts"] = [changes.add("twice", lambda forecasts: 2 * forecasts["predicted"])]
    step["commands"] = [changes.rename("old", "new")]
    builder = FrameBuilder()
    for row_kind, value in ((RowKind.COMMAND, 1), (RowKind.COMMAND, 1), (RowKind.PREDICTION, 2)):
        builder.add("room\x1fx", 0.0, {"old": value}, row_kind)
    frame, old = builder.build(), OLD_FORECAST_DTYPES[1]
    forecasts = np.zeros(3, old)
    forecasts["predicted"] = 1, 2, 3
    new = np.dtype([("twice", "f8"), *((name, old[name]) for name in old.names)], align=True)
    read = frame_codec.unpack(in_format_1(frame, forecasts), new)
    assert read.forecasts[["predicted", "twice"]].tolist() == [(1, 2), (2, 4), (3, 6)]
    assert [read.literal(row) for row in range(3)] == [{"new": 1}, {"new": 1}, {"old": 2}]


def test_only_old_events_are_converted(step):
    step["events"] = [changes.convert("count", lambda count: 10 * count)]
    entries = [{"events": [{"count": 1}]}, results_entry([{"count": 2}])]
    assert [result.event for result in read_results(entries)] == [{"count": 10}, {"count": 2}]


def test_a_reader_stops_at_a_newer_entry():
    [message] = frame_codec.pack(Frame.tick(1.0))
    with pytest.raises(Incompatible, match="upgrade it"):
        frame_codec.unpack(with_format(message, STATE_FORMAT + 1))
    with pytest.raises(Incompatible, match="upgrade it"):
        read_results([results_entry([]) | {"format": STATE_FORMAT + 1}])


def read_results(entries):
    sequences = np.arange(len(entries))
    messages = Messages([""] * len(entries), [*map(orjson.dumps, entries)], sequences, sequences)
    return unseen_results(messages, HighWaterMarks(None), 1)
