"""A simulated operator, who judges each page by the labels and gives focus the verdict."""

import math
from collections.abc import Sequence

import orjson

from collective_ai.runtime.protocol.publications import Publication
from collective_services.focus.core import Focus
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.log import ActionEvent, Entry
from collective_services.tools.replay.labels import Labels

# A page this many readings before or after a labelled period is still about that fault.
READINGS_BEFORE, READINGS_AFTER = 2, 10
# The operator needs to see how it goes on: the verdict comes this late, or when it closes.
JUDGING_READINGS = 10


class SimulatedOperator:
    """It knows a page's label only after the page, so a verdict affects only what comes later."""

    def __init__(self, labels: Labels) -> None:
        self._labels = labels
        self._unjudged: dict[str, Incident] = {}

    def step(self, focus: Focus, events: Sequence[Entry]) -> list[Publication]:
        """Give focus the events, with each verdict before the first event that is later than it."""
        publications: list[Publication] = []
        for event in events:
            arrival = dict(event).get("arrival")
            if self._unjudged and isinstance(arrival, float):
                publications += focus.step(self._verdicts_due(arrival))
            caused = focus.step([event])
            self._note_pages(focus, caused)
            publications += caused
        return publications

    def catch_up(self, focus: Focus, now: float = math.inf) -> list[Publication]:
        """Give the verdicts that are due, although no event has come."""
        return focus.step(self._verdicts_due(now))

    def _note_pages(self, focus: Focus, publications: list[Publication]) -> None:
        messages = (
            orjson.loads(each.payload) for each in publications if each.stream == "INCIDENTS"
        )
        for message in (each for each in messages if each["change"] == "paged"):
            incident = focus.store.get(message["incident_id"])
            # Labels say nothing of missing or invalid data, nor of the time before they begin.
            if incident and incident.family == "value" and _paged(incident) >= self._labels.since:
                self._unjudged[incident.incident_id] = incident

    def _verdicts_due(self, now: float) -> list[ActionEvent]:
        due = [each for each in self._unjudged.values() if _judging_time(each) < now]
        for incident in due:
            del self._unjudged[incident.incident_id]
        return [self._verdict(each) for each in sorted(due, key=_judging_time)]

    def _verdict(self, incident: Incident) -> ActionEvent:
        paged, cadence = _paged(incident), incident.members[incident.lead].cadence_seconds
        is_real = any(
            start - READINGS_BEFORE * cadence <= paged <= end + READINGS_AFTER * cadence
            for start, end in self._labels.periods
        )
        return {
            "type": "action",
            "action_id": f"verdict-{incident.incident_id}",
            "action": "verdict",
            "time": _judging_time(incident),
            "by": "the simulated operator",
            "incident_id": incident.incident_id,
            "verdict": "real" if is_real else "noise",
        }


def _paged(incident: Incident) -> float:
    assert incident.paged is not None
    return incident.paged


def _judging_time(incident: Incident) -> float:
    latest = _paged(incident) + JUDGING_READINGS * incident.members[incident.lead].cadence_seconds
    return latest if incident.closed is None else min(incident.closed, latest)
