"""Two sensors, two lanes and a prefix at once: every reading comes out once, and in order."""

import json
import time

import httpx

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.protocol.frame_codec import unpack
from tests.harness.sensor import sparkplug, wire
from tests.harness.sensor.live import Live
from tests.harness.system import Replica, System, stored, wait_for

SETTINGS = {
    "prefix": "site",
    "partitions": 1,
    "sensor__lanes": 2,
    "sources": json.dumps([{"subject": "theirs.>"}]),
}
ROOMS = ("site.readings.a", "site.readings.d", "theirs.pump")  # a and d are in different lanes
BURST = 1000


def values_by_series(url):
    found = {}
    for message in stored(url, "site_FRAMES_0"):
        frame = unpack(message.data)
        for row in (frame.row_kind != RowKind.TICK).nonzero()[0]:
            found.setdefault(frame.name(row), []).append(frame.value[row])
    return found


def holds(sensor, lanes):
    sample = f'collective_shards{{service="sensor"}} {lanes}.0'
    return sample in httpx.get(f"{sensor.url}/metrics").text


def test_replicas_share_lanes_and_keep_a_relayed_series_in_order(nats_server, tmp_path):
    url = nats_server.url

    def send_burst(sensor, total):
        numbers = range(total - BURST, total)
        Live(url, sensor).send(*((f"{room}.x", n) for n in numbers for room in ROOMS))
        wait_for(lambda: sum(map(len, values_by_series(url).values())) >= total * len(ROOMS))
        names = ("a\x1fx", "d\x1fx", "theirs/pump\x1fx")
        assert values_by_series(url) == {name: list(range(total)) for name in names}

    with Replica("sensor", url, tmp_path, **SETTINGS) as staying:
        with Replica("sensor", url, tmp_path, **SETTINGS) as leaving:
            wait_for(lambda: holds(staying, 1) and holds(leaving, 1))
            send_burst(staying, BURST)
        wait_for(lambda: holds(staying, 2))
        send_burst(staying, 2 * BURST)


def test_each_lane_receives_only_its_own_messages(nats_server, tmp_path):
    """Lane 1 has the rooms `a` and lane 0 has `d`, however their readings come."""
    url, now = nats_server.url, time.time()

    async def delivered(jetstream):
        """By the server's own count, for the newest consumer of each lane."""
        consumers = await jetstream.consumers_info("site_READINGS")
        return {
            room: each.delivered.consumer_seq
            for each in sorted(consumers, key=lambda each: each.created)
            for room in "ad"
            if f"site.readings.{room}" in each.config.filter_subjects
        }

    def send(live, number):
        batch = [{"event_type": "batched", "value": number}]
        live.send(*((f"site.readings.{room}", batch) for room in "ad"))
        live.send(*[("site.readings.a.single", number)] * 3, ("site.readings.d.single", number))
        scrape = [wire.series("scraped", [(now + number, number)], job=job) for job in "ad"]
        assert live.write(*scrape).status_code == 204
        wait_for(lambda: sum(map(len, values_by_series(url).values())) == 8 * (number + 1))

    with Replica("sensor", url, tmp_path, **SETTINGS) as sensor:
        wait_for(lambda: holds(sensor, 2))
        send(live := Live(url, sensor), 0)
        before = live.jetstream(delivered)
        for number in range(1, 6):
            send(live, number)
        after = live.jetstream(delivered)
    assert {room: after[room] - before[room] for room in "ad"} == {"a": 5 * 5, "d": 5 * 3}
    for name, values in values_by_series(url).items():
        assert values == sorted(values) and set(values) == set(range(6)), name


def test_a_lane_that_receives_nothing_holds_up_no_backup(tmp_path):
    with System(tmp_path, config="partitions = 1\n[sensor]\nlanes = 2") as system:
        system.publish([("readings.a.x", b"1")] * 3)
        system.wait_for_readings(3)
        backup = system.collective("backup", tmp_path / "backup", "--config", system.config)
    assert backup.returncode == 0, backup.stderr


def test_another_replica_knows_the_aliases_of_a_birth_that_it_never_heard(nats_server, tmp_path):
    url, settings = nats_server.url, SETTINGS | {"sources": json.dumps([{"format": "sparkplug"}])}

    def send_until_read(sensor, verb, name, value):
        """The relay subscribes a moment after its sensor is ready."""
        message = f"spBv1//0.g.{verb}.n", sparkplug.metric(name, value, alias=4)
        Live(url, sensor).send(message)
        return value in values_by_series(url).get("g/n\x1flevel", [])

    with Replica("sensor", url, tmp_path, **settings) as first:
        wait_for(lambda: holds(first, 2))
        wait_for(lambda: send_until_read(first, "NBIRTH", "level", 1))
    with Replica("sensor", url, tmp_path, **settings) as second:
        wait_for(lambda: holds(second, 2))
        wait_for(lambda: send_until_read(second, "NDATA", "", 2))
