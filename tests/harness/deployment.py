"""A deployment of separately started replicas, on one nats-server or a cluster of three."""

import asyncio
import json
import signal
from contextlib import ExitStack

import httpx
import nats

from collective_ai.runtime.nats.layout import SERVICES
from tests.harness.system import NatsServer, Replica, free_ports, stored, wait_for


class Deployment(ExitStack):
    """Settings are named as variables are: `learner__refit=False`."""

    def __init__(self, folder, cluster_program=None, **settings):
        super().__init__()
        self.folder, self.settings = folder, settings
        self.servers = self._cluster(cluster_program) if cluster_program else [self._server("nats")]
        self.nats_url = ",".join(server.url for server in self.servers)
        self.replicas = []
        self.http = self.enter_context(httpx.Client())
        self.callback(self._kill_replicas)

    def start(self, names=SERVICES):
        for name in names:
            self.add(name)
        self.wait_until_ready()
        return self

    def add(self, name):
        self.replicas.append(Replica(name, self.nats_url, self.folder, **self.settings))
        return self.replicas[-1]

    def remove(self, replica, number=signal.SIGTERM):
        self.replicas.remove(replica)
        return replica.stop(number)

    def named(self, name):
        return [replica for replica in self.replicas if replica.name == name]

    def status(self):
        reply = self.http.get(f"{self.named('focus')[-1].url}/api/v1/status", timeout=5)
        return reply.raise_for_status().json()

    def wait_until_ready(self):
        wait_for(lambda: self.status()["ready"], 200, "the deployment to be ready")

    def wait_for_readings(self, count, seconds=200):
        wait_for(lambda: self.status()["readings"] >= count, seconds, f"{count} readings")

    def stored(self, stream):
        return [json.loads(message.data) for message in stored(self.nats_url.split(","), stream)]

    def api(self, endpoint, body=None):
        async def call():
            async with await nats.connect(self.nats_url.split(",")) as client:
                data = json.dumps(body).encode() if body else b""
                return json.loads((await client.request(f"$JS.API.{endpoint}", data, 5)).data)

        return asyncio.run(call())

    def _server(self, name, *options):
        return self.enter_context(NatsServer(self.folder / name, *options))

    def _cluster(self, program):
        self.settings["nats__replicas"] = 3
        first = free_ports(3)
        routes = ", ".join(f"nats://127.0.0.1:{first + node}" for node in range(3))
        cluster = "cluster {{ name: test, listen: 127.0.0.1:{}, routes: [{}] }}"
        return [
            self._server(f"nats{node}", cluster.format(first + node, routes), None, program)
            for node in range(3)
        ]

    def _kill_replicas(self):
        for replica in self.replicas:
            replica.stop(signal.SIGKILL)
