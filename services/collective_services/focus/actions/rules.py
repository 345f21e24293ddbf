"""Stores operators' actions, and finds the silences, retirements and expectations in force."""

from collections.abc import Iterable, Iterator

import orjson
from pydantic import TypeAdapter

from collective_ai.runtime.names import in_subtree, series_name
from collective_ai.runtime.protocol.events import GapEvent
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.matchers import all_match, parse_matchers
from collective_ai.runtime.state.strict import load_json
from collective_services.focus.actions.action import Action
from collective_services.focus.actions.muted import MutedMembers
from collective_services.focus.actions.window import is_over
from collective_services.focus.incidents.incident import (
    Incident,
    IncidentMember,
)
from collective_services.focus.rooms import lineage

RULES_MAX = 100_000  # Silences, retirements, tunings and expected shapes together.
PAST_ACTIONS_MAX = 10_000
_STORED = TypeAdapter(list[Action])


class OperatorRules:
    """Every action that is a rule in force, and the latest of the others."""

    def __init__(self, settings: Settings, state: bytes | None) -> None:
        self._settings, self._muted = settings, MutedMembers(settings)
        self.actions: dict[str, Action] = {}
        self.count = 0
        self._standing: dict[str, list[Action]] = {}
        for action in load_json(_STORED, state or b"[]", "action"):
            self._index(action)
        self._encoded = state

    def add(self, action: Action) -> None:
        self._index(action)
        self._encoded = None
        if len(self.actions) > PAST_ACTIONS_MAX and len(self.actions) % 100 == 0:
            past = [key for key, each in self.actions.items() if not each.is_rule]
            for key in past[:-PAST_ACTIONS_MAX]:
                del self.actions[key]

    def undo(self, action: Action, time: float) -> None:
        for name in action.subjects:
            self.count -= 1
            self._standing[name].remove(action)
            if not self._standing[name]:
                del self._standing[name]
        action.undone, action.shapes = time, {}
        self._encoded = None

    def free_capacity(self, wanted: int, time: float) -> bool:
        """Say whether `wanted` more rules fit, after lifting the silences that are over."""
        if self.count + wanted > RULES_MAX:
            for action in self.actions.values():
                if action.window and action.is_rule and is_over(action.window, time):
                    self.undo(action, time)
        return self.count + wanted <= RULES_MAX

    def muting_gap(self, event: GapEvent) -> Action | None:
        room, event_type = event["gap"]["room"], event["gap"]["event_type"]
        return self.muting(room, event_type, event["arrival"], event.get("label_text", ""))

    def muting(
        self, room: str, event_type: str, arrival: float, label_text: str = ""
    ) -> Action | None:
        """The retirement, else the silence, that covers a series or a whole room.

        `arrival` is by the wall clock. What arrived before a silence was made, and is judged only
        after, is silenced too.
        """
        for action in self._covering(room, event_type):
            if action.action == "retire":
                return action
        return self._silence(room, event_type, arrival, label_text)

    def silences_over(self, incidents: Iterable[Incident], now: float) -> list[Action]:
        """Silences that together cover all their series, even those that are back; else none."""
        found: dict[str, Action] = {}
        for member in (member for each in incidents for member in each.members.values()):
            silence = self._silence(member.room, member.event_type, now, member.label_text)
            if not silence:
                return []
            found[silence.action_id] = silence
        return list(found.values())

    def silences_of(self, members: Iterable[IncidentMember], now: float) -> list[Action]:
        """A silence for each of these series that is under one, without repeats."""
        found = (self._silence(m.room, m.event_type, now, m.label_text) for m in members)
        return list({each.action_id: each for each in found if each}.values())

    def repeated_by(self, action: Action) -> Action | None:
        """The action that still stands, and has done all that this one asks."""
        if action.action == "tune":
            return self._repeated_tuning(action)
        among: Iterable[Action] = self.actions.values()
        if not action.incident_id:
            among = self._standing.get(series_name(action.room or "", action.event_type or ""), ())
        return next((each for each in among if action.repeats(each)), None)

    def renew(self, standing: Action, repeat: Action) -> None:
        """A silence that is sent again must last for as long as its repeat asks."""
        if repeat.window != standing.window:
            standing.window, standing.time = repeat.window, repeat.time
            self._encoded = None

    def mutes(self, incident: Incident, arrival: float) -> bool:
        """Whether every series that is off in an incident is silenced."""
        if not self._standing:
            return False
        if self.muting(incident.room, "", arrival):
            return True
        return self._muted.are_all(
            incident, lambda each: self.muting(each.room, each.event_type, arrival, each.label_text)
        )

    def retirements_under(self, room: str) -> list[Action]:
        retirements = (each for each in self.actions.values() if each.action == "retire")
        return [each for each in retirements if each.is_rule and in_subtree(each.room or "", room)]

    def tunings_of(self, room: str) -> list[Action]:
        """Those on this very room that have not been undone, the oldest first."""
        return [each for each in self._standing.get(series_name(room), ()) if each.action == "tune"]

    def verdict_on(self, incident_id: str) -> Action | None:
        """The latest verdict on an incident that has not been undone."""
        for action in reversed(self.actions.values()):
            if action.verdict and action.incident_id == incident_id and not action.is_void:
                return action
        return None

    def notes_on(self, incident_id: str) -> list[Action]:
        """Agents' notes that have not been removed, the oldest first."""
        notes = (each for each in self.actions.values() if each.action == "note")
        return [each for each in notes if each.incident_id == incident_id and not each.is_void]

    def expected_readings(self, name: str, member: IncidentMember) -> float:
        """For how many readings what a member does is expected; 0 if it is not."""
        shapes = (each.shapes[name] for each in self._standing.get(name, ()) if each.shapes)
        return max((each.readings_max for each in shapes if each.covers(member)), default=0)

    def complete_shape(self, action_id: str, name: str, member: IncidentMember) -> None:
        """What was marked as expected while it lasted is over, so its length is now known."""
        action = self.actions.get(action_id)
        if action and name in action.shapes:
            action.shapes[name].readings = member.readings
            self._encoded = None

    def save(self) -> bytes:
        self._encoded = self._encoded or orjson.dumps(list(self.actions.values()))
        return self._encoded

    def _index(self, action: Action) -> None:
        self.actions[action.action_id] = action
        for name in action.subjects:
            self.count += 1
            self._standing.setdefault(name, []).append(action)

    def _repeated_tuning(self, action: Action) -> Action | None:
        """Of each key, only the latest value counts: going back to an earlier one is a change."""
        earlier, setter = self.tunings_of(action.room or "")[::-1], None
        for key in ("priority", "sensitivity"):
            if wanted := getattr(action, key):
                setter = next((each for each in earlier if getattr(each, key)), None)
                if not setter or getattr(setter, key) != wanted:
                    return None
        return setter

    def _silence(
        self, room: str, event_type: str, arrival: float, label_text: str
    ) -> Action | None:
        for action in self._covering(room, event_type):
            if action.is_silencing(arrival) and self._selects(action, room, event_type, label_text):
                return action
        return None

    def _selects(self, action: Action, room: str, event_type: str, label_text: str) -> bool:
        """Matchers select series, and never a whole room."""
        if not action.match or not event_type:
            return not action.match
        labels = self._settings.labels_for(room, event_type, label_text)
        return all_match(parse_matchers(action.match), labels)

    def _covering(self, room: str, event_type: str) -> Iterator[Action]:
        if self._standing:
            for name in (series_name(room, event_type), *map(series_name, (*lineage(room), ""))):
                yield from self._standing.get(name, ())
