import asyncio
import socket

import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.nats import reader as reader_module
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.frame_log import unseen_entries, write_frame
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.layout import Shard, ensure_streams, streams
from collective_ai.runtime.nats.public_writer import PublicWriter
from collective_ai.runtime.nats.raw_client import Unpublishable
from collective_ai.runtime.nats.reader import PULL_BYTES, Position, Reader
from collective_ai.runtime.nats.results_log import Result, unseen_results, write_events
from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.telemetry.tracing import Tracer
from tests.harness.system import NatsServer
from tests.runtime.nats.reading import payloads, read

INPUT = Shard("sensor", "0", "READINGS")


async def fill(bus, *numbers):
    for number in numbers:
        await bus.store("readings.a.b", b"%d" % number)


async def test_no_stored_message_can_stop_a_reader(bus, nats_server):
    with socket.create_connection(("127.0.0.1", nats_server.port)) as raw:
        raw.sendall(
            b'CONNECT {"verbose":false,"headers":true}\r\nPUB readings.\xff.x 1\r\n1\r\n'
            b"HPUB readings.a.x 25 26\r\nNATS/1.0\r\nStatus: 408\r\n\r\n2\r\n"
            b"PUB readings.a.x 1\r\n3\r\n"
        )
        assert await payloads(Reader(bus, INPUT, Position()), 3) == [b"1", b"2", b"3"]


async def test_a_backlog_comes_in_whole_pulls(bus, monkeypatch):
    monkeypatch.setattr(reader_module, "_PULL_MANY", {"batch": 1000})
    monkeypatch.setattr(reader_module, "PULL_MESSAGES", 1000)
    for limit in ("PULL_TIMEOUT_SECONDS", "FILL_SECONDS_MAX"):
        monkeypatch.setattr(reader_module, limit, 30.0)
    for _ in range(5999):
        await bus.client.publish("readings.a.b", bytes(900))
    await fill(bus, 1)
    steps = await read(Reader(bus, INPUT, Position()), 6000)
    assert [len(step) for step in steps[2:5]] == [1000] * 3


async def test_a_reader_outlives_its_consumer(bus):
    reader = Reader(bus, INPUT, Position())
    await fill(bus, 1)
    await read(reader, 1)
    (name,) = (await bus.api("CONSUMER.NAMES.READINGS"))["consumers"]
    await bus.api(f"CONSUMER.DELETE.READINGS.{name}")
    await fill(bus, 2)
    assert await payloads(reader, 1) == [b"2"]


async def test_a_log_trimmed_past_its_reader_is_counted(bus):
    first = Reader(bus, INPUT, Position())
    await fill(bus, 1)
    await read(first, 1)
    await fill(bus, 2, 3, 4)
    await bus.api("STREAM.PURGE.READINGS", {"seq": 4})
    reader = Reader(bus, INPUT, first.position)
    assert (await payloads(reader, 1), reader.lost) == ([b"4"], 2)


async def test_a_log_that_started_over_is_read_from_its_new_start(bus):
    first = Reader(bus, INPUT, Position())
    await fill(bus, 1, 2)
    await read(first, 2)
    await first.close()
    await bus.api("STREAM.DELETE.READINGS")
    await ensure_streams(bus, streams(bus.settings, "sensor"))
    await fill(bus, 3, 4, 5)
    reader = Reader(bus, INPUT, first.position)
    assert (await payloads(reader, 3), reader.position.epoch) == ([b"3", b"4", b"5"], 1)


async def test_rows_written_again_in_other_frames_are_read_once(bus):
    frame = Frame.of(["a\x1fb"], 0, range(10), range(10))
    for cut in (slice(0, 4), slice(4, 6), slice(2, 5), slice(5, 10)):
        await write_frame(bus, "collective.frames.0", frame.select(cut), "0", 0)
    marks, steps = (
        HighWaterMarks(None),
        await read(Reader(bus, Shard("p", "0", "FRAMES_0"), Position()), 4),
    )
    values = [
        v for step in steps for entry in unseen_entries(step, marks) for v in entry.frame.value
    ]
    assert values == list(range(10))


async def test_events_of_one_row_survive_being_split_and_repeated(bus):
    events = [{"type": "gap", "position": 5, "number": n, "pad": "x" * 900} for n in range(2000)]
    for _ in range(2):
        await write_events(bus, 0, 0, events, {})
    count = (await bus.stream_info("RESULTS"))["state"]["messages"]
    marks, steps = (
        HighWaterMarks(None),
        await read(Reader(bus, Shard("f", "0", "RESULTS"), Position()), count),
    )
    assert count > 2
    assert [result.event for step in steps for result in unseen_results(step, marks, 1)] == events


async def test_two_writers_at_once_store_each_publication_once(bus):
    results = [Result({}, sequence, 0, None) for sequence in range(1, 601)]
    publications = [Publication("GAPS", "gaps.a.b", b"%d" % n, n) for n in range(600)]
    writers = [PublicWriter(bus, Tracer("focus")) for _ in range(2)]
    await writers[0].write(publications[:100], results, 0, 0)
    await asyncio.gather(*(writer.write(publications, results, 0, 0) for writer in writers))
    assert (await bus.stream_info("GAPS"))["state"]["messages"] == 600
    reader = Reader(bus, Shard("test", "0", "GAPS"), Position())
    assert await payloads(reader, 600) == [each.payload for each in publications]


async def test_a_strangers_message_on_a_public_stream_displaces_no_publication(bus):
    results = [Result({}, sequence, 0, None) for sequence in (1, 2, 3)]
    publications = [Publication("GAPS", "gaps.a.b", b"%d" % n, n) for n in range(3)]
    writer = PublicWriter(bus, Tracer("focus"))
    await writer.write(publications[:1], results, 0, 0)
    await bus.store("gaps.a.b", b"stranger")
    await writer.write(publications[1:], results, 0, 0)
    stored = [await bus.get("GAPS", sequence) for sequence in range(1, 5)]
    assert [each and each.data for each in stored] == [b"0", b"stranger", b"1", b"2"]


async def test_a_users_stream_that_does_not_exist_yet_holds_up_no_tick(bus):
    reader = Reader(bus, Shard("sensor", "source-late", "LATE", foreign=True), Position())
    assert await reader.read() is None
    assert reader.is_missing
    assert reader.caught_up_to > 0
    await bus.api("STREAM.CREATE.LATE", {"name": "LATE", "subjects": ["late"]})
    await bus.store("late", b"1")
    assert (await reader.read()).payloads == [b"1"]
    assert not reader.is_missing


async def test_a_pull_that_the_server_drops_without_a_word_is_sent_again(bus, monkeypatch):
    hear = Reader._on_message
    monkeypatch.setattr(Reader, "_on_message", lambda self, *parts: parts[1] and hear(self, *parts))
    reader = Reader(bus, Shard("predictor", "0", "FRAMES_0"), Position())
    assert await reader.read() is None
    await bus.store("collective.frames.0", b"after the pull ran out")
    assert len(await reader.read()) == 1
    assert (await bus.stream_info("FRAMES_0"))["state"]["consumer_count"] == 1  # the same one


async def test_a_message_larger_than_a_pull_is_read_in_its_turn(tmp_path):
    sent = [b"1", bytes(PULL_BYTES + 1), bytes(PULL_BYTES + 2), b"2"]
    with NatsServer(tmp_path, "max_payload: 8MB") as server:
        bus = Bus(Settings.load(nats__url=server.url))
        await bus.connect("test")
        await bus.api("STREAM.CREATE.READINGS", {"name": "READINGS", "subjects": ["readings.>"]})
        for payload in sent:
            await bus.store("readings.a.b", payload)
        sizes = list(map(len, await payloads(Reader(bus, INPUT, Position()), len(sent))))
        await bus.client.close()
    assert sizes == list(map(len, sent))


async def test_a_publication_that_the_server_can_never_take_is_left_out_and_counted(bus):
    long_subject, large = "gaps.a." + "%E3%80%80" * 480, bytes(bus.client.max_payload - 20)
    sent = [("gaps.a.b", b"1"), (long_subject, b"x"), ("gaps.a.b", large), ("gaps.a.b", b"2")]
    publications = [Publication("GAPS", *each, 0) for each in sent]
    writer = PublicWriter(bus, Tracer("focus"))
    await writer.write(publications, [Result({}, 1, 0, None)], 0, 0)
    assert await payloads(Reader(bus, Shard("test", "0", "GAPS"), Position()), 2) == [b"1", b"2"]
    assert "2 publications were too large" in writer.warnings()[0]
    for subject, payload in sent[1:3]:
        with pytest.raises(Unpublishable):
            await bus.append(subject, payload, {"Some-Header": "of some length"})
    assert await bus.store("gaps.a.b", b"3") == 3


async def test_a_strangers_message_in_the_middle_of_a_burst_displaces_no_publication(bus):
    results = [Result({}, sequence, 0, None) for sequence in range(1, 7)]
    publications = [Publication("GAPS", "gaps.a.b", b"%d" % n, n) for n in range(6)]
    publish, strangers = bus.client.publish, {b"2": b"stranger"}

    async def after_a_stranger(subject, payload=b"", **more):
        if payload in strangers:
            await publish("gaps.a.b", strangers.pop(payload))
        await publish(subject, payload, **more)

    bus.client.publish = after_a_stranger
    for _ in range(2):
        await PublicWriter(bus, Tracer("focus")).write(publications, results, 0, 0)
    count = (await bus.stream_info("GAPS"))["state"]["messages"]
    stored = [(await bus.get("GAPS", sequence + 1)).data for sequence in range(count)]
    assert sorted(stored) == [b"0", b"1", b"2", b"3", b"4", b"5", b"stranger"]
