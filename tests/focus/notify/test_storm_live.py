"""Storms in a whole system, on real clocks, from senders spread over their interval."""

import asyncio
import json
import random
import time

import nats

from tests.harness.receiver import Receiver
from tests.harness.system import System

HOSTS, INTERVAL_SECONDS, SLOTS = 300, 1.0, 20


async def scrape(client, value_of, until, seconds=90):
    """Each host reports once an interval, in its own slot, until a condition holds."""
    deadline, slot = time.time() + seconds, 0
    while slot % SLOTS or not until():
        assert time.time() < deadline
        for host in range(slot % SLOTS, HOSTS + 1, SLOTS):
            if (value := value_of(host)) is not None:
                subject = "readings.db.latency" if host == HOSTS else f"readings.host{host}.cpu"
                await client.publish(subject, json.dumps({"value": value}).encode())
        slot += 1
        await asyncio.sleep(INTERVAL_SECONDS / SLOTS)


async def test_a_collector_that_stops_is_one_alert_beside_an_unrelated_one(tmp_path):
    noise = random.Random(1)

    def alerts(status):
        bodies = (each for each in receiver.bodies("/hook") if each["status"] == status)
        return sorted(each["incident"]["member_count"] for each in bodies)

    def healthy(_):
        return noise.gauss(50, 1)

    with Receiver() as receiver:
        config = f"""
            partitions = 4
            focus.webhook_url = "{receiver.url}/hook"
            rooms."*".silent_after_seconds = 4
            rooms.db.upper_limit = 100
        """
        with await asyncio.to_thread(System, tmp_path, "--no-refit", config=config) as system:
            async with await nats.connect(system.nats_url) as client:
                await scrape(client, healthy, lambda: system.get("/status")["readings"] > 2 * HOSTS)
                await scrape(
                    client,
                    lambda host: 500 if host == HOSTS else None,
                    lambda: len(alerts("firing")) >= 2,
                )
                await scrape(client, healthy, lambda: len(alerts("resolved")) >= 2)
            storm = max(receiver.bodies("/hook"), key=lambda each: each["incident"]["member_count"])
            in_storm = system.get("/incidents", storm_id=storm["incident"]["incident_id"])

    assert alerts("firing") == alerts("resolved") == [1, HOSTS]
    assert set(storm) == {"id", "status", "url", "incident"}
    assert "300 series in 300 rooms stopped reporting" in storm["incident"]["headline"]
    assert in_storm["total"] == HOSTS
