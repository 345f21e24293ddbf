"""The async client, against a running system."""

import asyncio
import json
import math
import time
from datetime import UTC, datetime

import nats
import numpy as np
import pytest

import collective_ai
from collective_ai import RoomAddress
from tests.harness.system import free_ports


async def take(messages, count):
    async with asyncio.timeout(60):
        taken = [await anext(messages) for _ in range(count)]
    await messages.aclose()
    return taken


async def test_a_failed_prediction_is_a_gap_and_an_incident(shared_system):
    room = RoomAddress("client1", ["pump 1.a"])
    async with collective_ai.connect(shared_system.nats_url) as client:
        await client.predict(room, "heat", 42.0, 0.9, tolerance=0.05)
        await client.observe(room, "heat", 43)
        await client.observe(room, "heat", np.float32(47.5), unit="°C")
        [gap] = await take(client.gaps("client1"), 1)
        [incident] = await take(client.incidents(room), 1)
    assert (gap["room"], gap["kind"], gap["actual"]) == ("client1/pump 1.a", "mismatch", 47.5)
    assert incident["members"][0]["unit"] == "°C"


async def test_a_curve_goes_from_its_consensus_to_its_outcomes_and_record(shared_system):
    room, due = "client4/tank", round(time.time())
    async with collective_ai.connect(shared_system.nats_url) as client, asyncio.timeout(60):
        points = [(due, 10, 9, 11), (due + 1, 20), (datetime.fromtimestamp(due + 2, UTC), 30)]
        curve = await client.predict_curve(room, "level", points, 0.9, predictor="a/b")
        await client.withdraw(room, "level", predictor="a/b", due=due + 1)
        await client.predict(room, "level", 20, 0.4, due=due, predictor="c", context={"why": 1})
        while (await client.consensus(room, "level", due) or {}).get("predicted_value") != 15:
            await asyncio.sleep(0.05)
        await client.observe_many(room, [("level", 10, due + step) for step in range(3)])
        outcomes = await take(client.outcomes("client4"), 3)
        ranked, record = await client.predictors(room), await client.track_record("a/b", room)
        assert await client.consensus(room, "level") is await client.track_record("d") is None
    assert [
        (each["prediction_id"] == curve, each["hit"], each["context"]) for each in outcomes
    ] == [
        (True, True, None),
        (False, False, {"why": 1}),
        (True, False, None),
    ]
    assert [each["predictor"] for each in ranked] == ["a/b", "c"]
    assert shared_system.get("/predictors/a%2Fb", room=room) == record
    assert [gap["incident_id"] for gap in shared_system.get("/gaps", room=room)["gaps"]] == [None]


async def test_an_iterator_resumes_after_a_cursor_and_keeps_to_its_subtree(shared_system):
    async with await collective_ai.connect(shared_system.nats_url) as client:
        for room in ("client2/ab", "client2/a"):
            await client.predict(room, "a", "on", 1)
            await client.observe_many(room, [("a", state) for state in "wxyz"])
        first = await take(client.gaps("client2/a"), 2)
        rest = await take(client.gaps("client2/a", after=first[-1].cursor), 2)
        newer = client.gaps("client2/a", since=time.time())
        await client.observe_many("client2", [{"room": "a", "event_type": "b", "value": math.nan}])
        [newest] = await take(newer, 1)
    assert [(gap["room"], gap["actual"]) for gap in first + rest] == [
        ("client2/a", s) for s in "wxyz"
    ]
    assert newest["kind"] == "invalid"


async def test_history_in_batches_gives_a_forecast(shared_system):
    start = time.time() - 100_000
    values = np.random.default_rng(0).normal(50, 1, 10_000)
    async with collective_ai.connect(shared_system.nats_url) as client:
        assert await client.forecast("client3", "flow") is None
        await client.observe_many("client3", (("flow", v, start + n) for n, v in enumerate(values)))
        await client.observe("client3", "end", math.inf)
        await take(client.gaps("client3"), 1)
        forecast = await client.forecast("client3", "flow", horizon_seconds=30)
        curve = await client.forecast("client3", "flow", horizon_seconds=90, points=3)
    assert 40 < forecast["lower"] < 50 < forecast["upper"] < 60
    assert len(curve["points"]) == 3 and curve["points"][0].items() <= forecast.items()
    query = {"room": "client3", "event_type": "flow", "horizon_seconds": 90}
    assert shared_system.get("/forecast", **query, points=3) == curve
    assert shared_system.http.get("/forecast", params=query | {"points": 1001}).status_code == 422


async def test_a_full_stream_is_waited_out_and_order_is_kept(nats_server, caplog):
    async with await nats.connect(nats_server.url) as plain:
        stream = plain.jetstream()
        await stream.add_stream(name="IN", subjects=["readings.>"], max_msgs=1, discard="new")
        async with collective_ai.connect(nats_server.url, timeout_seconds=0) as client:
            readings = [("x" * 400, number) for number in range(4000)]  # too big for one message
            sending = asyncio.create_task(client.observe_many("plant", readings))
            while "waiting for space" not in caplog.text:
                await asyncio.sleep(0.01)
            first = await stream.get_msg("IN", 1)
            await stream.delete_msg("IN", 1)
            await sending
        items = json.loads(first.data) + json.loads((await stream.get_msg("IN", 2)).data)
    assert [item["value"] for item in items] == list(range(4000))


async def test_an_iterator_outlasts_a_restart_and_ends_with_its_client(nats_server):
    async with await nats.connect(nats_server.url) as plain:
        await plain.jetstream().add_stream(name="GAPS", subjects=["gaps.>"])
        await plain.jetstream().publish("gaps.a.x", b'{"n": 1}')
    async with collective_ai.connect(nats_server.url) as client, asyncio.timeout(60):
        gaps = client.gaps()
        assert await anext(gaps) == {"n": 1}
        nats_server.stop()
        await asyncio.sleep(1)
        nats_server.start()
        await client.writer.store("gaps.a.x", b'{"n": 2}')
        assert await anext(gaps) == {"n": 2}
    assert [gap async for gap in gaps] == []


async def test_an_absent_system_is_a_connection_error(nats_server):
    with pytest.raises(ConnectionError, match="cannot connect"):
        await collective_ai.connect(f"nats://127.0.0.1:{free_ports()}")
    async with collective_ai.connect(nats_server.url, timeout_seconds=0) as client:
        with pytest.raises(ConnectionError, match="is Collective running"):
            await client.observe("plant", "flow", 1)
        with pytest.raises(ConnectionError, match="is Collective running"):
            await anext(client.gaps())
        with pytest.raises(ConnectionError):
            await client.forecast("plant", "flow")


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("room", lambda client: client.observe("a//b", "flow", 1)),
        ("points", lambda client: client.forecast("a", "flow", points=0)),
        ("room", lambda client: client.observe("a/../b", "flow", 1)),
        ("a value is", lambda client: client.observe("a", "flow", {"inlet": 1})),
        ("a reading is", lambda client: client.observe_many("a", [("", 1)])),
        ("event_type", lambda client: client.observe("a", "", 1)),
        ("JSON", lambda client: client.observe("a", "flow", object())),
        ("confidence", lambda client: client.predict("a", "flow", 1, 2)),
        ("tolerance", lambda client: client.predict("a", "flow", 1, 1, tolerance=2)),
        ("predicted_value", lambda client: client.predict("a", "flow", math.nan, 1)),
        ("a reading is", lambda client: client.observe_many("a", [1.5])),
        ("a point is", lambda client: client.predict_curve("a", "flow", [1.0], 0.9)),
        ("lower", lambda client: client.predict("a", "flow", None, 1, lower=2, upper=1)),
        ("cursor", lambda client: client.gaps(after="7")),
    ],
)
async def test_a_bad_argument_is_refused_before_anything_is_sent(message, call):
    with pytest.raises(ValueError, match=message):
        await call(collective_ai.connect())


async def test_a_prediction_that_could_have_no_outcome_is_not_sent():
    client = collective_ai.connect()
    for due in (300, datetime(2999, 1, 1, tzinfo=UTC)):
        with pytest.raises(ValueError, match="due must be a time"):
            await client.predict("plant", "flow", 1, 0.9, due=due)
    with pytest.raises(ValueError, match="needs a point"):
        await client.predict_curve("plant", "flow", [], 0.9)
