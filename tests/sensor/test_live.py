"""The sensor as a process, on a real server: HTTP ingest, sources, rejects and permissions."""

import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from collective_services.sensor.io.forwarder import DELAYED_SECONDS
from collective_services.sensor.limits import MESSAGE_BYTES_MAX
from tests.harness.sensor import wire
from tests.harness.sensor.live import PROTOBUF, TOKEN, Live
from tests.harness.system import NatsServer, Replica, publish, stored, wait_for

SOURCES = [
    {"subject": "telegraf", "format": "line"},
    {"subject": "*.wide.>"},
    {"stream": "OLD", "subject": "old.kept.>"},
    {"stream": "OLD", "subject": "old.recent.>", "start": "new"},
]
USERS = """
no_auth_user: anyone
authorization { users: [
  {user: anyone, password: none}
  {user: mine, password: mine, permissions: {publish: ["readings.mine", "readings.mine.>"]}}
] }
"""


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sensor")

    async def fill(jetstream):
        await jetstream.add_stream(name="OLD", subjects=["old.>"])
        for subject in ("old.kept.a", "old.other.a", "old.recent.a"):
            await jetstream.publish(subject, b"1")

    settings = {"partitions": 1, "http__token": TOKEN, "sources": json.dumps(SOURCES)}
    with (
        NatsServer(folder, USERS) as server,
        Replica("sensor", server.url, folder, **settings) as sensor,
    ):
        found = Live(server.url, sensor)
        found.jetstream(fill)
        held = 'collective_shards{service="sensor"} 3.0'
        wait_for(lambda: held in found.http.get("/metrics").text)
        wait_for(
            lambda: found.jetstream(lambda js: js.stream_info("OLD")).state.consumer_count == 2
        )
        yield found


def test_remote_write_is_stored_before_it_succeeds(live):
    def stored_count():
        return live.jetstream(lambda js: js.stream_info("READINGS")).state.last_seq

    before, now = stored_count(), time.time()
    assert live.write(wire.series("load", [(now, 1)])).status_code == 204
    assert stored_count() == before + 1
    partly = live.write(wire.series("load", [(now + 1, 2), (now + 1e8, 3)]))
    assert (partly.status_code, "future" in partly.text) == (400, True)
    assert live.wait_for("node", 2) == [("node/a:9100", "load", value) for value in (1, 2)]


def test_requests_that_wait_together_each_get_their_own_answer(live):
    def write(number):
        sample = wire.series("load", [(time.time(), number)], job="together")
        return live.write(sample if number % 4 else b"\x0f").status_code

    with ThreadPoolExecutor(20) as senders:
        assert list(senders.map(write, range(40))) == [400, 204, 204, 204] * 10
    values = sorted(value for *_, value in live.wait_for("together", 30))
    assert values == [number for number in range(40) if number % 4]


def test_a_full_stream_is_answered_with_503(live):
    config = live.jetstream(lambda js: js.stream_info("READINGS")).config
    live.jetstream(lambda js: js.update_stream(config.evolve(max_bytes=100)))
    sample = wire.series("load", [(time.time(), 1)], job="full")
    try:
        refused = live.write(sample)
    finally:
        live.jetstream(lambda js: js.update_stream(config))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert live.write(sample).status_code == 204
    assert len(live.wait_for("full", 1)) == 1


@pytest.mark.parametrize("path", ["/api/v1/write", "/v1/metrics"])
@pytest.mark.parametrize(
    ("headers", "size", "status"),
    [
        (PROTOBUF, 9, 400),
        (PROTOBUF, MESSAGE_BYTES_MAX + 1, 413),
        (PROTOBUF | {"Content-Encoding": "br"}, 9, 415),
        ({"Content-Type": "text/csv"}, 9, 415),
        (PROTOBUF | {"Authorization": "Bearer wrong"}, 9, 401),
    ],
)
def test_http_refusals(live, path, headers, size, status):
    assert live.http.post(path, content=b"\x0f" * size, headers=headers).status_code == status


def test_remote_write_2_says_what_was_written(live):
    headers = {"Content-Type": "application/x-protobuf;proto=io.prometheus.write.v2.Request"}
    labels = {"__name__": "load", "job": "second", "instance": "a"}
    body = wire.write_request_2((labels, wire.sample_field(time.time(), 1)))
    reply = live.http.post("/api/v1/write", content=body, headers=headers)
    assert (reply.status_code, reply.headers["X-Prometheus-Remote-Write-Samples-Written"]) == (
        204,
        "1",
    )
    headers["Content-Type"] = headers["Content-Type"].replace("v2", "v3")
    assert live.http.post("/api/v1/write", content=body, headers=headers).status_code == 415


def test_otlp_json_reports_partial_success(live):
    points = [(time.time() + ahead, {"asDouble": 1}) for ahead in (0, 1e8)]
    request = wire.otlp_request(wire.otlp_metric("queue", "gauge", *points))
    headers = {"Content-Type": "application/json; charset=utf-8", "Content-Encoding": "gzip"}
    reply = live.http.post(
        "/v1/metrics", content=gzip.compress(wire.encoded(request)), headers=headers
    )
    assert reply.json()["partialSuccess"]["rejectedDataPoints"] == "1"
    assert live.wait_for("shop", 1) == [("shop", "queue", 1)]


def test_the_opentelemetry_sdk_is_understood(live):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    exporter = OTLPMetricExporter(f"{live.http.base_url}/v1/metrics", headers=headers)
    provider = MeterProvider(
        [PeriodicExportingMetricReader(exporter)], Resource({"service.name": "sdk"})
    )
    histogram = provider.get_meter("web").create_histogram("wait")
    histogram.record(1)
    provider.force_flush()
    histogram.record(5)
    provider.shutdown()
    assert live.wait_for("sdk", 3) == [
        ("sdk/scope=web", "wait_count", 1),
        ("sdk/scope=web", "wait_count", 2),
        ("sdk/scope=web", "wait_mean", 5),
    ]


def test_a_subject_is_relayed_and_its_bad_lines_are_shown(live):
    live.send(("telegraf", b"pump temp=1\nbroken"))
    assert live.wait_for("pump", 1) == [("pump", "temp", 1)]
    (reject,) = wait_for(lambda: stored(live.url, "REJECTS", "rejects.telegraf"))
    assert "broken" in json.loads(reject.data)["detail"]
    assert 'collective_rejected_total{reason="malformed"}' in live.http.get("/metrics").text


def test_a_relayed_subject_waits_out_a_full_stream_and_keeps_its_times(live):
    config = live.jetstream(lambda js: js.stream_info("READINGS")).config
    live.jetstream(lambda js: js.update_stream(config.evolve(max_bytes=1)))
    try:
        live.send(*(("held.wide.a", number) for number in range(3)))
        time.sleep(DELAYED_SECONDS + 0.1)
    finally:
        freed = time.time()
        live.jetstream(lambda js: js.update_stream(config))
    assert [value for *_, value in live.wait_for("held", 3)] == [0, 1, 2]
    assert all(frame.ts[row] < freed < frame.arrival[row] for frame, row in live.rows("held"))


def test_a_wide_pattern_does_not_feed_our_own_subjects_back(live):
    live.send(("readings.wide.a", 1), ("gaps.wide.a", 2), ("their.wide.a", 3))
    assert live.wait_for("their", 1) == [("their/wide", "a", 3)]
    assert (live.readings("readings"), live.readings("gaps")) == ([], [])


def test_a_stream_is_read_in_place_and_left_as_it_was(live):
    publish(live.url, [("old.recent.a", 2)])
    assert sorted(live.wait_for("old", 2)) == [("old/kept", "a", 1), ("old/recent", "a", 2)]
    assert len(stored(live.url, "OLD")) == 4


def test_a_publisher_cannot_write_outside_its_subtree(live):
    live.send(
        ("readings.theirs.a", 1),
        ("readings.mine", {"room": "../theirs", "a": 2}),
        ("readings.mine", {"room": "theirs", "event_type": "mine", "value": 3}),
        ("readings.mine", {"..": {"theirs": {"a": 4}}}),
        ("readings.mine.a", 5),
        user="mine",
        password="mine",
    )
    assert live.wait_for("mine", 2) == [("mine/theirs", "mine", 3), ("mine", "a", 5)]
    assert live.readings("theirs") == []
