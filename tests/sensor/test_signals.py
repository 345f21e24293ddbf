"""Golden signals, from the bytes that senders send to the sensor's frames."""

import uuid
from collections import defaultdict

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.settings import Settings
from collective_services.sensor.naming.status_codes import is_error, outcome, status_code
from collective_services.sensor.signals.tally import Tally
from tests.harness.sensor import wire
from tests.harness.sensor.wire import NOW, STALE, HttpPath, field, series
from tests.harness.simulations.services import BOUNDS

WORKLOAD = "api/namespace=shop/workload=api"
TIMED, COUNTED = f"{WORKLOAD}/http_request_duration_seconds", f"{WORKLOAD}/http_requests"
PODS = ("api-7d9f8c6b54-x2k4q", "api-7d9f8c6b54-q9z8w")
LATENCY = "http_request_duration_seconds"


def target(pod):
    return {"job": "api", "namespace": "shop", "pod": pod, "instance": f"{pod}:80"}


def scrape(number, pod):
    """In each 10 s, 1,000 requests: 20 fail, 900 take under 0.1 s, and the rest under 1 s."""
    ts, labels = NOW + 10 * number + PODS.index(pod), target(pod)
    totals = [
        ("http_requests_total", {"code": "200"}, 980),
        ("http_requests_total", {"code": "500"}, 20),
        *(
            (f"{LATENCY}_bucket", {"le": le}, n)
            for le, n in (("0.1", 900), ("1", 1000), ("+Inf", 1000))
        ),
        (f"{LATENCY}_sum", {}, 95),
        (f"{LATENCY}_count", {}, 1000),
    ]
    return [series(name, [(ts, (number + 7) * n)], **labels, **own) for name, own, n in totals]


class Readings(defaultdict):
    """The values of each series, by its room and event type."""

    def __init__(self, path=None):
        super().__init__(list)
        self.path = path or HttpPath()

    def take(self, decoded):
        assert not decoded.rejects
        for (room, event_type, value), kind in zip(
            wire.rows(decoded), decoded.frame.row_kind, strict=True
        ):
            if kind <= RowKind.COUNTER:
                self[room, event_type].append(round(value, 6))

    def write(self, seconds, *parts):
        self.path.arrival = NOW + seconds
        self.take(self.path.remote_write(wire.write_request(*parts)))

    def export(self, seconds, *metrics, **resource):
        self.path.arrival = NOW + seconds
        self.take(self.path.otlp(wire.otlp_request(*metrics, **resource)))


def in_order(scrapes=12, path=None):
    readings = Readings(path)
    for number in range(scrapes):
        readings.write(10 * number, *(part for pod in PODS for part in scrape(number, pod)))
    return readings


def test_a_workloads_signals_sum_its_pods():
    signals = {key: set(values) for key, values in in_order().items() if "workload=" in key[0]}
    assert signals == {
        (COUNTED, "traffic"): {200},
        (COUNTED, "error_ratio"): {0.02},
        (COUNTED, "client_error_ratio"): {0},
        (TIMED, "traffic"): {200},
        (TIMED, "latency_p50"): {round(0.1 * 500 / 900, 6)},
        (TIMED, "latency_p99"): {0.91},
    }


@pytest.mark.parametrize("fold_pods", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_readings_depend_on_no_replica_no_restart_and_no_shard_that_lags(seed, fold_pods):
    settings = Settings(sensor={"prometheus": {"fold_pods": fold_pods}})
    rng, readings = np.random.default_rng(seed), in_order(2, HttpPath(settings))
    shard_of, shards = rng.integers(3, size=14), defaultdict(list)
    for number in range(2, 12):
        parts = [part for pod in PODS for part in scrape(number, pod)]
        for shard, part in zip(shard_of, parts, strict=True):
            shards[shard].append(part)
    while queues := [queue for queue in shards.values() if queue]:  # the backlog of an outage
        queue, count = queues[rng.integers(len(queues))], rng.integers(1, 12)
        for _maybe_sent_again in range(rng.integers(1, 3)):
            readings.path.restart()
            readings.write(130, *queue[:count])
        del queue[:count]
    for key, values in in_order(12, HttpPath(settings)).items():
        if "workload=" in key[0] or key[1].endswith("_mean") or fold_pods:
            assert readings[key] == values, key


def test_a_new_code_starts_from_zero_and_a_pod_that_returns_does_not():
    readings, labels = in_order(3), target(PODS[0])
    burst = series("http_requests_total", [(NOW + 30, 500)], code="503", **labels)
    readings.write(30, *scrape(3, PODS[0]), burst, *scrape(3, PODS[1]))
    assert readings[COUNTED, "error_ratio"][-1] == 540 / 2500

    codes = [
        series("http_requests_total", [(NOW + 40, STALE)], code=c, **labels)
        for c in ("200", "500", "503")
    ]
    readings.write(40, *codes, *scrape(4, PODS[1]))
    for number in range(5, 9):
        readings.write(10 * number, *scrape(number, PODS[0]), *scrape(number, PODS[1]))
    assert all(195 <= rate <= 250 for rate in readings[COUNTED, "traffic"])
    assert readings[COUNTED, "error_ratio"][-1] == 0.02


def test_a_pod_that_vanishes_without_a_marker_holds_up_nothing_for_long():
    readings = in_order(3)
    for number in range(3, 12):
        readings.write(10 * number, *scrape(number, PODS[1]))
    assert len(readings[COUNTED, "error_ratio"]) == 11


def assert_exponential_latency(readings, room):
    assert set(readings[room, "traffic"]) == {100}
    assert readings[room, "latency_p50"][-1] == pytest.approx(1 / 16, rel=0.1)
    assert readings[room, "latency_p99"][-1] == pytest.approx(1, rel=0.1)


def test_a_native_histogram_gives_latency():
    readings = Readings()
    for number in range(1, 5):
        labels = wire.label_fields({"__name__": LATENCY, **target(PODS[0])})
        readings.write(
            10 * number,
            field(1, labels + field(4, wire.native_histogram(NOW + 10 * number, 1000 * number))),
        )
    assert_exponential_latency(readings, TIMED)
    assert set(readings[f"api/{PODS[0]}:80/namespace=shop,pod={PODS[0]}", f"{LATENCY}_mean"]) == {
        0.15625
    }


def test_remote_write_2_gives_the_same_and_says_what_it_wrote():
    readings, headers = Readings(), {}
    for number in range(1, 5):
        body = wire.write_request_2(
            (
                {"__name__": LATENCY, **target(PODS[0])},
                field(3, wire.native_histogram(NOW + 10 * number, 1000 * number)),
            ),
            (
                {"__name__": "sent", "job": "a", "instance": "b"},
                wire.sample_field(NOW, 7) + field(5, b"\x08\x01"),
            ),
        )
        decoded = readings.path.store(readings.path.ingest.remote_write_2(body, NOW, headers))
        readings.take(decoded)
    assert_exponential_latency(readings, TIMED)
    assert (("a/b", "sent", 7), "COUNTER") in zip(
        wire.rows(decoded), wire.row_kinds(decoded), strict=True
    )
    assert [*headers.values()] == ["1", "1", "0"]


@pytest.mark.parametrize("temporality", [1, 2])
@pytest.mark.parametrize("kind", ["histogram", "exponentialHistogram"])
def test_otlp_histograms_give_latency_and_errors(kind, temporality):
    readings = Readings()
    for number in range(1, 5):
        points, times = [], number if temporality == 2 else 1
        for code, fast, slow in (("0", 900 * times, 50 * times), ("14", 0, 50 * times)):
            explicit = {
                "explicitBounds": [0.06, 0.0625, 0.95, 1],
                "bucketCounts": [0, fast, 0, slow, 0],
            }
            exponential = {
                "scale": 3,
                "positive": {"offset": -33, "bucketCounts": [fast, *[0] * 31, slow]},
            }
            fields = {
                "count": fast + slow,
                "sum": 1,
                "attributes": wire.attributes(**{"rpc.grpc.status_code": code}),
            }
            points.append(
                (NOW + 10 * number, fields | (explicit if kind == "histogram" else exponential))
            )
        metric = wire.otlp_metric(
            "rpc.server.duration", kind, *points, aggregationTemporality=temporality
        )
        readings.export(10 * number, metric, **{"service.instance.id": "web-1"})
    room = "shop/workload=shop/rpc.server.duration"
    assert_exponential_latency(readings, room)
    assert set(readings[room, "error_ratio"]) == {0.05}


def test_an_otlp_sender_that_draws_a_new_instance_id_keeps_its_series():
    readings = Readings()
    for start, instance in ((0, uuid.uuid4()), (100, uuid.uuid4())):
        for seconds in (10, 20, 30):
            point = (NOW + start + seconds, {"asInt": 5 * seconds})
            sold = wire.otlp_metric(
                "sold", "sum", point, isMonotonic=True, aggregationTemporality=2
            )
            readings.export(
                start + seconds, sold, **{"service.instance.id": str(instance), "host.name": "h"}
            )
    assert readings == {("shop/h", "sold"): [5] * 4}


def test_a_recording_rule_named_like_a_sum_is_a_series_in_a_room_of_rules():
    readings = Readings()
    for number in range(5):
        rule = series("sales_sum", [(NOW + 30 * number, number)], job="", instance="", shop="a")
        readings.write(30 * number, rule)
    assert readings == {("rules/shop=a", "sales_sum"): [0, 1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("labels", "code", "fails"),
    [
        ({"code": "503"}, "503", True),
        ({"status": "5xx"}, "5xx", True),
        ({"status": "404"}, "404", False),
        ({"status_class": "5xx"}, "5xx", True),
        ({"httpStatusCode": "502"}, "502", True),
        ({"http.response.status_code": "500"}, "500", True),
        ({"upstream_status": "502", "status": "200"}, "200", False),
        ({"country_code": "503"}, "", False),
        ({"grpc_code": "DEADLINE_EXCEEDED"}, "DeadlineExceeded", True),
        ({"grpc_code": "NotFound"}, "NotFound", False),
        ({"response_code": "200", "grpc_response_status": "13"}, "Internal", True),
        ({"status": "running", "code": "7"}, "", False),
    ],
)
def test_status_codes(labels, code, fails):
    assert (status_code(labels), is_error(code)) == (code, fails)


@pytest.mark.parametrize(
    ("labels", "said"),
    [
        ({"outcome": "SERVER_ERROR"}, "error"),
        ({"outcome": "CLIENT_ERROR"}, "client_error"),
        ({"rcode": "SERVFAIL"}, "error"),
        ({"rcode": "NOERROR"}, "OK"),
        ({"cache_status": "hit", "result": "503"}, "error"),
        ({"result": "done", "route": "/error", "pod": "failover-0"}, "OK"),
        ({"result": "done", "error": "true"}, ""),
        ({"route": "cart"}, ""),
    ],
)
def test_outcomes(labels, said):
    assert outcome(labels) == said


@pytest.mark.parametrize(
    ("room", "event_type", "priority"),
    [
        (COUNTED, "error_ratio", "high"),
        ("node/a:9100", "up", "high"),
        ("node/a:9100", "scrape_duration_seconds", "never"),
        ("node/a:9100", "process_cpu_seconds_total", "never"),
        ("plant/reactor", "process_temperature", "normal"),
        ("city/bridge", "traffic", "normal"),
    ],
)
def test_priorities_by_name_give_way_to_the_users(room, event_type, priority):
    assert Settings().rooms_for(room, event_type).priority == priority
    assert Settings(rooms={"*": {"priority": "low"}}).rooms_for(room, event_type).priority == "low"


@pytest.mark.parametrize("median", np.geomspace(0.02, 0.5, 12))
def test_quantiles_of_a_smooth_tail_do_not_leap_at_a_bound(median):
    latencies = np.random.default_rng(0).lognormal(np.log(median), 0.6, 50_000)
    counts = np.histogram(latencies, [0, *BOUNDS])[0].tolist()
    tally = Tally(buckets=dict(zip(BOUNDS, counts, strict=True)))
    for share in (0.5, 0.99):
        assert tally.quantile(share) == pytest.approx(np.quantile(latencies, share), rel=0.05)


def test_history_that_comes_after_the_live_feed_does_not_count_in_it():
    readings, gone = in_order(3), target("api-5c4b7f9d88-zzzzz")
    old = [(NOW - 3600 + 10 * number, 1000 * number) for number in range(5)]
    readings.write(25, series("http_requests_total", old, code="500", **gone))
    readings.write(30, *scrape(3, PODS[0]), *scrape(3, PODS[1]))
    assert readings[COUNTED, "error_ratio"] == [0.02] * 3


@pytest.mark.parametrize("ahead", [9 * 3600, 86_400 + 200])
def test_one_pod_whose_clock_is_far_ahead_hides_no_other(ahead):
    readings = Readings()
    for number in range(60):
        parts = [
            series("http_requests_total", [(NOW + 10 * number + lead, n * number)], code=code, **at)
            for at, lead in ((target(PODS[0]), ahead), (target(PODS[1]), 0))
            for code, n in [("500" if lead else "200", 1000)]
        ]
        readings.write(10 * number, *parts)
    assert readings[COUNTED, "error_ratio"][-30:] == [0.5] * 30
