"""Splitting HTTP input between lanes changes no reading and no golden signal."""

from collections import Counter

import pytest

from collective_ai.runtime.protocol.frame_codec import pack
from collective_ai.runtime.settings import Settings
from collective_services.sensor.core import Sensor
from collective_services.sensor.ingest import Ingest
from collective_services.sensor.lanes import LaneSplitter
from tests.harness.sensor import wire

SETTINGS = Settings(sensor={"lanes": 2})
COUNTS = [
    ("http_requests_total", {"code": "200"}, 98),
    ("http_requests_total", {"code": "500"}, 2),
    ("http_request_duration_seconds_bucket", {"le": "0.1"}, 90),
    ("http_request_duration_seconds_bucket", {"le": "+Inf"}, 100),
    ("http_request_duration_seconds_sum", {}, 9),
    ("http_request_duration_seconds_count", {}, 100),
]


def scrape(number):
    return wire.write_request(
        *(
            wire.series(name, [(wire.NOW + 10 * number, number * n)], job=job, instance=at, **own)
            for job in "ad"
            for at in ("one", "two")
            for name, own, n in COUNTS
        )
    )


def rows_of(sensor, subject, frame, number):
    decoded = sensor.decode(wire.messages((subject, *pack(frame)), first=number))
    return Counter(map(repr, wire.rows(decoded)))


def test_two_lanes_together_give_the_rows_of_one():
    ingest, splitter = Ingest(SETTINGS), LaneSplitter(SETTINGS)
    alone, lanes = Sensor(SETTINGS), [Sensor(SETTINGS), Sensor(SETTINGS)]
    whole, parts = Counter(), [Counter(), Counter()]
    for number in range(1, 8):
        frame = ingest.remote_write(scrape(number), wire.NOW).frame
        whole += rows_of(alone, SETTINGS.subjects.packed, frame, number)
        for lane, (subject, part) in enumerate(splitter.split(frame)):
            parts[lane] += rows_of(lanes[lane], subject, part, number)
    assert parts[0] + parts[1] == whole
    assert all(any("'traffic'" in row for row in part) for part in parts)


@pytest.mark.parametrize(
    ("naming", "is_split"),
    [
        ({}, True),
        ({"room": "{cluster}/{instance}"}, True),
        ({"room": "{instance}/{job}"}, False),
        ({"room": "{k8s.pod.name}"}, False),
        ({"drop_labels": ["job"]}, False),
    ],
)
def test_a_workload_is_never_split(naming, is_split):
    assert LaneSplitter(Settings(sensor={"lanes": 2, "prometheus": naming})).is_on == is_split
