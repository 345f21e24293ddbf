"""A real focus process on a real server, fed through its log."""

import httpx

from collective_ai.runtime.nats.results_log import results_entry
from tests.harness.system import Replica, publish, wait_for


class LiveFocus(Replica):
    def __init__(self, server, folder, **settings):
        super().__init__("focus", server.url, folder, **settings)
        self.nats_url = server.url
        self.http = httpx.Client(base_url=f"{self.url}/api/v1", timeout=30)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def feed(self, *entries):
        """Append to the log as the comparator does, and wait until something is published."""
        version = wait_for(lambda: self.get("/changes"))["version"]
        publish(self.nats_url, [("collective.results.test", results_entry(entries))])
        assert self.get("/changes", after=version)["version"] > version
