"""Runs docker-compose.yml's containers as plain processes, since there may be no Docker engine.

Commands, variables and mounted files are the compose file's own. Only where things are changes:
a mount becomes a folder, and a container's address becomes a free port on loopback.
"""

import json
import os
import re
import shutil
from pathlib import Path

import httpx
import yaml

from collective_ai.runtime.nats.layout import SERVICES
from tests.harness.programs import ROOT, run
from tests.harness.system import COLLECTIVE, free_ports, wait_for

PORTS = dict.fromkeys(SERVICES, 8470) | {"nats": 4222, "prometheus": 9090, "alertmanager": 9093}


class Composed:
    def __init__(self, programs, **variables):
        self._programs = programs
        command = ("docker-compose", "--profile=*", "config", "--format=json")
        self.services = json.loads(run(*command, cwd=ROOT, env=os.environ | variables))["services"]
        self.ports = {name: free_ports() for name in PORTS}
        self.secrets = self.make_secrets()
        self.http = httpx.Client(
            base_url=self.url("focus"),
            headers={"Authorization": f"Bearer {self.secrets['token']}"},
            timeout=30,
        )

    def url(self, name):
        return f"{'nats' if name == 'nats' else 'http'}://127.0.0.1:{self.ports[name]}"

    def make_secrets(self):
        command = self._words("secrets", self.services["secrets"]["entrypoint"])
        shown = run(*command, "show", env=self._environment("secrets"))
        return dict(line.split() for line in shown.splitlines())

    def start_nats(self):
        command = self._words("nats", self.services["nats"]["command"])
        config = self._root("nats") / "etc/nats/server.conf"
        text = config.read_text().replace("0.0.0.0:", "nats:").replace("8222", str(free_ports()))
        config.write_text(self._moved("nats", text))
        mqtt = config.parent / "secrets/mqtt.conf"
        mqtt.write_text(self._moved("nats", mqtt.read_text()))
        self._programs.start("nats", *command)
        wait_for(lambda: "Server is ready" in self._programs.log("nats"), 20)

    def start_services(self):
        for name in SERVICES:
            self.start(name, COLLECTIVE_HTTP__PORT=str(self.ports[name]))
        wait_for(lambda: self.http.get("/api/v1/status").json().get("ready"))

    def start(self, name, **variables):
        command = (*COLLECTIVE, *self.services[name]["command"])
        return self._programs.start(name, *command, variables=self._environment(name) | variables)

    def run(self, name, *arguments):
        """As `docker compose run` would."""
        return run(*COLLECTIVE, *arguments, env=self._environment(name))

    def start_alertmanager(self):
        self._start_debians("alertmanager", "prometheus-alertmanager")

    def start_prometheus(self, interval):
        """Its DNS discovery is replaced by the targets that it would find."""
        path = self._root("prometheus") / "etc/prometheus/prometheus.yml"
        config = yaml.safe_load(path.read_text())
        config["global"] = {"scrape_interval": interval, "evaluation_interval": interval}
        (job,) = config["scrape_configs"]
        (dns,) = job.pop("dns_sd_configs")
        job["static_configs"] = [
            {"targets": [f"{name}:{dns['port']}"], "labels": {"__meta_dns_name": name}}
            for name in dns["names"]
        ]
        path.write_text(self._moved("prometheus", yaml.safe_dump(config)))
        self._start_debians("prometheus", "prometheus")

    def healthcheck(self, name):
        test = self.services[name]["healthcheck"]["test"][1:]
        return [word.replace(str(PORTS[name]), str(self.ports[name])) for word in test]

    def _start_debians(self, name, program):
        command = self._words(name, self.services[name]["command"])
        self._programs.start(
            name, program, *command, f"--web.listen-address=127.0.0.1:{self.ports[name]}"
        )
        wait_for(lambda: httpx.get(f"{self.url(name)}/-/ready").is_success)

    def _root(self, name):
        """A folder that holds what the container has mounted."""
        root = self._programs.folder / name
        for mount in [] if root.exists() else self.services[name]["volumes"]:
            target = root / mount["target"].lstrip("/")
            target.parent.mkdir(parents=True, exist_ok=True)
            if mount["type"] == "volume":
                volume = self._programs.folder / "volumes" / mount["source"]
                volume.mkdir(parents=True, exist_ok=True)
                target.symlink_to(volume)
            else:
                copy = shutil.copytree if Path(mount["source"]).is_dir() else shutil.copy
                copy(mount["source"], target)
        return root

    def _moved(self, name, text):
        tops = "|".join({each["target"].split("/")[1] for each in self.services[name]["volumes"]})
        text = re.sub(rf"(?<![\w/])(?=/({tops})\b)", str(self._root(name)), text)
        for host, port in PORTS.items():
            text = text.replace(f"{host}:{port}", f"127.0.0.1:{self.ports[host]}")
        return text.replace("0.0.0.0", "127.0.0.1")

    def _words(self, name, words):
        return [self._moved(name, word) for word in words]

    def _environment(self, name):
        given = self.services[name].get("environment", {}).items()
        return os.environ | {key: self._moved(name, value) for key, value in given if value}
