"""Focus as a pure function of one ordered log.

The log holds the comparator's events from every partition, and the entries of `log`. The same log
gives the same publications, however it is cut into steps and wherever state is saved and loaded.
Grouping and paging go by the times of the events, so old history gives the incidents that it would
have given live. Only expiry and the end of a silence go by progress events.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import orjson

from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.events import GapEvent, NoticeEvent, ProgressEvent
from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.settings import Settings
from collective_services.focus.actions.handler import Desk
from collective_services.focus.actions.rules import Rules
from collective_services.focus.council.lounge import Lounge
from collective_services.focus.fleet import Fleet
from collective_services.focus.history.ledger import Ledger
from collective_services.focus.incidents.activity import RecentGap, RecentGaps, RoomRates
from collective_services.focus.incidents.grouping import Trails
from collective_services.focus.incidents.handoff import IncidentHandoff
from collective_services.focus.incidents.lifecycle import Lifecycle
from collective_services.focus.incidents.store import Book
from collective_services.focus.incidents.story import model_sentence
from collective_services.focus.incidents.tracker import Tracker
from collective_services.focus.log import Entry, FactEvent
from collective_services.focus.notify.announcer import Announcer
from collective_services.focus.notify.outbox import Outbox
from collective_services.focus.paging.routines import Routines

REVIEW_SECONDS = 5.0  # A review looks at every open incident, so not every tick gets one.
FACTS_MAX, FACT_BYTES_MAX = 8, 32_000


class Focus:
    def __init__(self, settings: Settings, state: Mapping[str, Any] | None = None) -> None:
        state = state or {}
        self.book = Book(state)
        self.rules = Rules(state.get("rules"))
        self.fleet = Fleet(state.get("fleet"))
        self.outbox = Outbox(state.get("outbox"))
        self.recent_gaps = RecentGaps(settings.focus.recent_gaps_max, state)
        self.room_rates = RoomRates(state.get("room_rates"))
        self.announcer = announcer = Announcer(settings, self.book, self.outbox)
        self.ledger = Ledger(settings, announcer, state)
        announcer.watchers.append(self.ledger.incident_changed)
        self.lounge = Lounge(state.get("lounge"))
        self._trails = Trails(state.get("trails"))
        self._routines = routines = Routines(state.get("routines"))
        self._lifecycle = life = Lifecycle(
            settings.focus, self.book, self.rules, self.fleet, announcer
        )
        self._tracker = Tracker(
            settings, self.book, self._trails, routines, self.rules, life, announcer
        )
        self._desk = Desk(self.book, self.rules, self.outbox, self._tracker, life, announcer)
        self._handoff = IncidentHandoff(self.book, self._tracker, life, announcer)

    def step(self, events: Sequence[Entry]) -> list[Publication]:
        """Entries of a type that focus does not know are meant for others, and are skipped."""
        for index, event in enumerate(events):
            self.announcer.cause = index
            self._apply(event)
            self._lifecycle.keep_within_limits(self.fleet.judged_until)
        return self.announcer.take()

    def ranked_series(self, limit: int = 100) -> list[str]:
        """The names of the series at the top of the queue: where the learner looks first."""
        names: dict[str, None] = {}
        for incident in self.book.queue(limit):
            for name in chain([incident.lead], incident.members):
                if len(names) >= limit:
                    return list(names)
                if incident.members[name].is_off_alone:  # No refit mends a relation.
                    names[name] = None
        return list(names)

    def save(self) -> dict[str, Any]:
        return {
            **self.book.save(),
            **self.recent_gaps.save(),
            **self.ledger.save(),
            "lounge": self.lounge.save(),
            "rules": self.rules.save(),
            "fleet": self.fleet.save(),
            "outbox": self.outbox.save(),
            "room_rates": self.room_rates.save(),
            "routines": self._routines.save(),
            "trails": self._trails.save(),
        }

    def _apply(self, event: Entry) -> None:
        if event["type"] == "gap":
            self._gap(event)
        elif event["type"] == "departure":
            self._tracker.departure(event)
        elif event["type"] == "retired":
            self._tracker.retired(series_name(event["room"], event["event_type"]))
        elif event["type"] == "progress":
            self._progress(event)
        elif event["type"] == "notice":
            self._notice(event)
        elif event["type"] == "action":
            self._desk.act(event)
        elif event["type"] == "undo":
            self._desk.undo(event)
        elif event["type"] == "fact":
            self._fact(event)
        elif event["type"] == "incidents_out":
            self._handoff.leave(event)
        elif event["type"] == "incidents_in":
            self._handoff.arrive(event)
        elif event["type"] == "posts":
            self.lounge.add(event["posts"])
        elif event["type"] == "delivered":
            self.outbox.delivered(event["letter_ids"])

    def _gap(self, event: GapEvent) -> None:
        gap = event["gap"]
        self.announcer.gap(gap)
        incident = self._tracker.gap(event)
        self.recent_gaps.add(RecentGap(event["time"], incident.incident_id, gap))
        self.room_rates.add(gap["room"], event["time"])

    def _progress(self, event: ProgressEvent) -> None:
        before = self.fleet.judged_until
        self.fleet.note(event)
        now = self.fleet.judged_until
        if now // REVIEW_SECONDS > before // REVIEW_SECONDS:
            self._lifecycle.review(now)
        if now != before:
            self.announcer.catch_up()
            self.ledger.flush()

    def _notice(self, event: NoticeEvent) -> None:
        if event["notice"].get("notice") == "coalition":
            self.ledger.coalition_changed(event)
        if event["notice"].get("notice") != "model":
            return
        self.announcer.model(event)
        name = series_name(event["room"], event["event_type"])
        sentence = model_sentence(event["event_type"], event["notice"])
        for incident in self.book.following(name):
            if sentence and incident.is_open:
                self._lifecycle.note(incident, "model", sentence)
                self.announcer.incident(incident, is_small_change=True)

    def _fact(self, event: FactEvent) -> None:
        incident, name = self.book.get(event["incident_id"]), event["name"]
        if not incident or incident.facts.get(name) == event["data"]:
            return
        fits = name in incident.facts or len(incident.facts) < FACTS_MAX
        if fits and len(orjson.dumps(event)) <= FACT_BYTES_MAX:
            incident.facts[name] = event["data"]
            self._lifecycle.note(incident, name, event["sentence"])
            self.announcer.incident(incident)
