"""Two sensors, two lanes and a prefix at once: every reading comes out once, and in order."""

import json

import httpx

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.protocol.frame_codec import unpack
from tests.harness.sensor import sparkplug
from tests.harness.sensor.live import Live
from tests.harness.system import Replica, stored, wait_for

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
