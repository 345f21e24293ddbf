"""The learner on a real server, through the API and the CLI."""

import asyncio
import json
from functools import partial

import numpy as np
import pytest

from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import series_name
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import ensure_streams, streams
from collective_ai.runtime.settings import Settings
from collective_services.learner.io.store import StreamStore
from collective_services.learner.jobs import DeleteChunks, GetChunks, ListChunks, PutChunks
from tests.harness.system import wait_for

START = 1_767_571_200
VALUES = (20 * (np.arange(3000) % 37 / 37) + np.random.default_rng(0).normal(0, 0.3, 3000)).round(2)


def send(system, room, steps, event_type="level"):
    """Returns once history has them."""
    rows = [
        {"event_type": event_type, "value": VALUES[n], "ts": START + 10 * n, "unit": "m"}
        for n in steps
    ]
    system.publish([(f"readings.{room.replace('/', '.')}", rows)])
    series = {"room": room, "event_type": event_type}
    wait_for(lambda: system.get("/series/history", **series)["last_ts"] == rows[-1]["ts"])
    return series


def test_a_new_version_lowers_the_error_and_can_be_rolled_back(shared_system):
    series = send(shared_system, "learning/tank", range(1500))
    active = wait_for(lambda: shared_system.get("/models", **series)["active_version"], 30)
    send(shared_system, "learning/tank", range(1500, 3000))
    chart = shared_system.get("/series/history", **series, points=3000)
    assert chart["actual"] == VALUES.tolist()
    errors = np.abs(np.subtract(chart["predicted"], chart["actual"]))
    assert errors[2000:].mean() < 0.5 * errors[500:1500].mean()
    assert shared_system.stored("MODELS", "models.learning.tank.level")[0]["decision"] == "adopted"

    stale = shared_system.http.post("/models/rollback", json=series | {"version": active + 9})
    assert stale.status_code == 409
    rolled_back = shared_system.collective("models", "rollback", *series.values(), "--json")
    assert json.loads(rolled_back.stdout)["versions"][0]["state"] == "rolled_back"
    listed = shared_system.collective("models", "list", *series.values()).stdout
    assert "rolled_back" in listed
    assert "a cycle of 370 s" in listed


def test_a_series_nature_and_cadence_are_shown_everywhere(shared_system):
    series = send(shared_system, "natures/tank", range(100))
    (listed,) = json.loads(shared_system.collective("series", "natures", "--json").stdout)["series"]
    for shown in (listed, shared_system.get("/forecast", **series)):
        assert (shown["nature"], shown["cadence_seconds"]) == ("gauge", 10)
    assert "gauge" in shared_system.collective("series", "--room", "natures").stdout


def test_series_are_found_by_name_and_by_room(shared_system):
    for room in ("browsing", *(f"browsing/line/pump{n}" for n in range(6))):
        send(shared_system, room, range(3))
    found = shared_system.get("/series", q="BROWSING pump", limit=2, offset=1)
    assert found["total"] == 6
    assert [(each["room"][-5:], each["unit"]) for each in found["series"]] == [
        ("pump1", "m"),
        ("pump2", "m"),
    ]
    assert shared_system.get("/series", room="browsing", direct=True)["total"] == 1
    assert shared_system.get("/series/tree", room="browsing") == {
        "room": "browsing",
        "series_count": 7,
        "children": [{"room": "browsing/line", "series_count": 6, "has_children": True}],
        "more_children": False,
    }


def test_the_tree_shows_the_kind_that_the_settings_give_a_room(shared_system):
    for room in ("labelled/other", "labelled/probe"):
        send(shared_system, room, range(3))
    children = shared_system.get("/series/tree", room="labelled")["children"]
    assert [child.get("kind") for child in children] == [None, "sensor"]


def test_a_chart_has_a_range_and_a_limit(shared_system):
    series = send(shared_system, "charting", range(200))
    chart = shared_system.get(
        "/series/history", **series, since=START + 500, until=START + 1490, points=10
    )
    assert (chart["points_in_range"], len(chart["ts"])) == (100, 10)
    assert max(chart["actual"]) == VALUES[50:150].max()
    assert len(shared_system.get("/series/history", **series, last_seconds=45)["ts"]) == 5


@pytest.mark.parametrize("path", ["/series/history", "/models"])
def test_an_unknown_series_is_named(shared_system, path):
    reply = shared_system.http.get(path, params={"room": "nowhere", "event_type": "x"})
    assert (reply.status_code, reply.json()["detail"]) == (
        404,
        "there is no series 'x' in room 'nowhere'",
    )


async def test_the_stream_keeps_one_copy_of_a_chunk_until_it_is_deleted(nats_server):
    bus = Bus(Settings(nats={"url": nats_server.url}))
    await bus.connect("learner")
    store = StreamStore(bus)
    await ensure_streams(bus, streams(bus.settings, "learner"))
    chunks = {f"{n}_-1": bytes([n]) * 600_000 for n in range(20)}
    stored_bytes = await store.answer(PutChunks(chunks))
    assert await store.answer(PutChunks(chunks)) == stored_bytes
    await asyncio.gather(*(store.answer(DeleteChunks(["0_-1", "gone"])) for _ in range(2)))
    assert sorted(await store.answer(ListChunks())) == sorted(chunks.keys() - {"0_-1"})
    assert await store.answer(GetChunks(list(chunks))) == [None, *list(chunks.values())[1:]]
    await bus.client.close()


def test_a_new_series_borrows_from_a_sibling_in_another_partition(shared_system):
    rooms = [f"lending/pump{n}" for n in range(20)]
    partitions = Names.of(map(series_name, rooms)).partitions(Settings().partitions)
    old, new = rooms[0], rooms[int((partitions != partitions[0]).argmax())]
    times = START + 900 * np.arange(9 * 96)
    load = 20 * np.sin(times / 86_400 * 2 * np.pi) ** 9 + np.random.default_rng(0).normal(
        0, 0.3, len(times)
    )
    for room, part in ((old, slice(None)), (new, slice(-90, None))):
        rows = [
            {"lent_load": value, "ts": ts}
            for ts, value in zip(times[part].tolist(), load[part].tolist(), strict=True)
        ]
        shared_system.publish([(f"readings.{room.replace('/', '.')}", rows)])
        series = {"room": room, "event_type": "lent_load"}
        wait_for(partial(shared_system.get, "/models", **series))
    versions = wait_for(lambda: shared_system.get("/models", **series)["versions"], 30)
    assert versions[-1]["origin"] == {"kind": "sibling", "room": old, "event_type": "lent_load"}
