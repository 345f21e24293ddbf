"""Focus' metrics, and the warnings that it adds to `status`."""

from collections.abc import Sequence

import orjson

from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.status import NEARLY_FULL
from collective_ai.runtime.telemetry import metrics
from collective_services.focus.actions.rules import RULES_MAX
from collective_services.focus.core import Focus
from collective_services.focus.log import Entry


class FocusMonitor:
    def __init__(self, settings: Settings, core: Focus) -> None:
        self._settings, self._core = settings, core
        self._rooms = metrics.RoomLabels(settings.limits.room_labels)
        self._dropped = core.outbox.dropped

    def count(self, stored: Sequence[Publication], events: Sequence[Entry]) -> None:
        """Only what was newly stored counts, so a log that is read again adds nothing."""
        for publication in stored:
            event = events[publication.cause]
            if publication.stream == "INCIDENTS":
                self._count_incident(publication.payload)
            elif publication.stream == "GAPS" and event["type"] == "gap":
                gap = event["gap"]
                room = self._rooms.label(gap["room"])
                metrics.GAPS.labels(room, gap["kind"], gap["severity"]).inc()
            elif publication.stream == "MODELS" and event["type"] == "notice":
                metrics.MODELS.labels(event["notice"]["decision"]).inc()

    def measure(self) -> None:
        incidents = self._core.store.open.values()
        paged = sum(each.paged is not None for each in incidents)
        metrics.INCIDENTS_OPEN.labels("true").set(paged)
        metrics.INCIDENTS_OPEN.labels("false").set(len(incidents) - paged)
        for name, (used, limit) in limits_of(self._settings, self._core).items():
            metrics.LIMIT_USED.labels(name).set(used / limit)
        metrics.SKIPPED.labels("outbox_full").inc(self._core.outbox.dropped - self._dropped)
        self._dropped = self._core.outbox.dropped

    def clear(self) -> None:
        """A standby has no queue."""
        metrics.INCIDENTS_OPEN.clear()

    def warnings(self) -> list[str]:
        nearly_full = [
            f"{name} is at {used:,} of {limit:,}"
            for name, (used, limit) in limits_of(self._settings, self._core).items()
            if used >= NEARLY_FULL * limit
        ]
        rooms = self._core.progress.flooding_rooms
        return nearly_full + [f"new series are flooding in from {room}" for room in rooms]

    def _count_incident(self, payload: bytes) -> None:
        message = orjson.loads(payload)
        if message["change"] == "paged":
            metrics.PAGES.labels(self._rooms.label(message["room"])).inc()
        elif message["change"] == "crowded_out":
            metrics.SKIPPED.labels("incident_crowded_out").inc()


def limits_of(settings: Settings, core: Focus) -> dict[str, tuple[int, int]]:
    """How much of each limit is in use, and the limit."""
    fullest = max((each["series"] for each in core.progress.partitions.values()), default=0)
    return {
        "series_per_partition": (fullest, settings.limits.series_per_partition),
        "open_incidents": (len(core.store.open), settings.focus.open_incidents_max),
        "operator_rules": (core.rules.count, RULES_MAX),
    }
