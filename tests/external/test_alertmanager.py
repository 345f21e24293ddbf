"""One fault, from readings through the five services to a real Alertmanager's receiver."""

import random
import time

import httpx

from tests.external.alertmanager import start_alertmanager
from tests.harness.receiver import Receiver
from tests.harness.system import System, free_ports, wait_for


def readings(room, first_ts, levels):
    noise = random.Random(first_ts)
    return [
        (f"readings.{room}.temperature", {"value": noise.gauss(level, 0.5), "ts": first_ts + n})
        for n, level in enumerate(levels)
    ]


def test_one_fault_gives_one_alert_and_one_resolution(programs, tmp_path):
    address = f"127.0.0.1:{free_ports()}"
    config = f"""
        [focus]
        alertmanager_urls = ["http://{address}"]
        alertmanager_firing_seconds = 0
        [rooms.">"]
        silent_after_seconds = "never"
    """
    with Receiver() as receiver, System(tmp_path, "--no-refit", config=config) as system:
        now = int(time.time())
        system.publish(readings("history.pump", now - 86_400, [60] * 500 + [95] * 40))
        system.publish(readings("plant.pump", now - 800, [60] * 500 + [95] * 40))
        wait_for(lambda: system.get("/queue", paged=True)["total"] == 2)

        # It comes up only after the page, which is therefore delivered by a retry.
        start_alertmanager(programs, address, receiver.url)
        wait_for(lambda: receiver.posts)
        system.publish(readings("plant.pump", now - 260, [60] * 250))
        wait_for(lambda: len(receiver.posts) >= 2)
        assert httpx.get(f"http://{address}/api/v2/alerts").json() == []

    [firing], [resolved] = (body["alerts"] for body in receiver.bodies("/notify"))
    assert (firing["status"], resolved["status"]) == ("firing", "resolved")
    assert firing["labels"] == resolved["labels"]
    assert firing["labels"]["room"] == "plant/pump"
    assert resolved["annotations"]["outcome"] == "recovered"


def test_a_breach_that_is_over_when_its_buffer_arrives_still_reaches_people(programs, tmp_path):
    address = f"127.0.0.1:{free_ports()}"
    config = f"""
        [focus]
        alertmanager_urls = ["http://{address}"]
        alertmanager_firing_seconds = 5
        [rooms.plant]
        upper_limit = 100
        silent_after_seconds = "never"
    """
    with Receiver() as receiver, System(tmp_path, "--no-refit", config=config) as system:
        start_alertmanager(programs, address, receiver.url, group_wait_seconds=3)
        wait_for(lambda: httpx.get(f"http://{address}/-/ready").is_success)
        now = int(time.time())
        system.publish(readings("plant.pump", now - 1800, [60] * 200))
        system.publish(readings("plant.pump", now, [60]))
        system.wait_for_readings(201)
        time.sleep(1)
        buffer = [payload for _, payload in readings("", now - 1200, [500] * 20 + [60])]
        system.publish([("readings.plant.pump.temperature", buffer)])
        wait_for(lambda: len(receiver.posts) >= 2, 30)

    [firing], [resolved] = (body["alerts"] for body in receiver.bodies("/notify"))
    assert (firing["status"], resolved["status"]) == ("firing", "resolved")
    assert "while offline" in firing["annotations"]["summary"]
