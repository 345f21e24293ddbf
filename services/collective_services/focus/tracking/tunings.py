"""Puts operators' changes of a room's priority or sensitivity into force, here and upstream."""

from collective_ai.runtime.live_rooms import LiveRooms
from collective_ai.runtime.protocol.commands import Tune
from collective_ai.runtime.settings.rooms import Priority
from collective_services.focus.actions.action import Action
from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.notify.outbox import COMPARATOR, Outbox

TUNED_ROOMS_MAX = 100  # Each is one more rule to try on every new series.


class Tunings:
    def __init__(self, rooms: LiveRooms, rules: OperatorRules, outbox: Outbox) -> None:
        self._rooms, self._rules, self._outbox = rooms, rules, outbox

    @property
    def in_force(self) -> list[Tune]:
        return list(self._rooms.tunings.values())

    def changed(self, room: str, priority: Priority | None, sensitivity: float | None) -> Tune:
        """A room's tuning after this change. Of each key, the latest action's value holds."""
        for action in reversed(self._rules.tunings_of(room)):
            priority, sensitivity = priority or action.priority, sensitivity or action.sensitivity
        return Tune(command="tune", room=room, priority=priority, sensitivity=sensitivity)

    def refusal(self, action: Action) -> str | None:
        if action.room not in self._rooms.tunings and len(self._rooms.tunings) >= TUNED_ROOMS_MAX:
            return f"{TUNED_ROOMS_MAX} rooms are tuned: move some to the settings, and undo them"
        return None

    def refresh(self, room: str, key: str) -> None:
        """After an action on the room was taken or undone."""
        command = self.changed(room, None, None)
        if self._rooms.tune(command):
            self._outbox.post(COMPARATOR, key, {"room": "", "event_type": "", "command": command})
