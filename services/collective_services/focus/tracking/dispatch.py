"""Decides when a page becomes an alert, and whether it shares one with a storm.

Hosts report at different moments of a scrape interval, so the first of 300 looks alone. Its alert
is therefore held for a moment. If like departures follow, it is held until every series has had
its turn, and then one alert goes out for them all. Holds are measured in arrival time.
"""

from dataclasses import replace

import orjson

from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.incidents.incident import Incident, IncidentMember
from collective_services.focus.incidents.store import IncidentStore, by_age
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.notify.alerts import (
    REPEAT_RESOLVED_SECONDS,
    alert_severity,
    first_storm_alert,
)
from collective_services.focus.notify.announcer import Announcer
from collective_services.focus.paging.pager import Pager
from collective_services.focus.progress import PartitionProgress
from collective_services.focus.tracking.bursts import (
    STORM_SERIES_MIN,
    Burst,
    belongs_to,
    describe,
    find_bursts,
    is_breach,
    window_seconds,
)
from collective_services.focus.tracking.grouping import SPAN_WINDOWS

# A held alert leaves once no like departure has come for a third of a cadence, within these bounds.
QUIET_CADENCES, QUIET_SECONDS_MIN, QUIET_SECONDS_MAX = 1 / 3, 1.0, 5.0
GATHERING_SERIES_MIN = 3  # From this many like series, it also waits out one whole cadence.
STRAGGLER_SHARE = 0.1  # A storm can end with this share of its incidents open, if they are few.
HOLD_SECONDS_MAX = 65.0  # The longest usual scrape interval, and the quiet after it.


class AlertDispatcher:
    def __init__(
        self,
        store: IncidentStore,
        progress: PartitionProgress,
        rules: OperatorRules,
        announcer: Announcer,
        pager: Pager,
        state: bytes | None,
    ) -> None:
        self._store, self._progress, self._announcer = store, progress, announcer
        self._rules, self._pager = rules, pager
        self.held: dict[str, float] = orjson.loads(state or b"{}")  # incident id -> since when

    def has_taken(self, incident: Incident) -> bool:
        """Whether an incident's alert is sent, held, or shared with a storm."""
        is_sent = incident.alerted_arrival is not None or incident.storm_id is not None
        return is_sent or incident.incident_id in self.held

    def is_silenced(self, incident: Incident) -> bool:
        return self._rules.mutes(incident, self._now(incident))

    def take(self, incident: Incident) -> None:
        """Send or hold the alert of an incident that has paged."""
        self.held[incident.incident_id] = self._now(incident)
        if self._progress.series < STORM_SERIES_MIN:
            self._release(incident)

    def forgetting(self, incident: Incident) -> None:
        """An incident is about to leave the store, so its alert can wait no longer."""
        if incident.incident_id in self.held:
            self.tick(self._progress.judged_until, flush=True)

    def fits(self, incident: Incident, series: tuple[str, str, str]) -> bool:
        """Whether the alert that an incident has sent or shared, if any, would do for a series."""
        if storm := self._firing(incident.storm_id):
            return self._fits_storm(storm, series)
        return incident.alerted_arrival is None or self._announcer.deliveries.fits(
            incident.labels, incident.alert_severity or "", series
        )

    def joined(self, incident: Incident, member: IncidentMember) -> None:
        """A new member of an incident that has alerted may have receivers of its own."""
        sent = incident if incident.alerted_arrival is not None else self._firing(incident.storm_id)
        if sent:
            self._announcer.deliveries.widen(sent, [member])

    def closed(self, incident: Incident) -> None:
        if incident.alerted_arrival is not None:
            self._announcer.alert(incident)
        elif storm := self._firing(incident.storm_id):
            storm.sizes[incident.incident_id] = incident.member_count
            storm.open_ids.pop(incident.incident_id, None)
            _note_closing(storm, incident)
            if not storm.open_ids:
                self._resolve(storm)

    def reopened(self, incident: Incident) -> None:
        """It alerts again, unless its storm is still firing."""
        incident.alerted_arrival = None
        storm = self._firing(incident.storm_id)
        if storm and incident.incident_id in storm.sizes:
            storm.open_ids[incident.incident_id] = True
        else:
            incident.storm_id, incident.delivery = None, {}

    def tick(self, now: float, *, flush: bool = False) -> None:
        """Send the held alerts that have waited long enough or, with `flush`, all of them."""
        self._forget_resolved_storms(now)
        for held in filter(None, map(self._store.get, list(self.held))):
            if self.is_silenced(held) and not self._is_still_owed(held):
                del self.held[held.incident_id]  # It is taken again if it outlasts the rule.
        if not self.held and not self._store.storms:
            return
        for over in [each for each in self._store.storms.values() if _is_over(each, now)]:
            self._dissolve(over)
        self._add_to_firing_storms()
        if self.held:
            self._send_held(now, flush)

    def save(self) -> bytes:
        return orjson.dumps(self.held)

    def _now(self, incident: Incident) -> float:
        """The wall clock, as far as the log tells it."""
        return max(incident.last_arrival, self._progress.judged_until)

    def _is_still_owed(self, incident: Incident) -> bool:
        """A page from before a rule is owed for a series outside it, and after a silence."""
        now, members = self._now(incident), incident.members.values()
        rules = (self._rules.muting(m.room, m.event_type, now, m.label_text) for m in members)
        return not all(rules) or bool(self._rules.silences_over([incident], now))

    def _add_to_firing_storms(self) -> None:
        """An incident that turned up after a storm's alert joins the oldest that it began with."""
        by_pattern: dict[str, list[tuple[int, Storm]]] = {}
        for age, storm in enumerate(self._store.storms.values()):
            if storm.is_firing:
                by_pattern.setdefault(storm.pattern, []).append((age, storm))
        for incident in self._unalerted() if by_pattern else ():
            alike = [each for pattern in incident.onsets for each in by_pattern.get(pattern, ())]
            for _, storm in sorted(alike):
                if belongs_to(storm, incident) and self._all_fit(storm, incident):
                    self._add(storm, incident)
                    self._announcer.deliveries.widen(storm, incident.members.values())
                    break

    def _all_fit(self, storm: Storm, incident: Incident) -> bool:
        members = ((m.room, m.event_type, m.label_text) for m in incident.members.values())
        return all(self._fits_storm(storm, each) for each in members)

    def _fits_storm(self, storm: Storm, series: tuple[str, str, str]) -> bool:
        labels, severity = storm.alert["incident"]["labels"], storm.alert["severity"]
        return self._announcer.deliveries.fits(labels, severity, series)

    def _unalerted(self) -> list[Incident]:
        """Those that a storm could take: the open ones, and those that closed while held."""
        closed = (self._store.closed.get(key) for key in self.held)
        among = (*self._store.open.values(), *filter(None, closed))
        free = (each for each in among if each.alerted_arrival is None and not each.storm_id)
        return sorted(free, key=by_age)

    def _send_held(self, now: float, flush: bool) -> None:
        incidents, waiting = self._unalerted(), set[str]()
        among_held = (each for each in incidents if each.incident_id in self.held)
        patterns = {pattern for each in among_held for pattern in each.onsets}
        alike = (each for each in incidents if not patterns.isdisjoint(each.onsets))
        for found in find_bursts(alike):
            burst = Burst(found.pattern, [each for each in found.incidents if not each.storm_id])
            held = [each for each in burst.incidents if each.incident_id in self.held]
            if not held:
                continue
            is_storm = burst.is_storm(self._progress.series)
            since = min(self.held[each.incident_id] for each in held)
            if not flush and now < _hold_until(burst, since, is_storm):
                waiting.update(each.incident_id for each in held)
            elif is_storm:
                self._send_storm(burst, held, since)
        for incident in incidents:
            if incident.incident_id not in waiting:
                self._release(incident)

    def _release(self, incident: Incident) -> None:
        """Send an incident's own alert now, if it is held."""
        if (since := self.held.pop(incident.incident_id, None)) is None:
            return
        # Repeats of a resolved storm with this id would resolve the new alert.
        self._store.storms.pop(incident.incident_id, None)
        incident.alerted_arrival, incident.alert_severity = since, alert_severity(incident)
        self._store.touch(incident)
        if not incident.is_open:
            self._announcer.alert(_before_closing(incident))
        self._announcer.alert(incident)

    def _send_storm(self, burst: Burst, held: list[Incident], since: float) -> None:
        lead = min(held, key=lambda each: (not each.is_open, self.held[each.incident_id]))
        pattern, began = burst.pattern, burst.onsets[0].time
        grace_seconds = SPAN_WINDOWS * window_seconds(lead.onsets[pattern])
        storm = Storm(
            lead.incident_id, pattern, describe(pattern), began, began, since, grace_seconds, since
        )
        self._store.storms[storm.storm_id] = storm
        for incident in burst.incidents:
            self._add(storm, incident)
        storm.alert = first_storm_alert(storm, lead, burst.incidents)
        self._announcer.alert(storm)
        if not storm.open_ids:
            self._resolve(storm)

    def _add(self, storm: Storm, incident: Incident) -> None:
        key = incident.incident_id
        self.held.pop(key, None)
        storm.sizes[key], storm.rooms[incident.room] = incident.member_count, True
        storm.last_onset = max(storm.last_onset, incident.onsets[storm.pattern].time)
        if incident.is_open:
            storm.open_ids[key] = True
        else:
            _note_closing(storm, incident)
        incident.storm_id, incident.delivery = storm.storm_id, dict(storm.delivery)
        self._pager.review_doubt(incident)
        self._announcer.incident(incident)

    def _resolve(self, storm: Storm) -> None:
        storm.closed_arrival = storm.changed_arrival
        self._announcer.alert(storm)

    def _dissolve(self, storm: Storm) -> None:
        """Resolve a storm, and give each page that is left an alert of its own."""
        self._resolve(storm)
        for incident in (self._store.open[key] for key in storm.open_ids):
            incident.storm_id, incident.onsets, incident.delivery = None, {}, {}
            self._announcer.incident(incident)
            if incident.paged is not None:
                self.take(incident)

    def _firing(self, storm_id: str | None) -> Storm | None:
        storm = self._store.storms.get(storm_id or "")
        return storm if storm and storm.is_firing else None

    def _forget_resolved_storms(self, now: float) -> None:
        for storm in list(self._store.storms.values()):
            if now - (storm.closed_arrival or now) > REPEAT_RESOLVED_SECONDS:
                del self._store.storms[storm.storm_id]


def _note_closing(storm: Storm, incident: Incident) -> None:
    storm.closed, storm.outcome = incident.closed, incident.outcome
    storm.changed_arrival = max(storm.changed_arrival, incident.closed_arrival or 0)


def _is_over(storm: Storm, now: float) -> bool:
    """Whether nearly all came back a while ago, so the rest have faults of their own."""
    left = len(storm.open_ids)
    is_few = left < STORM_SERIES_MIN and left <= STRAGGLER_SHARE * len(storm.sizes)
    return storm.is_firing and is_few and now - storm.changed_arrival > storm.grace_seconds


def _hold_until(burst: Burst, since: float, is_storm: bool) -> float:
    onsets = burst.onsets
    cadence_seconds = min(each.cadence_seconds for each in onsets)
    quiet_seconds = min(max(QUIET_CADENCES * cadence_seconds, QUIET_SECONDS_MIN), QUIET_SECONDS_MAX)
    is_gathering = burst.series >= GATHERING_SERIES_MIN
    if is_breach(burst.pattern) and not is_storm:
        quiet_seconds, is_gathering = QUIET_SECONDS_MIN, False
    latest = max(each.last_arrival for each in onsets)
    if is_gathering:
        latest = max(latest, min(each.first_arrival for each in onsets) + cadence_seconds)
    return min(latest + quiet_seconds, since + HOLD_SECONDS_MAX)


def _before_closing(incident: Incident) -> Incident:
    """A copy for the firing alert of an incident that closed while it was held."""
    revision = incident.revision - 1
    return replace(incident, ending=None, closed=None, closed_arrival=None, revision=revision)
