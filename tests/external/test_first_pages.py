"""The three paths of docs/start, run as they are written, apart from their addresses."""

import re
import sys

import pytest

from tests.external.alertmanager import start_alertmanager
from tests.harness.focus.services import Mailbox
from tests.harness.programs import ROOT, Programs, run
from tests.harness.receiver import Receiver
from tests.harness.senders import NodeExporter, Prometheus
from tests.harness.system import System, free_ports, variables_for, wait_for, wait_for_port


def block(path, language, holding=""):
    page = (ROOT / f"docs/start/{path}.md").read_text()
    return next(b for b in re.findall(rf"```{language}\n(.*?)```", page, re.S) if holding in b)


@pytest.fixture(scope="module")
def mail():
    with Mailbox() as mail:
        yield mail


@pytest.fixture(scope="module")
def routed():
    with Receiver() as routed:
        yield routed


@pytest.fixture(scope="module")
def mqtt_port():
    return free_ports()


@pytest.fixture(scope="module")
def system(tmp_path_factory, mail, routed, mqtt_port):
    folder, port = tmp_path_factory.mktemp("system"), free_ports()
    plant = block("plant", "toml").replace("1883", str(mqtt_port))
    config = block("sre", "toml").replace("9093", str(port))
    config += re.sub(r"mailto://[^\"]*", mail.apprise_url, plant)
    with Programs(folder) as programs:
        start_alertmanager(programs, f"127.0.0.1:{port}", routed.url)
        wait_for_port(port)
        with System(folder, config=config) as system:
            yield system


def variables(system):
    return variables_for({"nats__url": system.nats_url, "http__port": system.port})


def test_an_sre_gets_a_test_alert_and_sees_the_targets(system, routed, tmp_path):
    assert system.collective("alerts", "test", "--config", system.config).returncode == 0
    wait_for(lambda: routed.bodies("/notify"), 30)
    with (
        NodeExporter(tmp_path) as target,
        Prometheus(tmp_path, target.address, system.sensor_url, 1),
    ):
        wait_for(lambda: system.get("/series", q="node_load1")["total"], 60)
        assert target.address in system.collective("series", "node_load1").stdout


def test_a_plant_engineer_is_mailed_about_a_warm_bearing(system, mail, mqtt_port):
    script = block("plant", "sh", "mosquitto_pub")
    script = script.replace("mosquitto_pub", f"mosquitto_pub -h 127.0.0.1 -p {mqtt_port}")
    run("bash", "-ec", script, env=variables(system))
    wait_for(lambda: any("Bearing temperature read 75" in title for title, _ in mail.messages))


def test_an_agents_miss_pages(system):
    output = run(sys.executable, "-c", block("agents", "python"), env=variables(system), timeout=60)
    outcome, headline = output.splitlines()
    assert outcome.startswith("miss") and "backlog" in headline
    record = run("bash", "-ec", block("agents", "sh"), env=variables(system))
    assert "shop/orders" in record
