"""Which series are like one another, by their labels as `runtime.labels` spells them."""

from typing import NamedTuple
from urllib.parse import unquote

from collective_ai.runtime.labels import label_name, labels_of
from collective_ai.runtime.settings.metric_defaults import tells_of_failure, workload_of
from collective_services.sensor.naming.labels import OF_ONE_POD, POD_LABELS
from collective_services.sensor.naming.samples import origin_of
from collective_services.sensor.naming.status_codes import status_code
from collective_services.sensor.naming.workloads import ORDINAL, POD_SUFFIX, WORKLOAD_LABELS

_PODS = tuple(map(label_name, POD_LABELS))
_HOSTS = ("instance", "host", "host_name", "service_instance_id")
_OF_ONE_POD = frozenset(map(label_name, (*OF_ONE_POD, *POD_LABELS)))
# On a host, these name a unit, a container or a device.
_OF_ONE_HOST = _OF_ONE_POD - {"name", "id", "uid", "image"}
_OF_TARGET = (_OF_ONE_POD - {"name"}) | frozenset(map(label_name, WORKLOAD_LABELS))


class Kinship(NamedTuple):
    group: int  # shared with the same series of its workload's other instances
    metric: int  # shared with its instance's series of this metric, whatever their own labels
    is_replica: bool  # Kubernetes named its pod, so its siblings are made alike


def kinship_of(room: str, event_type: str, label_text: str) -> Kinship | None:
    """None for a series that is of no pod and no host."""
    labels = labels_of(room, label_text)
    pod = next(filter(None, map(labels.get, _PODS)), "")
    if not (pod or any(map(labels.get, _HOSTS))) or workload_of(room, event_type):
        return None
    # A part of the room that no label gives, such as a site, keeps series apart too.
    parts = [part for part in room.split("/") if "=" not in part]
    place = event_type, [part for part in parts if unquote(part) not in labels.values()]
    workload, is_replica = POD_SUFFIX.subn("", pod)
    shared = {key: labels[key] for key in labels.keys() - (_OF_ONE_POD if pod else _OF_ONE_HOST)}
    target = {key: labels[key] if key in _OF_TARGET else None for key in labels}
    group = _hashed(place, workload if is_replica else ORDINAL.sub("", pod), shared)
    return Kinship(group, _hashed(place, target), bool(is_replica))


def counts_failures(room: str, event_type: str, label_text: str) -> bool:
    """By its name, or a label such as `result="failed"`. Golden signals speak for status codes."""
    labels = labels_of(room, label_text)
    own = [labels[key] for key in labels.keys() - _OF_TARGET if not status_code(labels)]
    return any(tells_of_failure(text.lower()) for text in (event_type, *own))


def _hashed(*parts: object) -> int:
    """Never 0, which stands for none."""
    return int(origin_of(*parts), 16) | 1
