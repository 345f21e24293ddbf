"""Prometheus remote write and OTLP, as far as their frames."""

import gzip
import re

import pytest
from google.protobuf import json_format
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from collective_ai.runtime.settings import Settings
from collective_services.sensor.ingest import Ingest
from collective_services.sensor.limits import INFLATED_BYTES_MAX, ROWS_MAX
from collective_services.sensor.naming.prometheus import PrometheusSeries
from collective_services.sensor.refusals import Refusal
from tests.harness.sensor import wire
from tests.harness.sensor.wire import (
    NOW,
    STALE,
    field,
    otlp_metric,
    otlp_request,
    reasons,
    row_kinds,
    rows,
    series,
)

TARGET = "node/a:9100"
MANY_POINTS = field(1, field(2, field(2, field(5, field(1, b"") * (ROWS_MAX + 1)))))


def writer(**naming):
    path = wire.HttpPath(Settings(sensor={"prometheus": naming}))
    return lambda *parts: path.remote_write(wire.write_request(*parts))


def exporter(**naming):
    return wire.HttpPath(Settings(sensor={"otlp": naming})).otlp


def test_a_series_is_read_the_same_when_it_is_new_and_when_it_is_known():
    write = writer()
    for _ in range(2):
        decoded = write(
            series("cpu_seconds_total", [(NOW - 1, 0), (NOW, 5)], cpu="0", mode="idle"),
            series("load", [(NOW + 1e8, 1), (NOW - 0.5, 2), (NOW, STALE)]),
        )
        room = f"{TARGET}/cpu=0,mode=idle"
        assert rows(decoded)[:3] == [
            (room, "cpu_seconds_total", 0),
            (room, "cpu_seconds_total", 5),
            (TARGET, "load", 2),
        ]
        assert decoded.frame.ts.tolist() == [NOW - 1, NOW, NOW - 0.5, NOW]
        assert (row_kinds(decoded), reasons(decoded)) == (
            ["COUNTER"] * 2 + ["NUMBER", "STALE"],
            ["future"],
        )


def test_declared_types_beat_suffixes():
    write = writer()
    samples = [series(name, [(NOW, 1)]) for name in ("slots_total", "sent", "jobs_sum")]
    write(*samples)
    write(*map(wire.metadata, ("slots_total", "sent", "jobs_sum"), ("gauge", "counter", "gauge")))
    assert row_kinds(write(*samples)) == ["GAUGE", "COUNTER", "GAUGE"]


def test_a_histogram_gives_its_count_and_mean_however_requests_cut_it():
    write = writer()
    counts = series("wait_count", [(NOW - 3, 10), (NOW - 2, 14), (NOW - 1, 14), (NOW, 1)])
    sums = series("wait_sum", [(NOW - 3, 100), (NOW - 2, 112), (NOW - 1, 112), (NOW, 9)])
    first = write(
        counts, series("wait_bucket", [(NOW, 1)], le="1"), wire.metadata("wait", "histogram")
    )
    assert rows(first) == [(TARGET, "wait_count", count) for count in (10, 14, 14, 1)]
    assert (set(row_kinds(first)), first.skipped) == ({"COUNTER"}, {"excluded": 1})
    assert rows(write(sums)) == [(TARGET, "wait_mean", 3)]
    assert rows(write(sums)) == []


def test_a_target_that_is_down_is_one_invalid_series():
    decoded = writer()(series("up", [(NOW - 1, 1), (NOW, 0)]), series("load", [(NOW, STALE)]))
    assert row_kinds(decoded) == ["NUMBER", "INVALID", "STALE"]


def test_a_pair_merges_only_when_its_replica_label_is_dropped():
    pair = [series("load", [(NOW, 1)], replica=name) for name in "ab"]
    assert len(set(rows(writer()(*pair)))) == 2
    assert set(rows(writer(drop_labels=["replica"])(*pair))) == {(TARGET, "load", 1)}


def test_folded_pods_give_their_own_rates_and_never_retire_their_workload():
    old = {"pod": "api-7d9f8c6b54-x2k4q", "instance": "10.0.0.1:80", "namespace": "shop"}
    new = old | {"pod": "api-5c4b7f9d88-q9z8w", "instance": "10.0.0.2:80"}
    decoded = writer(fold_pods=True)(
        series("hits_total", [(NOW - 20, 9000), (NOW - 10, 9050), (NOW, STALE)], **old),
        series("hits_total", [(NOW - 15, 0), (NOW - 5, 60)], **new),
    )
    assert rows(decoded) == [("node/shop/pod=api", "hits_total", rate) for rate in (5, 6)]
    assert row_kinds(decoded) == ["GAUGE", "GAUGE"]


def test_long_labels_are_read_once_however_many_samples_share_them():
    samples = [(NOW, 1)] * 20_000
    decoded = writer()(series("x" * 10**6, samples), series("load", samples, note="x" * 10**6))
    assert (len(decoded.frame), reasons(decoded)) == (20_000, ["bad_name"])


def test_otlp_kinds():
    since = {"startTimeUnixNano": str(int((NOW - 10) * 1e9))}
    cumulative, delta = {"aggregationTemporality": 2}, {"aggregationTemporality": 1}
    totals = [(NOW - 1, {"count": 2, "sum": 10}), (NOW, {"count": 4, "sum": 16})]
    decoded = exporter()(
        otlp_request(
            otlp_metric("queue", "gauge", (NOW, {"asDouble": 0}), (NOW + 1, {"flags": 1})),
            otlp_metric("sold", "sum", (NOW, {"asInt": "7"}), isMonotonic=True, **cumulative),
            otlp_metric("open", "sum", (NOW, {"asInt": "3"}), **cumulative),
            otlp_metric("hits", "sum", (NOW, {"asInt": "50", **since}), isMonotonic=True, **delta),
            otlp_metric("wait", "histogram", *totals, **cumulative),
            otlp_metric("size", "histogram", (NOW, {"count": 5, "sum": 20, **since}), **delta),
        )
    )
    assert [
        (*row[1:], row_kind)
        for row, row_kind in zip(rows(decoded), row_kinds(decoded), strict=True)
    ] == [
        ("queue", 0, "GAUGE"),
        ("queue", 0, "STALE"),
        ("sold", 7, "COUNTER"),
        ("open", 3, "GAUGE"),
        ("hits", 5, "GAUGE"),
        ("wait_count", 2, "COUNTER"),
        ("wait_count", 4, "COUNTER"),
        ("size_count", 0.5, "GAUGE"),
        ("size_mean", 4, "GAUGE"),
        ("wait_mean", 3, "GAUGE"),
    ]


@pytest.mark.parametrize(
    ("resource", "naming", "room"),
    [
        ({"telemetry.sdk.name": "x", "host.name": "h"}, {}, "shop/host.name=h,route=r,scope=web"),
        ({"service.instance.id": "i", "host.name": "h"}, {}, "shop/i/route=r,scope=web"),
        (
            {"service.instance.id": "i", "host.name": "h"},
            {"room": "{service.name}/{host.name}", "drop_labels": ["service.instance.id", "scope"]},
            "shop/h/route=r",
        ),
        (
            {"service.instance.id": "i", "k8s.pod.name": "api-7d9f8c6b54-x2k4q"},
            {"fold_pods": True},
            "shop/k8s.pod.name=api,route=r,scope=web",
        ),
    ],
)
def test_otlp_rooms(resource, naming, room):
    point = (NOW, {"asDouble": 1, "attributes": wire.attributes(route="r")})
    request = otlp_request(otlp_metric("queue", "gauge", point), scope="web", **resource)
    assert rows(exporter(**naming)(request)) == [(room, "queue", 1)]


@pytest.mark.parametrize(
    "decode",
    [
        lambda ingest, huge: ingest.remote_write(wire.write_request(huge), NOW),
        lambda ingest, huge: ingest.otlp(gzip.compress(huge, 1), NOW, False, is_gzipped=True),
        lambda ingest, _: exporter()(otlp_request(note="x" * 40_000)),
        lambda ingest, _: ingest.otlp(MANY_POINTS, NOW, is_json=False, is_gzipped=False),
        lambda ingest, _: ingest.remote_write(
            wire.write_request(field(1, field(2, b"") * (ROWS_MAX + 1))), NOW
        ),
    ],
)
def test_a_small_body_that_holds_too_much_is_refused(decode):
    with pytest.raises(Refusal) as refused:
        decode(Ingest(Settings()), bytes(INFLATED_BYTES_MAX + 1))
    assert refused.value.reason == "too_large"


def _sums(spell=lambda name: name, temporality=1):
    point = {spell("asInt"): "50", spell("startTimeUnixNano"): str(int((NOW - 10) * 1e9))}
    point["attributes"] = [{"key": "n", "value": {spell("intValue"): "4"}}]
    return otlp_request(
        otlp_metric("hits", "sum", (NOW, point), aggregationTemporality=temporality)
    )


@pytest.mark.parametrize(
    "request_",
    [
        _sums(),
        _sums(spell=lambda name: re.sub("[A-Z]", lambda at: f"_{at[0].lower()}", name)),
        _sums(temporality="AGGREGATION_TEMPORALITY_DELTA"),
        _sums() | {"fieldOfALaterVersion": 1},
    ],
)
def test_each_spelling_of_otlp_json_gives_what_protobuf_does(request_):
    message = json_format.ParseDict(request_, ExportMetricsServiceRequest(), True)
    ingest = Ingest(Settings())
    for body, is_json in [(wire.encoded(request_), True), (message.SerializeToString(), False)] * 2:
        assert rows(ingest.otlp(body, NOW, is_json, False)) == [("shop/n=4", "hits", 5)]


def test_a_damaged_attribute_refuses_its_whole_request():
    point = {"asDouble": 1, "attributes": [{"key": 5}]}
    with pytest.raises(Refusal, match="not an OTLP metrics request"):
        exporter()(otlp_request(otlp_metric("g", "gauge", (NOW, {"asDouble": 1}), (NOW, point))))


def test_a_new_type_has_only_its_own_series_named_again(monkeypatch):
    write, named, identify = writer(), [], PrometheusSeries.identify
    samples = [series(name, [(NOW, 1)]) for name in ("load", "wait_count", "sent")]
    write(*samples)

    def noted(self, labels):
        named.append(labels["__name__"])
        return identify(self, labels)

    monkeypatch.setattr(PrometheusSeries, "identify", noted)
    decoded = write(wire.metadata("wait", "histogram"), *samples)
    assert (named, sorted(row_kinds(decoded))) == (["wait_count"], ["COUNTER", "NUMBER", "NUMBER"])
