"""Real senders into `collective up`: Prometheus, the OpenTelemetry SDK, and Mosquitto."""

import random
import re
import time
from functools import partial

import httpx
import pytest
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from collective_ai.runtime.names import subject_of
from tests.harness.programs import ROOT, run
from tests.harness.senders import Mosquitto, NodeExporter, Prometheus
from tests.harness.system import System, free_ports, wait_for


@pytest.fixture(scope="module")
def mqtt_port():
    return free_ports()


@pytest.fixture(scope="module")
def system(tmp_path_factory, mqtt_port):
    config = f'sensor.mqtt_port = {mqtt_port}\n[[sources]]\nsubject = "factory.>"\n'
    with System(tmp_path_factory.mktemp("system"), config=config) as system:
        yield system


def steady_then_spike():
    rng = random.Random(0)
    return [*(round(rng.gauss(50, 1), 2) for _ in range(200)), 500]


def metric(url, sample):
    found = re.search(rf"^{re.escape(sample)} (\S+)", httpx.get(f"{url}/metrics").text, re.M)
    return float(found[1]) if found else 0


def mosquitto_pub(port, topic, *options, **more):
    run("mosquitto_pub", "-h", "127.0.0.1", "-p", port, "-q", 1, "-t", topic, *options, **more)


def has_spike(system, root):
    return [gap for gap in system.stored("GAPS", f"gaps.{root}.>") if gap["actual"] == 500]


def test_the_opentelemetry_sdk_produces_a_gap(system):
    reader = PeriodicExportingMetricReader(OTLPMetricExporter(f"{system.sensor_url}/v1/metrics"))
    provider = MeterProvider([reader], Resource({"service.name": "shop"}))
    gauge = provider.get_meter("web").create_gauge("queue.length")
    for value in steady_then_spike():
        gauge.set(value)
        provider.force_flush()
    provider.shutdown()
    (gap,) = wait_for(lambda: has_spike(system, "shop"), 30)
    assert (gap["room"], gap["event_type"]) == ("shop/scope=web", "queue.length")


@pytest.mark.parametrize(
    "topic",
    [
        "readings/home/boiler/temp",
        "factory/boiler/temp",
        "readings/10.0.0.7/temp",
        "factory/v1.2/temp",
    ],
)
def test_mosquitto_pub_produces_a_gap(system, mqtt_port, topic):
    mosquitto_pub(mqtt_port, topic, "-l", input="\n".join(map(str, steady_then_spike())) + "\n")
    room = topic.removeprefix("readings/").removesuffix("/temp")
    (gap,) = wait_for(lambda: has_spike(system, subject_of(room)), 30)
    assert (gap["room"], gap["event_type"]) == (room, "temp")


def documented_bridge(mqtt_port, folder):
    page = (ROOT / "docs/sources/mqtt.md").read_text()
    bridge = re.search(r"```\n(connection collective\n.*?)```", page, re.S)[1]
    bridge = bridge.replace("collective.example:1883", f"127.0.0.1:{mqtt_port}")
    return f"user root\npersistence true\npersistence_location {folder}/\n{bridge}"


def bridge_state(port):
    topic = ["-t", "collective/bridge", "-C", 1, "-W", 10]
    return run("mosquitto_sub", "-h", "127.0.0.1", "-p", port, *topic).strip()


def test_the_documented_bridge_counts_a_retained_value_once(system, mqtt_port, tmp_path):
    config = documented_bridge(mqtt_port, tmp_path)
    (comparator,) = (
        s["url"] for s in system.get("/status")["services"] if s["name"] == "comparator"
    )
    judged = partial(metric, comparator, 'collective_readings_total{room="factory/tank"}')
    dropped = partial(metric, system.sensor_url, 'collective_skipped_total{reason="retained"}')
    with Mosquitto(tmp_path, config) as broker:
        # A value that is published while the bridge connects is sent twice.
        wait_for(lambda: bridge_state(broker.port) == "1", 30)
        mosquitto_pub(broker.port, "factory/tank/level", "-r", "-m", 7)
        wait_for(judged, 30)
        for repeats in (1, 2):
            broker.stop()
            broker.start()
            wait_for(lambda repeats=repeats: dropped() == repeats, 30)
        mosquitto_pub(broker.port, "factory/tank/level", "-r", "-m", 7)
        wait_for(lambda: judged() >= 2, 30)
    time.sleep(2)
    assert (judged(), dropped()) == (2, 2)


def test_a_retained_value_is_not_new_after_a_restart_or_under_readings(tmp_path):
    port, topics = free_ports(), ("factory/tank/level", "readings/tank/level")
    config = f'sensor.mqtt_port = {port}\n[[sources]]\nsubject = "factory.>"\n'
    bridge = documented_bridge(port, tmp_path) + "topic readings/# out 1\n"
    with (
        System(tmp_path / "system", config=config) as system,
        Mosquitto(tmp_path, bridge) as broker,
    ):
        for topic in topics:
            mosquitto_pub(broker.port, topic, "-r", "-m", 7)
        system.wait_for_readings(2, 30)
        time.sleep(2)  # What is published as the bridge first connects can come twice.
        before = system.get("/status")
        broker.stop()
        system.stop()
        system.start()
        broker.start()
        system.wait_for_readings(before["readings"] + 2, 30)
        assert system.get("/status")["judged"] == before["judged"]


def pages_of_up(system):
    incidents = system.stored("INCIDENTS", "incidents.node.>")
    of_up = [each for each in incidents if "up" in (m["event_type"] for m in each["members"])]
    return {each["incident_id"] for each in of_up if each["paged"]}


@pytest.mark.timeout(480)
def test_a_prometheus_target_that_goes_down_is_one_gap_and_pages_once(system, tmp_path):
    before = system.get("/status")["readings"]
    with (
        NodeExporter(tmp_path) as exporter,
        Prometheus(tmp_path, exporter.address, system.sensor_url, scrape_seconds=1),
    ):
        system.wait_for_readings(before + 35_000, 300)  # some 500 series, past their warm-up
        earlier = len(system.stored("GAPS", "gaps.node.>"))
        exporter.stop()
        wait_for(lambda: any(g["kind"] == "invalid" for g in system.stored("GAPS", "gaps.node.>")))
        # Two minutes, in which every other series would be missed had it not been retired.
        wait_for(lambda: pages_of_up(system), 150)
        gaps = system.stored("GAPS", "gaps.node.>")[earlier:]
    absent = [(g["room"], g["event_type"]) for g in gaps if g["kind"] in ("invalid", "silent")]
    assert absent == [(f"node/{exporter.address}", "up")]
    assert len(pages_of_up(system)) == 1
    assert "collective_rejected_total{" not in httpx.get(f"{system.sensor_url}/metrics").text
