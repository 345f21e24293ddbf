"""Is it fit for a pager? A real Prometheus scrapes itself, a node exporter and 45 simulated pods.

Each pod is an HTTP endpoint, and all settings are the defaults but for a webhook. The quiet minutes
hold a rollout, a scale-up and a restart of Collective. Then each fault strikes one service.
`python -m benchmarks.quality.on_call.live [QUIET_MINUTES]`.
"""

import json
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np

from tests.harness.receiver import Receiver
from tests.harness.senders import NodeExporter, Prometheus
from tests.harness.simulations.services import (
    FAULTS,
    Event,
    Service,
    disk_free_bytes,
    request_series,
)
from tests.harness.system import System

NAMES = ("cart", "search", "login", "billing", "images", "reviews", "stock", "checkout", "orders")
FAULT_SECONDS, BETWEEN_FAULTS_SECONDS, RESOLVE_SECONDS, OUTAGE_SECONDS = 360, 30, 200, 45
TYPES = "# TYPE http_requests_total counter\n# TYPE http_request_duration_seconds histogram\n"


class Endpoint(HTTPServer):
    def __init__(self, service, pod, clock):
        super().__init__(("127.0.0.1", 0), Metrics)
        self.service, self.pod, self.clock = service, pod, clock
        self.rng, self.time, self.totals = np.random.default_rng(self.server_port), None, (0, 0, 0)
        threading.Thread(target=self.serve_forever, args=(5,), daemon=True).start()

    def exposition(self):
        """None while the pod does not answer."""
        now = np.array([self.clock()])
        seconds, self.time = now[0] - (self.time or now[0] - 15), now[0]
        if not self.service.answers_scrape(self.pod, now)[0]:
            return None
        counts = self.service.counts(self.pod, now, seconds, self.rng)
        self.totals = [total + more[0] for total, more in zip(self.totals, counts, strict=True)]
        series = [
            *request_series(*self.totals),
            ("db_queries_total", {}, 3 * self.totals[0][0]),
            ("http_requests_in_flight", {}, self.rng.poisson(counts.seconds[0] / seconds)),
            ("process_cpu_seconds_total", {}, self.totals[2] / 10),
            ("go_goroutines", {}, self.rng.poisson(40)),
        ]
        if self.pod is self.service.pods[0]:
            free = disk_free_bytes(now, self.service.events, self.rng)[0]
            series.append(("node_filesystem_avail_bytes", {}, free))
        return TYPES + "".join(_line(*each) for each in series if not np.isnan(each[2]))


def _line(metric, labels, value):
    pairs = ",".join(f'{name}="{text}"' for name, text in labels.items())
    return f"{metric}{{{pairs}}} {float(value)}\n"


class Metrics(BaseHTTPRequestHandler):
    def do_GET(self):
        if text := self.server.exposition():
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def fleet(quiet_seconds):
    services = [Service(name, np.random.default_rng(n)) for n, name in enumerate(NAMES)]
    for number, service in enumerate(services):
        service.rate, service.median_seconds = 60 + 30 * number, 0.03 + 0.015 * number
        service.error_ratio = 0.001 * (number % 2)
        service.scale_to(5, -3600.0)
    services[-1].roll_out(0.35 * quiet_seconds)
    services[-2].scale_to(10, 0.6 * quiet_seconds)
    for number, (kind, service) in enumerate(zip(FAULTS, services, strict=False)):
        start = quiet_seconds + number * BETWEEN_FAULTS_SECONDS
        pod = service.pods[2].name if kind in ("slow_pod", "down") else ""
        service.events.append(Event(kind, start, start + FAULT_SECONDS, pod))
    return services


def list_targets(path, endpoints, now):
    targets = [
        {
            "targets": [f"127.0.0.1:{each.server_port}"],
            "labels": {"job": each.service.name, "namespace": "shop", "pod": each.pod.name},
        }
        for each in endpoints
        if each.pod.start <= now < each.pod.end
    ]
    if not path.exists() or json.loads(path.read_text()) != targets:
        path.with_suffix(".new").write_text(json.dumps(targets))
        path.with_suffix(".new").replace(path)


def report(services, alerts):
    firing = [(at, body["incident"]) for at, body in alerts if body["status"] == "firing"]
    ended = {b["incident"]["incident_id"]: at for at, b in alerts if b["status"] == "resolved"}
    for service in (each for each in services if each.events):
        [fault] = service.events
        own = [p for p in firing if p[0] > fault.start and p[1]["room"].startswith(service.name)]
        firing = [page for page in firing if page not in own]
        print(f"{fault.kind}: {len(own)} pages")
        for at, incident in own:
            text, end = (
                f"{incident['room']}: {incident['headline']}",
                ended.get(incident["incident_id"]),
            )
            is_named = fault.pod in text and any(words in text for words in FAULTS[fault.kind])
            resolved = f"resolved {end - fault.end:.0f} s after its end" if end else "NOT resolved"
            named = "named" if is_named else "NOT named"
            print(f"  after {at - fault.start:.0f} s, {named}, {resolved}: {text}")
    for label, is_node in (("this machine's node exporter", True), ("all else", False)):
        pages = [page for page in firing if page[1]["room"].startswith("node") == is_node]
        print(f"{label}: {len(pages)} pages")
        for at, incident in pages:
            print(f"  at {at:.0f} s: {incident['room']}: {incident['headline']}")


def main(quiet_minutes=60.0):
    quiet_seconds, start = 60 * quiet_minutes, None

    def clock():
        return time.monotonic() - start

    def parse(body):
        alert = json.loads(body)
        print(f"{clock():.0f} s: {alert['status']} {alert['incident']['story']}", file=sys.stderr)
        return clock(), alert

    services = fleet(quiet_seconds)
    end = quiet_seconds + len(FAULTS) * BETWEEN_FAULTS_SECONDS + FAULT_SECONDS + RESOLVE_SECONDS
    endpoints = [Endpoint(service, pod, clock) for service in services for pod in service.pods]
    with (
        tempfile.TemporaryDirectory() as name,
        Receiver(parse) as hook,
        System(folder := Path(name), config=f'[focus]\nwebhook_url = "{hook.url}/"') as system,
        NodeExporter(folder) as exporter,
    ):
        start, restart_at, targets = time.monotonic(), 0.8 * quiet_seconds, folder / "targets.json"
        list_targets(targets, endpoints, 0)
        print(f"The dashboard is at {system.url}", file=sys.stderr)
        with Prometheus(folder, exporter.address, system.sensor_url, targets_file=targets):
            while clock() < end:
                list_targets(targets, endpoints, clock())
                if restart_at and clock() > restart_at:
                    system.stop()
                    time.sleep(OUTAGE_SECONDS)
                    system.start()
                    restart_at = None
                time.sleep(1)
        status = system.get("/status")
        print(f"{status['readings']} readings; refused: {status.get('rejected') or 'none'}")
        report(services, hook.bodies("/"))


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
