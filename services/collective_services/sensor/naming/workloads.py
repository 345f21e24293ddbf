"""Which metrics count a server's requests, and which workload a target belongs to."""

import re
from collections.abc import Mapping

from collective_ai.runtime.labels import label_text_of
from collective_ai.runtime.names import room_segment, series_name
from collective_ai.runtime.settings.metric_defaults import (
    NOT_SERVED,
    WORKLOAD_LABEL,
    is_housekeeping,
    labels_tell_of_failure,
)
from collective_services.sensor.naming.labels import GENERATED, POD_LABELS, RoomNamer, label_pair
from collective_services.sensor.naming.samples import Feed, origin_of
from collective_services.sensor.naming.status_codes import outcome, status_code

_REQUESTS = re.compile(r"(requests?|responses?|handled|calls)([._]count)?(_total)?\Z")
_UNITS = {"_seconds": "s", "_milliseconds": "ms", "_ms": "ms", "_microseconds": "µs"}

# A Deployment's pod has a template's hash before its own suffix, and a CronJob's has a time.
POD_SUFFIX = re.compile(rf"(-{GENERATED}{{6,10}}|-(?=\w*\d)[0-9a-z]{{6,10}})?-{GENERATED}{{5}}\Z")
ORDINAL = re.compile(r"-\d+\Z")
_NAMING_LABELS = (
    WORKLOAD_LABEL,
    "k8s.deployment.name",
    "deployment",
    "app_kubernetes_io_name",
    "app",
)
_INSTANCE_LABELS = (*POD_LABELS, "instance", "service.instance.id", "host.name")
# These tell workloads apart. Every other label is summed over.
WORKLOAD_LABELS = frozenset(
    """job namespace kubernetes_namespace cluster env environment region service exported_service
    ingress replica prometheus_replica service.name service.namespace k8s.namespace.name
    k8s.cluster.name deployment.environment deployment.environment.name""".split()  # noqa: SIM905
)


def counts_requests(metric: str, labels: Mapping[str, str], is_counter: bool) -> bool:
    if not _REQUESTS.search(metric) or NOT_SERVED.search(metric) or is_housekeeping(metric):
        return False
    return is_counter or bool(status_code(labels))


def unit_of(histogram: str) -> str:
    return next((unit for suffix, unit in _UNITS.items() if histogram.endswith(suffix)), "")


def feed_of(
    namer: RoomNamer, metric: str, labels: Mapping[str, str], template: str, explains: str
) -> Feed | None:
    """Where a series' requests count. None if the settings exclude those signals.

    `template` is the format's default for the target's own series. `explains` is the series that
    the signals speak for, which they cannot if it counts failures that they do not.
    """
    shared, naming = namer.workload_room(labels, template, WORKLOAD_LABELS)
    name = _workload_name(labels)
    workload = f"{shared}/{label_pair(WORKLOAD_LABEL, name)}".lstrip("/")
    segment = room_segment(metric.removesuffix("_total"))
    if metric and not namer.wants(series_name(f"{workload}/{segment}", "traffic")):
        return None
    own = {key: labels[key] for key in _INSTANCE_LABELS if labels.get(key)}
    label = label_pair(*next(iter(own.items()), ("instance", "")))
    room = namer.target_room(labels, template)
    text = label_text_of(
        f"{workload}/{segment}", naming | {WORKLOAD_LABEL: name, "metric": segment}
    )
    code = status_code(labels) or outcome(labels)
    explains = explains if code or not labels_tell_of_failure(labels) else ""
    where = workload, segment, origin_of(own), label, room
    return Feed(*where, code=code, explains=explains, label_text=text)


def _workload_name(labels: Mapping[str, str]) -> str:
    """A pod's name says most, if Kubernetes made it. One job may hold many workloads."""
    pod = next(filter(None, map(labels.get, POD_LABELS)), "")
    job = labels.get("job") or labels.get("service.name") or "unknown"
    if suffix := POD_SUFFIX.search(pod):
        return pod[: suffix.start()] or job
    if named := next(filter(None, map(labels.get, _NAMING_LABELS)), ""):
        return named
    is_stateful = ORDINAL.search(pod) and not pod.startswith(f"{job}-")
    return ORDINAL.sub("", pod) or job if is_stateful else job
