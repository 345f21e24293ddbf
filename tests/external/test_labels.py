"""Labels from a real Prometheus, on to a real Alertmanager's routes and back to that Prometheus."""

import json
import random
from types import SimpleNamespace

import httpx
import pytest
import yaml
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from tests.harness.programs import ROOT
from tests.harness.receiver import Receiver
from tests.harness.system import System, free_ports, wait_for

CONFIG = """
[focus]
alertmanager_urls = ["http://{alertmanager}"]
dashboard_url = "https://collective.example"
[write_back]
url = "http://{prometheus}/api/v1/write"
[rooms.'queue_depth{{namespace=~"shop|pay"}}']
upper_limit = 100
write_back = true
runbook_url = "https://wiki.example/queues"
"""
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/forecasts.json").read_text())


def start_alertmanager(programs, address, url):
    def template(name):
        return f'{{{{ template "collective.{name}" . }}}}'

    fields = {"title": "slack.title", "text": "slack.text", "title_link": "link"}
    fields |= {"fallback": "title", "pretext": "text"}
    slack = {key: template(name) for key, name in fields.items()}
    slack |= {"api_url": f"{url}/slack", "send_resolved": True}
    shop = {"receiver": "shop", "matchers": ["namespace=shop", "severity=critical"]}
    waits = {"group_by": ["incident_id"], "group_wait": "0s", "group_interval": "1s"}
    config = {
        "templates": [str(ROOT / "deploy/alertmanager/collective.tmpl")],
        "route": {"receiver": "others", **waits, "routes": [shop]},
        "receivers": [
            {"name": "others", "webhook_configs": [{"url": f"{url}/others"}]},
            {"name": "shop", "webhook_configs": [{"url": f"{url}/shop"}], "slack_configs": [slack]},
        ],
    }
    (file := programs.folder / "alertmanager.yml").write_text(yaml.safe_dump(config))
    programs.start(
        *("alertmanager", "prometheus-alertmanager", f"--config.file={file}"),
        *(f"--storage.path={programs.folder}/alerts", f"--web.listen-address={address}"),
        "--cluster.listen-address=",
    )


def start_prometheus(programs, address, target, sensor_url):
    static = [{"targets": [target]}]
    config = {
        "global": {"scrape_interval": "500ms"},
        "scrape_configs": [{"job_name": "queues", "static_configs": static}],
        "remote_write": [
            {"url": f"{sensor_url}/api/v1/write", "queue_config": {"batch_send_deadline": "500ms"}}
        ],
    }
    (file := programs.folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    programs.start(
        *("prometheus", "prometheus", f"--config.file={file}", f"--web.listen-address={address}"),
        *(f"--storage.tsdb.path={programs.folder}/tsdb", "--web.enable-remote-write-receiver"),
        "--storage.remote.flush-deadline=1s",
    )


@pytest.fixture(scope="module")
def site(programs):
    levels, noise, registry = (
        {"shop": 20, "pay": 20, "dev": 20},
        random.Random(1),
        CollectorRegistry(),
    )
    depth = Gauge("queue_depth", "", ["namespace", "queue"], registry=registry)
    for name in levels:
        depth.labels(name, "<!channel>").set_function(
            lambda name=name: noise.gauss(levels[name], 1)
        )
    exporter, _ = start_http_server(free_ports(), "127.0.0.1", registry)
    target = f"127.0.0.1:{exporter.server_port}"
    addresses = {name: f"127.0.0.1:{free_ports()}" for name in ("alertmanager", "prometheus")}

    def query(expression):
        url = f"http://{addresses['prometheus']}/api/v1/query"
        answer = httpx.get(url, params={"query": expression}).raise_for_status()
        return answer.json()["data"]["result"]

    config = CONFIG.format(**addresses)
    with Receiver() as routed, System(programs.folder, "--no-refit", config=config) as system:
        routed.reply = b"ok"
        start_alertmanager(programs, addresses["alertmanager"], routed.url)
        start_prometheus(programs, addresses["prometheus"], target, system.sensor_url)
        wait_for(lambda: query("count_over_time(collective:queue_depth:upper[5m]) > 20"), 120)
        yield SimpleNamespace(
            levels=levels, query=query, routed=routed, system=system, target=target
        )
    exporter.shutdown()


def test_the_band_answers_a_query_beside_its_metric(site):
    inside = "collective:queue_depth:lower < queue_depth < collective:queue_depth:upper"
    wait_for(lambda: len(site.query(inside)) == 2, 30)
    for each in site.query("collective:queue_depth:expected - 20"):
        assert abs(float(each["value"][1])) < 3
        assert each["metric"].keys() == {"job", "instance", "namespace", "queue"}
    assert site.query("collective:up:expected == up")
    assert not site.system.get("/status")["warnings"]


def test_nothing_feeds_back(site):
    assert site.system.get("/series", q="collective:")["total"] == 0
    assert not site.query('{__name__=~"collective:collective.*"}')
    counters = httpx.get(f"{site.system.sensor_url}/metrics").text
    assert 'collective_skipped_total{reason="excluded"}' in counters  # So they did come.


def test_the_dashboards_queries_have_data(site):
    chosen = {"${metric:raw}": "queue_depth", "${job:regex}": "queues", "${instance:regex}": ".*"}
    for target in (each for panel in DASHBOARD["panels"] for each in panel["targets"]):
        expression = target["expr"]
        for variable, value in chosen.items():
            expression = expression.replace(variable, value)
        assert len(site.query(expression)) == 2


def test_an_alert_is_routed_by_its_namespace(site):
    def told(path, count):
        return wait_for(lambda: site.routed.bodies(path)[count - 1 :], 90, path)[0]

    site.levels["shop"] = 500
    labels = told("/shop", 1)["commonLabels"]
    assert (labels["job"], labels["instance"]) == ("queues", site.target)
    assert not site.routed.bodies("/others")
    site.levels["pay"] = 500
    assert told("/others", 1)["commonLabels"]["namespace"] == "pay"

    [page] = told("/slack", 1)["attachments"]
    assert page["fallback"].startswith(f"[Critical] {labels['room']}: queue_depth read")
    assert "&lt;!channel&gt;" in page["title"]
    assert "<!channel>" not in page["title"] + page["text"]
    assert "<https://wiki.example/queues|Runbook>" in page["text"]
    assert page["title_link"] == f"https://collective.example/#/incidents/{labels['incident_id']}"
    assert "Runbook: https://wiki.example/queues" in page["pretext"]

    site.levels["shop"] = 20
    resolved = told("/shop", 2)
    assert (resolved["status"], resolved["commonLabels"]) == ("resolved", labels)
    assert told("/slack", 2)["attachments"][0]["title"].startswith("[Resolved] queues/")
