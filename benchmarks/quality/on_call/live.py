"""Is it fit for a pager? A real Prometheus scrapes itself, a node exporter and 45 simulated pods.

Each pod is an HTTP endpoint, and all settings are the defaults but for where results go. The quiet
minutes hold a rollout, a scale-up and a restart of Collective. Then each fault strikes one service.
`python -m benchmarks.quality.on_call.live [QUIET_MINUTES] [--keep FOLDER | --replay FOLDER]`.
"""

import argparse
import json
import sys
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import numpy as np

from benchmarks.quality.on_call.recording import OUTAGE_SECONDS, Recorder, replayed_frames
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.settings import Settings
from collective_services.tools.replay.loop import Loop
from tests.harness.programs import Programs
from tests.harness.receiver import Receiver
from tests.harness.senders import NodeExporter, Prometheus
from tests.harness.simulations.services import (
    FAULTS,
    Event,
    Service,
    disk_free_bytes,
    request_series,
)
from tests.harness.system import System, free_ports

NAMES = ("cart", "search", "login", "billing", "images", "reviews", "stock", "checkout", "orders")
FAULT_SECONDS, BETWEEN_FAULTS_SECONDS, RESOLVE_SECONDS = 360, 30, 240
TYPES = "# TYPE http_requests_total counter\n# TYPE http_request_duration_seconds histogram\n"
CONFIG = """
[focus]
webhook_url = "{}/"
alertmanager_urls = ["http://127.0.0.1:{}"]
[write_back]
url = "http://127.0.0.1:{}/api/v1/write"
"""
QUERIES = (
    "collective:up:expected == up",
    "sum by (job) (rate(http_requests_total[1m]))"
    ' < on (job) collective:traffic:upper{metric="http_requests"}',
)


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
        heap_bytes = 2e8 * (1 - 0.8 * np.exp((self.pod.start - now[0]) / 600))  # as caches fill
        series = [
            *request_series(*self.totals),
            ("db_queries_total", {}, 3 * self.totals[0][0]),
            ("http_requests_in_flight", {}, self.rng.poisson(counts.seconds[0] / seconds)),
            ("process_cpu_seconds_total", {}, self.totals[2] / 10),
            ("process_resident_memory_bytes", {}, self.rng.uniform(1, 1.6) * heap_bytes),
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


def start_alertmanager(programs, port, url):
    shop = {"receiver": "shop", "matchers": ["namespace=shop"]}
    route = {"receiver": "others", "group_by": ["incident_id"], "routes": [shop]}
    receivers = [
        {"name": name, "webhook_configs": [{"url": f"{url}/{name}"}]} for name in ("shop", "others")
    ]
    (file := programs.folder / "alertmanager.yml").write_text(
        json.dumps({"route": route, "receivers": receivers})
    )
    programs.start(
        *("alertmanager", "prometheus-alertmanager", f"--config.file={file}"),
        *(f"--storage.path={programs.folder}/alerts", f"--web.listen-address=127.0.0.1:{port}"),
        "--cluster.listen-address=",
    )


def report_labels(routed, prometheus_port):
    for route in ("shop", "others"):
        firing = [each for each in routed.bodies(f"/{route}") if each["status"] == "firing"]
        namespaces = Counter(each["commonLabels"].get("namespace") for each in firing)
        print(f"Alertmanager's route {route} had alerts of the namespaces {dict(namespaces)}")
    for query in QUERIES:
        url = f"http://127.0.0.1:{prometheus_port}/api/v1/query"
        found = httpx.get(url, params={"query": query}, timeout=60).json()["data"]["result"]
        print(f"{len(found)} series answer {query}")


def run(quiet_seconds, folder):
    start, services, port = None, fleet(quiet_seconds), free_ports(2)

    def clock():
        return time.time() - start

    def parse(body):
        alert = json.loads(body)
        print(f"{clock():.0f} s: {alert['status']} {alert['incident']['story']}", file=sys.stderr)
        return clock(), alert

    end = quiet_seconds + len(FAULTS) * BETWEEN_FAULTS_SECONDS + FAULT_SECONDS + RESOLVE_SECONDS
    endpoints = [Endpoint(service, pod, clock) for service in services for pod in service.pods]
    with (
        Programs(folder) as programs,
        Receiver(parse) as hook,
        Receiver() as routed,
        System(folder, config=CONFIG.format(hook.url, port + 1, port)) as system,
        NodeExporter(folder) as exporter,
        (folder / "requests").open("wb") as file,
        Recorder(system.sensor_url, file) as recorder,
    ):
        start_alertmanager(programs, port + 1, routed.url)
        start, restart_at, targets = time.time(), 0.8 * quiet_seconds, folder / "targets.json"
        (folder / "run.json").write_text(json.dumps([start, quiet_seconds]))
        list_targets(targets, endpoints, 0)
        print(f"The dashboard is at {system.url}", file=sys.stderr)
        with Prometheus(folder, exporter.address, recorder.url, targets_file=targets, port=port):
            while clock() < end:
                list_targets(targets, endpoints, clock())
                if restart_at and clock() > restart_at:
                    threading.Thread(target=restart, args=(system,)).start()
                    restart_at = None
                time.sleep(1)
            report(services, hook.bodies("/"))
            report_labels(routed, port)
        status = system.get("/status")
        print(f"{status['readings']} readings; refused: {status.get('rejected') or 'none'}")
        print(f"warnings: {status['warnings'] or 'none'}")


def replay(folder):
    """Judge a kept run's requests again, in one process."""
    start, quiet_seconds = json.loads((folder / "run.json").read_text())
    loop, alerts = Loop(Settings(focus={"webhook_url": "http://127.0.0.1/"})), []
    for frame in replayed_frames(folder, loop.settings):
        if frame.row_kind[0] == RowKind.TICK:
            loop.tick(frame.arrival[0], after_outage=bool(frame.value[0]))
        else:
            list(loop.feed(frame))
        for _, alert in loop.focus.outbox.waiting("webhook", 10_000)[len(alerts) :]:
            status = "resolved" if alert["incident"]["closed"] else "firing"
            alerts.append((frame.arrival[-1] - start, alert | {"status": status}))
    report(fleet(quiet_seconds), alerts)
    return loop


def restart(system):
    system.stop()
    time.sleep(OUTAGE_SECONDS)
    system.start()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("quiet_minutes", type=float, nargs="?", default=60)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep logs and requests here")
    parser.add_argument("--replay", type=Path, metavar="FOLDER", help="judge a kept run again")
    options = parser.parse_args()
    if options.replay:
        replay(options.replay)
    else:
        with tempfile.TemporaryDirectory() as temporary:
            run(60 * options.quiet_minutes, options.keep or Path(temporary))
