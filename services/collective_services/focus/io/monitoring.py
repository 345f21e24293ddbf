"""Focus' metrics, and the warnings that it adds to `status`."""

import re
import time
from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import orjson

from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.rooms import unmatched_warning
from collective_ai.runtime.shards.status import NEARLY_FULL
from collective_ai.runtime.telemetry import metrics
from collective_services.focus.actions.rules import RULES_MAX
from collective_services.focus.core import Focus
from collective_services.focus.incidents.wording import counted
from collective_services.focus.io.predictors import PredictorMetrics
from collective_services.focus.log import Entry
from collective_services.focus.notify.deliveries import NO_RECEIVER
from collective_services.focus.predictors.records import PREDICTORS_MAX

# Series take a scrape interval to appear, so until then a rule without any is no mistake.
UNMATCHED_AFTER_SECONDS = 60.0
UNMATCHED_SHOWN_MAX = 10
# Searching a message is much faster than parsing it.
_COUNTED_CHANGES = re.compile(rb'"change":"(paged|crowded_out)"')


class FocusMonitor:
    def __init__(self, settings: Settings, core: Focus) -> None:
        self._settings, self._core = settings, core
        self._rooms = metrics.RoomLabels(settings.limits.room_labels)
        self._predictors = PredictorMetrics(core.track_records)
        self._dropped = core.outbox.dropped
        self._without_series_at = time.monotonic()

    def count(self, stored: Sequence[Publication], events: Sequence[Entry]) -> None:
        """Only what was newly stored counts, so a log that is read again adds nothing."""
        self._predictors.count(each.payload for each in stored if each.stream == "OUTCOMES")
        gaps: Counter[tuple[str, str, str]] = Counter()
        for publication in stored:
            event = events[publication.cause]
            if publication.stream == "INCIDENTS":
                self._count_incident(publication.payload)
            elif publication.stream == "GAPS":
                gap = event["gap"] if event["type"] == "gap" else orjson.loads(publication.payload)
                gaps[self._rooms.label(gap["room"]), gap["kind"], gap["severity"]] += 1
            elif publication.stream == "MODELS" and event["type"] == "notice":
                metrics.MODELS.labels(event["notice"]["decision"]).inc()
        for labels, count in gaps.items():
            metrics.GAPS.labels(*labels).inc(count)

    def measure(self) -> None:
        self._predictors.measure()
        incidents = self._core.store.open.values()
        paged = sum(each.paged is not None for each in incidents)
        metrics.INCIDENTS_OPEN.labels("true").set(paged)
        metrics.INCIDENTS_OPEN.labels("false").set(len(incidents) - paged)
        for name, (used, limit) in limits_of(self._settings, self._core).items():
            metrics.LIMIT_USED.labels(name).set(used / limit)
        metrics.SKIPPED.labels("outbox_full").inc(self._core.outbox.dropped - self._dropped)
        self._dropped = self._core.outbox.dropped
        metrics.PAGES_UNDELIVERED.clear()
        for name, missed in self._core.announcer.deliveries.missed(time.time()).items():
            metrics.PAGES_UNDELIVERED.labels(name).set(len(missed))

    def clear(self) -> None:
        """A standby has no queue."""
        metrics.INCIDENTS_OPEN.clear()
        metrics.PREDICTOR_SCORE.clear()
        metrics.PAGES_UNDELIVERED.clear()

    def warnings(self) -> list[str]:
        nearly_full = [
            f"{name} is at {used:,} of {limit:,}"
            for name, (used, limit) in limits_of(self._settings, self._core).items()
            if used >= NEARLY_FULL * limit
        ]
        rooms = self._core.progress.flooding_rooms
        return [
            *nearly_full,
            *(f"new series are flooding in from {room}" for room in rooms),
            *map(_missed_warning, missed_pages(self._core)),
            *self._unmatched_warnings()[:UNMATCHED_SHOWN_MAX],
        ]

    def _unmatched_warnings(self) -> list[str]:
        if not self._core.progress.series:
            self._without_series_at = time.monotonic()
        if time.monotonic() - self._without_series_at < UNMATCHED_AFTER_SECONDS:
            return []
        progress, rooms = self._core.progress, self._settings.rooms
        return [
            *map(unmatched_warning, progress.unmatched_rules(rooms)),
            *(
                f"the rule [rooms.{key!r}] has {member!r} in `together`, but no room of it has that"
                for key, member in progress.absent_members(rooms)
            ),
        ]

    def _count_incident(self, payload: bytes) -> None:
        if not _COUNTED_CHANGES.search(payload):
            return
        message = orjson.loads(payload)
        if message["change"] == "paged":
            metrics.PAGES.labels(self._rooms.label(message["room"])).inc()
        elif message["change"] == "crowded_out":
            metrics.SKIPPED.labels("incident_crowded_out").inc()


class MissedPages(TypedDict):
    """The pages that will never reach one receiver, and one of their incidents."""

    receiver: str | None  # None if they matched no receiver
    count: int
    error: str | None
    incident_id: str
    room: str


def missed_pages(core: Focus) -> list[MissedPages]:
    return [
        {
            "receiver": None if name == NO_RECEIVER else name,
            "count": 1 + len(others),
            "error": None if name == NO_RECEIVER else example.delivery[name]["error"],
            "incident_id": example.incident_id,
            "room": example.room,
        }
        for name, (example, *others) in core.announcer.deliveries.missed(time.time()).items()
    ]


def _missed_warning(missed: MissedPages) -> str:
    fate = "matched no receiver"
    if missed["receiver"]:
        fate = f"could not be delivered to {missed['receiver']} ({missed['error']})"
    pages = counted(missed["count"], "page")
    return f"{pages} {fate}; see incident {missed['incident_id']} in {missed['room']}"


def limits_of(settings: Settings, core: Focus) -> dict[str, tuple[int, int]]:
    """How much of each limit is in use, and the limit."""
    fullest = max((each["series"] for each in core.progress.partitions.values()), default=0)
    return {
        "series_per_partition": (fullest, settings.limits.series_per_partition),
        "open_incidents": (len(core.store.open), settings.focus.open_incidents_max),
        "predictors": (len(core.track_records.by_predictor), PREDICTORS_MAX),
        "operator_rules": (core.rules.count, RULES_MAX),
    }
