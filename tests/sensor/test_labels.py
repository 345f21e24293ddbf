"""Every reading that comes of a labelled sample has labels, whatever is derived on the way."""

import pytest

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.labels import labels_of
from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import NamingSettings
from collective_services.sensor.naming.prometheus import PrometheusSeries
from collective_services.sensor.naming.samples import decode_sample
from tests.harness.sensor import wire
from tests.harness.sensor.wire import NOW, HttpPath, series

SHOP = {"job": "api", "namespace": "shop"}
POD = SHOP | {"pod": "api-7d9f8c6b54-x2k4q", "instance": "10.0.0.1:80"}
LONG = {"container": "c" * 150}
TIMED = "http_request_duration_seconds"


def labels_in(decoded):
    """By event type. Each has one series here."""
    frame, found = decoded.frame, {}
    for row in (frame.row_kind < RowKind.STALE).nonzero()[0]:
        room, event_type = split_name(frame.name(row))
        found[event_type] = labels_of(room, frame.label_text(row))
    return found


def after_scrapes(**naming):
    path, found = HttpPath(Settings(sensor={"prometheus": naming})), {}
    for number in range(1, 13):
        path.arrival = ts = NOW + 10 * number
        parts = [
            series("up", [(ts, 1)], **POD, replica="a"),
            series("queue_depth", [(ts, 3)], **POD, **LONG, replica="a"),
            series(f"{TIMED}_bucket", [(ts, 900 * number)], **POD, le="0.1"),
            series(f"{TIMED}_bucket", [(ts, 1000 * number)], **POD, le="+Inf"),
            series(f"{TIMED}_sum", [(ts, 50 * number)], **POD),
            series(f"{TIMED}_count", [(ts, 1000 * number)], **POD),
        ]
        for event_type, labels in labels_in(path.remote_write(wire.write_request(*parts))).items():
            assert found.setdefault(event_type, labels) == labels
    return found


@pytest.mark.parametrize("fold_pods", [False, True])
def test_remote_write(fold_pods):
    found = after_scrapes(fold_pods=fold_pods, drop_labels=["replica"])
    own = SHOP | {"pod": "api"} if fold_pods else POD
    assert found["up"] == found[f"{TIMED}_mean"] == found[f"{TIMED}_count"] == own
    assert found["queue_depth"] == own | LONG
    assert found["traffic"] == found["latency_p99"] == SHOP | {"workload": "api", "metric": TIMED}


def test_a_room_in_front_changes_no_label():
    identity = PrometheusSeries(NamingSettings()).identify(
        {"__name__": f"{TIMED}_count", **POD}, "a/b/"
    )
    sample = decode_sample(identity.sample)
    assert labels_of(split_name(identity.name)[0], identity.label_text) == POD
    assert labels_of(split_name(sample.mean_name)[0], sample.label_text) == POD
    assert labels_of(sample.feed.workload, sample.feed.label_text) == SHOP | {"workload": "api"}


def test_otlp_keeps_lasting_attributes_under_prometheus_names():
    point = {"asDouble": 1.0, "attributes": wire.attributes(**{"http.route": "/cart"})}
    resource = {"service.instance.id": "web-1", "k8s.namespace.name": "eu", "process.pid": "7"}
    request = wire.otlp_request(wire.otlp_metric("load", "gauge", (NOW, point)), **resource)
    assert labels_in(HttpPath().otlp(request))["load"] == {
        "service_name": "shop",
        "service_instance_id": "web-1",
        "k8s_namespace_name": "eu",
        "http_route": "/cart",
    }
