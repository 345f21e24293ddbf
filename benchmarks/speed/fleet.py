"""What Prometheus and OpenTelemetry send of a cluster: request histograms, counters and gauges.

A workload has five pods and a node, and gives about 1,500 Prometheus series. Over half are buckets.
"""

import zlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tests.harness.sensor import wire

SCRAPE_SECONDS = 15
PODS, CPUS = 5, 16
BOUNDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10]
BUCKET_SHARES = np.array([5, 20, 35, 22, 10, 5, 2, 0.7, 0.2, 0.07, 0.02, 0.01]) / 100
# A route, its method and status, and its requests a second at one pod.
ROUTES = [
    (f"/api/v2/{route}", method, code, rate * share)
    for route, method, rate in [
        ("items", "GET", 40),
        ("items/{id}", "GET", 25),
        ("orders", "POST", 6),
        ("search", "GET", 12),
        ("session", "PUT", 2),
    ]
    for code, share in [("200", 1), ("404", 0.01), ("500", 0.001)][: 3 if rate > 20 else 2]
]
MODES = ["idle", "user", "system", "iowait", "irq", "softirq", "nice", "steal"]
_POD_LETTERS = list("bcdfghjklmnpqrstvwxz2456789")


class Metric(NamedTuple):
    name: str
    kind: str  # gauge, counter or histogram
    labels: dict[str, str]
    rate: float  # a second, or a gauge's level


class Target(NamedTuple):
    labels: dict[str, str]
    offset_seconds: float
    metrics: list[Metric]


def targets(workloads):
    rng, found = np.random.default_rng(0), []
    for number in range(workloads):
        shared = {"cluster": "prod-eu-west-1", "namespace": f"team-{number % 4}"}
        template = "".join(rng.choice(_POD_LETTERS, 10))
        for pod in range(PODS):
            name = f"service{number}-{template}-{''.join(rng.choice(_POD_LETTERS, 5))}"
            own = {"pod": name, "instance": f"10.42.{number}.{pod}:8080", "container": "server"}
            labels = shared | own | {"job": f"service{number}"}
            found.append(Target(labels, rng.uniform(0, SCRAPE_SECONDS), _pod_metrics()))
        labels = shared | {"job": "node-exporter", "instance": f"node-{number}.internal:9100"}
        found.append(Target(labels, rng.uniform(0, SCRAPE_SECONDS), _node_metrics()))
    return sorted(found, key=lambda target: target.offset_seconds)


def _pod_metrics():
    metrics = [Metric("up", "gauge", {}, 1)]
    for route, method, code, rate in ROUTES:
        labels = {"route": route, "method": method, "code": code}
        metrics.append(Metric("http_request_duration_seconds", "histogram", labels, rate))
        metrics.append(Metric("http_requests_total", "counter", labels, rate))
    metrics += [Metric("db_query_seconds", "histogram", {"table": t}, 30) for t in ("a", "b")]
    metrics += [Metric(f"go_memstats_{n}_bytes", "gauge", {}, 3e7) for n in range(24)]
    metrics += [Metric("cache_hits_total", "counter", {"cache": f"c{n}"}, 90) for n in range(8)]
    return metrics + [Metric("queue_depth", "gauge", {"queue": f"q{n}"}, 40) for n in range(8)]


def _node_metrics():
    cpus = [{"cpu": str(cpu), "mode": mode} for cpu in range(CPUS) for mode in MODES]
    devices = [{"device": f"veth{n:x}a1"} for n in range(20)]
    return [
        Metric("up", "gauge", {}, 1),
        *(Metric("node_cpu_seconds_total", "counter", labels, 9) for labels in cpus),
        *(Metric("node_network_receive_bytes_total", "counter", each, 1e5) for each in devices),
        *(Metric(f"node_memory_{n}_bytes", "gauge", {}, 2e9) for n in range(50)),
    ]


def scrapes(fleet, rounds, start):
    """For each round, `(target, ts, values)`. A histogram's value is its counts by bucket."""
    rng, totals = np.random.default_rng(1), {}

    def value(key, metric):
        if metric.kind == "gauge":
            return 1.0 if metric.name == "up" else round(metric.rate * rng.normal(1, 0.02))
        shares = BUCKET_SHARES if metric.kind == "histogram" else 1
        totals[key] = totals.get(key, 0) + rng.poisson(metric.rate * SCRAPE_SECONDS * shares)
        return totals[key]

    for scrape in range(rounds):
        yield [
            (
                target,
                start + scrape * SCRAPE_SECONDS + target.offset_seconds,
                [value((number, at), metric) for at, metric in enumerate(target.metrics)],
            )
            for number, target in enumerate(fleet)
        ]


def _total_seconds(counts):
    return float(counts @ np.array([*BOUNDS, 20]) * 0.7)


def remote_writer(shards: int, samples_per_body: int) -> Callable:
    """Gives a round's bodies for each shard, and its number of samples."""
    encoded = {}

    def samples(target, at, value):
        metric = target.metrics[at]
        if (key := (target.labels["instance"], at)) not in encoded:
            labels = target.labels | metric.labels
            series = [labels | {"__name__": metric.name}]
            if metric.kind == "histogram":
                bucket = labels | {"__name__": f"{metric.name}_bucket"}
                series = [bucket | {"le": str(bound)} for bound in [*BOUNDS, "+Inf"]]
                series += [labels | {"__name__": f"{metric.name}_{n}"} for n in ("sum", "count")]
            encoded[key] = [wire.label_fields(each) for each in series]
        if metric.kind != "histogram":
            return [(encoded[key][0], value)]
        values = [*value.cumsum().tolist(), _total_seconds(value), value.sum()]
        return zip(encoded[key], values, strict=True)

    def bodies(scraped):
        queues = [[] for _ in range(shards)]
        for target, ts, values in scraped:
            stamp = wire.sample_field(ts, 0)
            for at, value in enumerate(values):
                for labels, number in samples(target, at, value):
                    sample = stamp[:3] + np.float64(number).tobytes() + stamp[11:]
                    queues[zlib.crc32(labels) % shards].append(wire.field(1, labels + sample))
        cuts = [range(0, len(queue), samples_per_body) for queue in queues]
        return [
            [wire.write_request(*queue[start : start + samples_per_body]) for start in starts]
            for queue, starts in zip(queues, cuts, strict=True)
        ], sum(map(len, queues))

    return bodies


def otlp_export(target, ts, values):
    """One pod's or node's export, in OTLP's JSON form."""
    points = {}
    for metric, value in zip(target.metrics, values, strict=True):
        fields = {"asInt": str(value)} if metric.kind == "counter" else {"asDouble": value}
        if metric.kind == "histogram":
            fields = {"count": str(value.sum()), "sum": _total_seconds(value)}
            fields |= {"bucketCounts": [*map(str, value)], "explicitBounds": BOUNDS}
        fields |= {"attributes": wire.attributes(**metric.labels)}
        fields |= {"startTimeUnixNano": "1700000000000000000"}
        points.setdefault((metric.name, metric.kind), []).append((ts, fields))
    kinds = {
        "gauge": ("gauge", {}),
        "counter": ("sum", {"aggregationTemporality": 2, "isMonotonic": True}),
        "histogram": ("histogram", {"aggregationTemporality": 2}),
    }
    metrics = [
        wire.otlp_metric(name, kinds[kind][0], *given, **kinds[kind][1])
        for (name, kind), given in points.items()
    ]
    names = {"job": "service.name", "instance": "service.instance.id", "pod": "k8s.pod.name"}
    return wire.otlp_request(*metrics, **{names.get(k, k): v for k, v in target.labels.items()})
