"""How a source's tags, labels and subject tokens become a room.

A template places some labels. The rest form one last segment, such as `cpu=0,mode=idle`, so that
two series stay apart unless a setting drops what tells them apart.
"""

import re
from collections.abc import Mapping, Sequence, Set
from fnmatch import translate
from functools import lru_cache
from hashlib import blake2b
from string import Formatter
from urllib.parse import quote

from collective_ai.runtime.labels import label_text_of
from collective_ai.runtime.names import SEPARATOR
from collective_ai.runtime.settings.sources import NamingSettings
from collective_ai.runtime.settings.write_back import is_written_back

SEGMENT_CHARS_MAX = 120

_RESERVED = re.compile(r"[/=,\x00-\x1f\x7f]|%(?=[0-9A-F]{2})|^\.(?=\.?\Z)")

POD_LABELS = ("pod", "pod_name", "kubernetes_pod_name", "k8s.pod.name")
# Labels that change whenever a pod is replaced.
OF_ONE_POD = frozenset(
    """instance service.instance.id host node node_name uid id container_id image image_id name
    pod_ip pod_template_hash controller_revision_hash pod_template_generation k8s.pod.uid
    k8s.pod.ip k8s.pod.start_time k8s.node.name k8s.replicaset.name container.id
    container.image.tag host.name process.pid service.version""".split()  # noqa: SIM905
)
# Kubernetes draws generated names from these characters, so that they spell no words. A
# Deployment's pod has a template's hash before its own suffix, and a CronJob's has a time.
GENERATED = "[bcdfghjklmnpqrstvwxz2456789]"
_POD_SUFFIX = re.compile(rf"(-{GENERATED}{{6,10}}|-\d{{8,10}})?-{GENERATED}{{5}}\Z")


class RoomNamer:
    def __init__(self, settings: NamingSettings) -> None:
        self._settings = settings
        self._include = _any_of(settings.include or ("*",))
        self._exclude = _any_of(settings.exclude)
        self._counters = _any_of(settings.counters)
        self.has_patterns = bool(settings.include or settings.exclude or settings.counters)

    def wants(self, name: str) -> bool:
        if is_written_back(name.rpartition(SEPARATOR)[2]):
            return False
        path = name.replace(SEPARATOR, "/")
        return bool(self._include.match(path)) and not self._exclude.match(path)

    def excludes(self, name: str) -> bool:
        return bool(self._exclude.match(name.replace(SEPARATOR, "/")))

    def is_counter(self, name: str) -> bool:
        return bool(self._counters.match(name.replace(SEPARATOR, "/")))

    def names_without(self, label: str) -> bool:
        return label in self._settings.drop_labels

    def folds(self, labels: Mapping[str, str]) -> bool:
        """Whether these labels are a pod's, and its series go under its workload."""
        return self._settings.fold_pods and any(labels.get(label) for label in POD_LABELS)

    def room(
        self,
        labels: Mapping[str, str],
        default: str,
        tokens: Mapping[str, str] | None = None,
        descriptive: Mapping[str, str] | None = None,
    ) -> str:
        """`default` is the format's template, for a source that has none.

        `tokens` are what a subject's wildcards matched, by position; those that the template
        leaves out go in front of a default and behind a user's own. `descriptive` labels are
        there for a template to use, and tell no series apart.
        """
        labels, dropped = self._folded(labels)
        return self._room(labels, default, dropped, tokens, descriptive)

    def label_text(self, room: str, labels: Mapping[str, str]) -> str:
        """Dropped labels are not kept, since they differ between the samples of one series."""
        labels, dropped = self._folded(labels)
        return label_text_of(room, {key: labels[key] for key in labels.keys() - dropped})

    def target_room(self, labels: Mapping[str, str], default: str) -> str:
        """The part of `room` that the template places, and that a target's series share."""
        kept = {*self._placed(default), *(POD_LABELS if self.folds(labels) else ())}
        room = self.room({key: labels[key] for key in kept & labels.keys()}, default)
        return room if kept.issubset(self._placed(default)) else room.rpartition("/")[0]

    def workload_room(
        self, labels: Mapping[str, str], default: str, kept: Set[str]
    ) -> tuple[str, dict[str, str]]:
        """The template without what differs between instances, then the `kept` labels.

        Also the labels that name it.
        """
        dropped = {*self._settings.drop_labels, *OF_ONE_POD, *POD_LABELS}
        shared = self.chosen(labels, default, kept)
        return self._room(shared, default, dropped), {k: shared[k] for k in shared.keys() - dropped}

    def chosen(self, labels: Mapping[str, str], default: str, kept: Set[str]) -> dict[str, str]:
        """The labels that the template places, and the `kept` ones."""
        return {key: labels[key] for key in {*kept, *self._placed(default)} & labels.keys()}

    def _folded(self, labels: Mapping[str, str]) -> tuple[Mapping[str, str], set[str]]:
        """The labels with a pod's name cut to its workload's, and those to drop."""
        dropped = set(self._settings.drop_labels)
        if not self.folds(labels):
            return labels, dropped
        pods = {key: _POD_SUFFIX.sub("", labels[key]) for key in POD_LABELS if key in labels}
        return {**labels, **pods}, dropped | OF_ONE_POD

    def _placed(self, default: str) -> list[str]:
        return [key for _, key in _parsed(self._settings.room or default) if key]

    def _room(
        self,
        labels: Mapping[str, str],
        default: str,
        dropped: Set[str],
        tokens: Mapping[str, str] | None = None,
        descriptive: Mapping[str, str] | None = None,
    ) -> str:
        rest = {key: value for key, value in labels.items() if value and key not in dropped}
        left = {key: token for key, token in (tokens or {}).items() if key not in dropped}
        known = {**(descriptive or {}), **rest, **left}
        placed = ""
        for text, key in _parsed(self._settings.room or default):
            placed += text
            if key is not None and key not in dropped:
                # No value holds a bare "=", so an absent label looks like no other series.
                placed += _segment(known[key]) if known.get(key) else f"{key}="
                rest.pop(key, None)
                left.pop(key, None)
        loose = [_segment(token) for token in left.values()]
        path = [placed, *loose] if self._settings.room else [*loose, placed]
        pairs = ",".join(f"{_escaped(key)}={_escaped(rest[key])}" for key in sorted(rest))
        return "/".join(filter(None, "/".join([*path, _shortened(pairs)]).split("/")))


def label_pair(key: str, value: str) -> str:
    """One label as a segment."""
    return _shortened(f"{_escaped(key)}={_escaped(value)}")


@lru_cache(maxsize=256)
def _parsed(template: str) -> Sequence[tuple[str, str | None]]:
    return [(text, key) for text, key, _, _ in Formatter().parse(template)]


def _any_of(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)) or "(?!)")


def _segment(text: str) -> str:
    return _shortened(_escaped(text))


def _escaped(text: str) -> str:
    return _RESERVED.sub(lambda at: "%2E" if at[0] == "." else quote(at[0], safe=""), text)


def _shortened(segment: str) -> str:
    if len(segment) <= SEGMENT_CHARS_MAX:
        return segment
    digest = blake2b(segment.encode(), digest_size=8).hexdigest()
    return f"{segment[: SEGMENT_CHARS_MAX - len(digest)]}~{digest}"
