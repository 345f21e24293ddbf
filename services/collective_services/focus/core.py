"""Focus as a pure function of one ordered log.

The log holds the comparator's events from every partition, and the entries of `log`. The same log
gives the same publications, however it is cut into steps and wherever state is saved and loaded.

A gap takes this path: `IncidentTracker` puts it into an incident (`Grouper` chooses which),
`Lifecycle` decides whether the incident pages or closes, and `Announcer` publishes the change.
`AlertDispatcher` then gives a page its own alert or a storm's, which waits in the `Outbox`.

Grouping and paging go by the times of the events, so old history gives the incidents that it would
have given live. Only expiry and silences go by the wall clock: arrivals and progress events.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import orjson

from collective_ai.runtime.live_rooms import LiveRooms
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.events import (
    GapEvent,
    NoticeEvent,
    OutcomesEvent,
    ProgressEvent,
)
from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.settings import Settings
from collective_services.focus.actions.action import Action
from collective_services.focus.actions.audit import AuditList
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.council.lounge import Lounge
from collective_services.focus.history.ledger import Ledger
from collective_services.focus.incidents.change_events import ChangeEvents
from collective_services.focus.incidents.store import IncidentStore
from collective_services.focus.incidents.story import model_sentence
from collective_services.focus.log import Entry, FactEvent
from collective_services.focus.notify.announcer import Announcer
from collective_services.focus.notify.due import DueAlerts
from collective_services.focus.notify.outbox import Outbox
from collective_services.focus.notify.receivers import RECEIVER_TYPES
from collective_services.focus.paging.pager import Pager
from collective_services.focus.predictors.records import TrackRecords
from collective_services.focus.progress import PartitionProgress
from collective_services.focus.tracking.action_handler import ActionHandler
from collective_services.focus.tracking.activity import RecentGap, RecentGaps, RoomRates
from collective_services.focus.tracking.changes import ChangeNotes
from collective_services.focus.tracking.dispatch import AlertDispatcher
from collective_services.focus.tracking.experience import Experience
from collective_services.focus.tracking.grouping import Grouper
from collective_services.focus.tracking.handoff import IncidentHandoff
from collective_services.focus.tracking.lifecycle import Lifecycle
from collective_services.focus.tracking.tracker import IncidentTracker
from collective_services.focus.tracking.tunings import Tunings

REVIEW_SECONDS = 5.0  # A review looks at every open incident, so not every tick gets one.
DISPATCH_SECONDS = 0.5  # So does a look for storms, which is this frequent while an alert is held.
FACTS_MAX, FACT_BYTES_MAX = 8, 32_000


class Focus:
    def __init__(self, settings: Settings, state: Mapping[str, Any] | None = None) -> None:
        state = state or {}
        self._live_rooms = LiveRooms(settings, state)
        self.settings = settings = self._live_rooms.settings
        self.store = IncidentStore(state)
        self.rules = OperatorRules(settings, state.get("rules"))
        self.audit = AuditList(state.get("audit"))
        self.progress = PartitionProgress(state.get("progress"))
        receivers = [each.name for each in RECEIVER_TYPES] + [r.name for r in settings.receivers]
        self.outbox = Outbox(receivers, state.get("outbox"))
        self.due = DueAlerts(self.store, self.outbox, self.rules)
        self.recent_gaps = RecentGaps(settings.focus.recent_gaps_max, state)
        self.room_rates = RoomRates(state.get("room_rates"))
        self.track_records = TrackRecords(state.get("track_records"))
        self.announcer = announcer = Announcer(settings, self.store, self.outbox)
        self.ledger = Ledger(settings, announcer, state)
        announcer.watchers.append(self.ledger.incident_changed)
        self.lounge = Lounge(state.get("lounge"))
        self.reports_sent: dict[str, float] = orjson.loads(state.get("reports_sent", b"{}"))
        self._grouper = Grouper(state.get("neighbourhoods"))
        self.pager = Pager(settings, self.progress, state)
        self.dispatcher = AlertDispatcher(
            self.store, self.progress, self.rules, announcer, self.pager, state.get("held_alerts")
        )
        self._lifecycle = lifecycle = Lifecycle(
            settings.focus,
            self.store,
            self.rules,
            self.pager,
            self.progress,
            announcer,
            self.dispatcher,
        )
        self.change_events = ChangeEvents(state.get("change_events"))
        self._changes = ChangeNotes(self.change_events, self.store, lifecycle, announcer)
        self._tracker = IncidentTracker(
            settings,
            self.store,
            self._grouper,
            self.pager,
            self.rules,
            lifecycle,
            announcer,
            self._changes,
        )
        self.tunings = Tunings(self._live_rooms, self.rules, self.outbox)
        self._actions = ActionHandler(
            self.store,
            self.rules,
            self.outbox,
            self.pager.verdicts,
            self.tunings,
            self._tracker,
            lifecycle,
            announcer,
        )
        experience = Experience(self.pager, self.track_records, self.rules)
        self.handoff = IncidentHandoff(
            self.store, self.rules, experience, self._tracker, lifecycle, announcer
        )

    def step(self, events: Sequence[Entry]) -> list[Publication]:
        """Entries of a type that focus does not know are meant for others, and are skipped."""
        for index, event in enumerate(events):
            self.announcer.cause = index
            self._apply(event)
            self._lifecycle.keep_within_limits(self.progress.judged_until)
            self.announcer.publish_delivery_changes()
        return self.announcer.take()

    def ranked_series(self, limit: int = 100) -> list[str]:
        """The names of the series at the top of the queue: where the learner looks first."""
        names: dict[str, None] = {}
        for incident in self.store.queue(limit):
            for name in chain([incident.lead], incident.members):
                if len(names) >= limit:
                    return list(names)
                if incident.members[name].is_off_alone:  # A refit cannot fix a relation.
                    names[name] = None
        return list(names)

    def save(self) -> dict[str, Any]:
        return {
            **self.store.save(),
            **self.recent_gaps.save(),
            **self.ledger.save(),
            **self._live_rooms.save(),
            "held_alerts": self.dispatcher.save(),
            "change_events": self.change_events.save(),
            "lounge": self.lounge.save(),
            "reports_sent": orjson.dumps(self.reports_sent),
            "rules": self.rules.save(),
            "audit": self.audit.save(),
            "progress": self.progress.save(),
            "outbox": self.outbox.save(),
            "track_records": self.track_records.save(),
            "room_rates": self.room_rates.save(),
            **self.pager.save(),
            "neighbourhoods": self._grouper.save(),
        }

    def _apply(self, event: Entry) -> None:
        if event["type"] == "gap":
            self._on_gap(event)
        elif event["type"] == "departure":
            self._tracker.departure(event)
        elif event["type"] == "company":
            self._tracker.company(event)
        elif event["type"] == "retired":
            self._tracker.retired(series_name(event["room"], event["event_type"]), event["arrival"])
        elif event["type"] == "outcomes":
            self._on_outcomes(event)
        elif event["type"] == "progress":
            self._on_progress(event)
        elif event["type"] == "notice":
            self._on_notice(event)
        elif event["type"] == "action":
            self._actions.act(event)
            if action := self.rules.actions.get(event["action_id"]):  # A repeat is not kept.
                self._learn_from(action)
        elif event["type"] == "undo":
            self._actions.undo(event)
            self.pager.lessons.undo(event["action_id"])
        elif event["type"] == "lessons":
            self.pager.lessons.borrow(event["lessons"])
        elif event["type"] == "audit":
            self.audit.add(event)
        elif event["type"] == "change":
            self._changes.add(event)
        elif event["type"] == "fact":
            self._on_fact(event)
        elif event["type"] == "incidents_out":
            self.handoff.leave(event)
        elif event["type"] == "incidents_in":
            self.handoff.arrive(event, self.progress.judged_until)
        elif event["type"] == "posts":
            self.lounge.add(event["posts"])
        elif event["type"] == "report_sent":
            self.reports_sent[event["report"]] = event["due"]
        elif event["type"] == "flush_alerts":
            self.dispatcher.tick(self.progress.judged_until, flush=True)
        elif event["type"] == "delivered":
            self.announcer.deliveries.delivered(event["notification_ids"])
        elif event["type"] == "delivery_failed":
            ids, error = event["notification_ids"], event["error"]
            self.announcer.deliveries.failed(ids, error, is_final=event["is_final"])

    def _learn_from(self, action: Action) -> None:
        incident = self.store.get(action.incident_id or "")
        is_judged = action.verdict or action.action == "expect"
        if incident and is_judged and not action.refused and action.undone is None:
            verdict, note = action.verdict, action.comment or ""
            self.pager.lessons.learn(action.action_id, verdict or "expected", note, incident)

    def _on_gap(self, event: GapEvent) -> None:
        gap = event["gap"]
        self.announcer.gap(gap)
        incident = self._tracker.gap(event)
        self._actions.retire_newcomer(event)
        self.recent_gaps.add(RecentGap(event["time"], incident.incident_id, gap))
        self.room_rates.add(gap["room"], event["time"])

    def _on_outcomes(self, event: OutcomesEvent) -> None:
        self.announcer.outcomes(event["outcomes"])
        self.track_records.add(event)
        for gap in event["gaps"]:
            self.announcer.gap(gap)
            self.recent_gaps.add(
                RecentGap(datetime.fromisoformat(gap["ts"]).timestamp(), None, gap)
            )

    def _on_progress(self, event: ProgressEvent) -> None:
        before = self.progress.judged_until
        self.progress.note(event)
        now = self.progress.judged_until
        is_review = now // REVIEW_SECONDS > before // REVIEW_SECONDS
        if is_review:
            self._tracker.review_expected(now)
            self._lifecycle.review(now)
        if now != before:
            self.announcer.publish_deferred()
            self.ledger.flush()
        if is_review or (
            self.dispatcher.held and now // DISPATCH_SECONDS > before // DISPATCH_SECONDS
        ):
            self.dispatcher.tick(now)

    def _on_notice(self, event: NoticeEvent) -> None:
        if event["notice"].get("notice") == "rooms":
            self._live_rooms.apply(event["notice"]["set_rooms"])
        if event["notice"].get("notice") == "coalition":
            self.ledger.coalition_changed(event)
        if event["notice"].get("notice") != "model":
            return
        self.announcer.model(event)
        name = series_name(event["room"], event["event_type"])
        sentence = model_sentence(event["event_type"], event["notice"])
        for incident in self.store.following(name):
            if sentence and incident.is_open:
                self._lifecycle.note(incident, "model", sentence)
                self.announcer.incident(incident, is_small_change=True)

    def _on_fact(self, event: FactEvent) -> None:
        incident, name = self.store.get(event["incident_id"]), event["name"]
        if not incident or incident.facts.get(name) == event["data"]:
            return
        fits = name in incident.facts or len(incident.facts) < FACTS_MAX
        if fits and len(orjson.dumps(event)) <= FACT_BYTES_MAX:
            incident.facts[name] = event["data"]
            self._lifecycle.note(incident, name, event["sentence"])
            self.announcer.incident(incident)
