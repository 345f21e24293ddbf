"""Prometheus, with the shipped configuration, watching the compose file's demo."""

import inspect
import json
import math
import re

import httpx
import pytest

from collective_ai.runtime.nats.layout import SERVICES
from collective_ai.runtime.telemetry import metrics
from tests.external.composed import Composed
from tests.harness.programs import ROOT, run
from tests.harness.system import publish, wait_for

PANELS = {
    f"{path.stem}: {panel['title']}": panel
    for path in sorted((ROOT / "deploy/grafana/dashboards").glob("*.json"))
    if path.stem != "forecasts"  # It shows what is written back: see test_labels.py.
    for panel in json.loads(path.read_text())["panels"]
}


@pytest.fixture(scope="module")
def prometheus(programs):
    composed = Composed(programs)
    composed.start_nats()
    composed.start_alertmanager()
    composed.start_services()
    composed.start_prometheus(interval="1s")
    composed.start("fleet")
    as_publisher = composed.url("nats").replace(
        "//", f"//publisher:{composed.secrets['publisher']}@"
    )
    publish(as_publisher, [("readings.plant1.heat", b"{not json")])
    with httpx.Client(base_url=f"{composed.url('prometheus')}/api/v1") as client:
        yield client


def samples(prometheus, query):
    answer = prometheus.get("/query", params={"query": query}).json()
    assert answer["status"] == "success", answer
    return [each for each in answer["data"]["result"] if math.isfinite(float(each["value"][1]))]


def test_the_rules_and_configuration_are_sound():
    run("promtool", "test", "rules", ROOT / "tests/external/rules_test.yml")
    run("amtool", "check-config", ROOT / "deploy/alertmanager/alertmanager.yml")


def test_every_metric_that_is_asked_for_is_declared():
    declared = re.findall(r'"(collective_\w+)"', inspect.getsource(metrics))
    asked = (ROOT / "deploy/prometheus/rules.yml").read_text() + json.dumps(PANELS)
    names = re.findall(r"(?<!:)\b(collective_\w+?)(?:_total|_bucket)?\b", asked)
    assert names and set(names) <= set(declared)


def test_every_service_is_scraped(prometheus):
    def scraped():
        return {each["metric"]["service"] for each in samples(prometheus, "up == 1")}

    wait_for(lambda: scraped() == set(SERVICES))
    assert wait_for(lambda: prometheus.get("/alertmanagers").json()["data"]["activeAlertmanagers"])


@pytest.mark.parametrize("title", PANELS)
def test_a_grafana_panel_has_data(prometheus, title):
    paged = wait_for(lambda: samples(prometheus, "collective_pages_total"), 200, "a page")
    site = paged[0]["metric"]["room"].split("/")[0]
    for target in PANELS[title]["targets"]:
        query = target["expr"].replace("${room:regex}", site).replace("$__rate_interval", "1m")
        found = wait_for(lambda query=query: samples(prometheus, query), 90, query)
        for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
            assert all(label in each["metric"] for each in found)


def test_no_service_needed_more_than_its_nats_user_may(prometheus, programs):
    wait_for(
        lambda: len(samples(prometheus, "sum by (service) (collective_checkpoints_total)")) == 5
    )
    assert "Violation" not in programs.log("nats")
