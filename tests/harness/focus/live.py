"""A real focus process on a real server, fed through its log, and a receiver for its alerts."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx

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
        publish(self.nats_url, [("collective.results.test", {"events": entries})])
        assert self.get("/changes", after=version)["version"] > version


class Receiver(HTTPServer):
    """Keeps the bodies that it accepts. While `status` is an error, it only counts."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.status, self.refused, self.posts = 200, 0, []
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def bodies(self, path):
        return [body for posted_to, _, body in self.posts if posted_to == path]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.status
        if status == 200:
            self.server.posts.append((self.path, self.headers, body))
        else:
            self.server.refused += 1
        self.send_response(status)
        self.end_headers()

    def log_message(self, *_):
        pass
