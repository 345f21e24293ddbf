import json
import os
import pkgutil
import signal
import socket
import subprocess
import sys

import httpx
import psutil

from collective_services.tools.cli import PANELS, commands
from tests.harness.system import System, collective, free_ports, wait_for


def pids(system):
    return {service["name"]: service["pid"] for service in system.get("/status")["services"]}


def test_up_restarts_the_dead_keeps_its_data_and_leaves_nothing(tmp_path):
    with System(tmp_path) as system:
        children = psutil.Process(system.process.pid).children()
        sockets = [each for child in children for each in child.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
        system.publish([("readings.a.b", number) for number in range(10)])
        system.wait_for_readings(10)
        killed = pids(system)["comparator"]
        os.kill(killed, signal.SIGKILL)
        system.publish([("readings.a.b", 1)])
        system.wait_for_readings(11)
        assert pids(system)["comparator"] != killed
        assert "serve comparator" in " ".join(psutil.Process(pids(system)["comparator"]).cmdline())

        children = psutil.Process(system.process.pid).children()
        assert (len(children), system.stop(signal.SIGINT)) == (6, 0)
        assert not [child for child in children if child.is_running()]
        system.start()
        assert system.get("/status")["readings"] == 11
        children = psutil.Process(system.process.pid).children()
        assert system.stop(signal.SIGTERM) == 0
        assert not [child for child in children if child.is_running()]


def test_a_taken_port_is_named_with_the_remedy(tmp_path):
    port = free_ports(6)
    with socket.create_server(("127.0.0.1", port + 2)):
        result = collective("up", "--port", port, "--data", tmp_path)
    assert result.returncode == 1
    assert f"port {port + 2}" in result.stderr
    assert "--port" in result.stderr


def test_every_service_has_probes_and_metrics(shared_system):
    status = json.loads(shared_system.collective("status", "--json").stdout)
    assert len({service["pid"] for service in status["services"]}) == 5
    for service in status["services"]:
        wait_for(lambda: httpx.get(service["url"] + "/readyz").is_success)  # noqa: B023
        assert httpx.get(service["url"] + "/healthz").is_success
        assert "collective_shards" in httpx.get(service["url"] + "/metrics").text
    assert "comparator" in shared_system.collective("status").stdout


def test_another_port_than_the_dashboards_is_named_as_the_cause(shared_system):
    result = shared_system.collective("status", "--url", shared_system.sensor_url)
    assert "is it the dashboard's address?" in result.stderr


def test_every_module_of_commands_is_offered():
    found = pkgutil.walk_packages(commands.__path__, f"{commands.__name__}.")
    modules = [each.name.partition(".commands.")[2] for each in found if not each.ispkg]
    assert sorted(name for names in PANELS.values() for name in names) == modules


def test_help_loads_nothing_heavy():
    script = "import sys, collective_ai, collective_services.tools.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "typer" in loaded.split()
    assert not {"numba", "numpy", "nats", "pydantic", "duckdb"} & set(loaded.split())


def test_the_demo_pages_for_its_first_live_fault(tmp_path):
    with System(tmp_path, command="demo") as system:
        changes = lambda: system.stored("INCIDENTS", "incidents.plant1.line2.>")  # noqa: E731
        wait_for(lambda: any(change["paged"] for change in changes()), 100)
        assert "gap " in system.log.read_text()
