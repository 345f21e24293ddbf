"""Wrong clocks, buffers and backfills in real time: from NATS clients to a webhook."""

import asyncio
import json
import random
import time

import nats
import pytest

from tests.harness.receiver import Receiver
from tests.harness.system import System, wait_for

HOUR = 3600
BREACH = [500] * 20
ALERTING = ["ahead", "slow", "put_back", "second", "buffer", "late_buffer", "newest_first", "senml"]
CONFIG = """
focus.webhook_url = "{url}/hook"
[[sources]]
subject = "senml"
format = "senml"
[rooms.">"]
upper_limit = 100
silent_after_seconds = "never"
"""


def calm(count):
    noise = random.Random(count)
    return [noise.gauss(50, 1) for _ in range(count)]


def dated(values, until, every=10):
    return [{"value": x, "ts": until - every * age} for age, x in enumerate(values[::-1])][::-1]


async def send_all(url):
    async with await nats.connect(url) as client:

        async def send(room, payload):
            await client.jetstream().publish(f"readings.{room}.heat", json.dumps(payload).encode())

        async def live(room, values, behind=0):
            for value in values:
                await send(room, {"value": value, "ts": time.time() - behind})
                await asyncio.sleep(0.05)

        async def ahead():
            await live("ahead", calm(20))
            await live("ahead", [50], behind=-420)
            await live("ahead", BREACH)

        async def put_back():
            await live("put_back", calm(20))
            await live("put_back", calm(40) + BREACH, behind=HOUR)

        async def buffers():
            now, buffer = time.time(), calm(20) + BREACH + calm(120)
            records = [
                {"n": "heat", "t": each["ts"], "v": each["value"]} for each in dated(buffer, now)
            ]
            for room in ("buffer", "late_buffer", "newest_first", "senml"):
                await send(room, dated(calm(200), now - 1700))
            await asyncio.sleep(1)
            await send("buffer", dated(buffer, now))
            await live("late_buffer", [50])
            await send("late_buffer", dated(buffer, now))
            await send("newest_first", dated(buffer, now)[::-1])
            await client.publish("senml", json.dumps(records[::-1]).encode())

        await send("history", dated(calm(200) + BREACH + calm(200), time.time() - HOUR))
        await asyncio.gather(
            ahead(),
            put_back(),
            buffers(),
            live("slow", calm(20) + BREACH, behind=3 * HOUR),
            live("second", calm(60)),
            live("second", calm(20) + BREACH, behind=3),
        )


def alerted_rooms(receiver, status="firing"):
    incidents = (body["incident"] for body in receiver.bodies("/hook") if body["status"] == status)
    return {
        member["room"]: incident
        for incident in incidents
        for member in incident["members"]
        if member["kind"] == "limit"
    }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Receiver() as receiver:
        config = CONFIG.format(url=receiver.url)
        with System(tmp_path_factory.mktemp("clocks"), "--no-refit", config=config) as system:
            yield system, receiver


def test_every_breach_alerts_but_those_in_history(site, tmp_path):
    system, receiver = site
    rows = dated(calm(100) + BREACH + calm(100), time.time())
    (path := tmp_path / "old.csv").write_text(
        "ts,heat\n" + "".join(f"{row['ts']},{row['value']}\n" for row in rows)
    )
    system.publish([("readings.published.heat", dated(calm(100), time.time() - HOUR))])
    assert system.collective("publish", path, "--room", "published").returncode == 0
    asyncio.run(send_all(system.nats_url))

    wait_for(lambda: alerted_rooms(receiver).keys() >= {*ALERTING}, 60)
    alerted = alerted_rooms(receiver)
    assert alerted.keys() == {*ALERTING}
    offline = {room for room, each in alerted.items() if "while offline" in each["headline"]}
    assert offline == {"buffer", "late_buffer", "newest_first", "senml"}
    wait_for(lambda: alerted_rooms(receiver, "resolved").keys() >= {"late_buffer", "second"}, 60)
    for room in ("history", "published"):
        page, *_ = system.get("/incidents", room=room, paged=True)["incidents"]
        assert "no alert was sent" in page["story"]

    wait_for(lambda: "slow/heat" in str(system.get("/status")["warnings"]), 30)
    found, shown = system.get("/status"), " ".join(system.collective("status").stdout.split())
    assert found["judged"] == found["readings"] - found["totals"]["late"] < found["readings"]
    assert f"{found['judged']:,} readings judged. {found['totals']['late']} more came late" in shown
    assert "3 hours behind" in shown


def test_a_name_that_is_long_as_a_subject_stops_nothing(site):
    system, _ = site
    too_long, longest = ("温" + "\u3000" * spaces for spaces in (480, 340))
    system.publish(("readings.names", {name: float("nan")}) for name in (too_long, longest))
    (gap,) = wait_for(lambda: system.stored("GAPS", "gaps.names.>"), 30)
    (reject,) = system.stored("REJECTS", "rejects.readings.names")
    assert (gap["event_type"], reject["reason"]) == (longest, "bad_name")
    assert system.get("/status")["ready"]
