"""Room rules that change while a service runs.

Focus notices that the settings file has changed, and sends its rules as a `set_rooms` command.
Each core applies them at that place in its log. A process that read the file after the command
was issued has newer rules already, and keeps them.

Operators' tunings come as `tune` commands, and lie over the file's rules, whichever those are.
"""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any

import orjson
from pydantic import TypeAdapter

from collective_ai.runtime.protocol.commands import SetRooms, Tune
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.rooms import TUNED, RoomRules, RoomSettings, without_tunings

STATE_KEY, TUNINGS_KEY = "live_rooms", "tunings"
_RULES: TypeAdapter[dict[str, RoomSettings]] = TypeAdapter(RoomRules)


class LiveRooms:
    """`settings` is a core's own copy, whose `rooms` are replaced in place."""

    def __init__(self, settings: Settings, state: Mapping[str, Any] | None) -> None:
        self.settings = settings.model_copy()
        self._applied: SetRooms | None = None
        self.tunings: dict[str, Tune] = {}  # by room
        if stored := (state or {}).get(STATE_KEY):
            self.apply(orjson.loads(stored))
        for tuning in orjson.loads((state or {}).get(TUNINGS_KEY, b"[]")):
            self.tune(tuning)

    def apply(self, command: SetRooms) -> bool:
        """Say whether the rules have changed."""
        newest = self._applied["issued_at"] if self._applied else self.settings.origin.read_at
        if command["issued_at"] <= newest:
            return False
        self._applied, before = command, encode_rooms(self.settings.rooms)
        self._lay_over(decode_rooms(command["rooms"]))
        return command["rooms"] != before

    def tune(self, command: Tune) -> bool:
        """Say whether the rules have changed."""
        room, before = command["room"], self.tunings.pop(command["room"], None)
        if command["priority"] or command["sensitivity"]:
            self.tunings[room] = command
        self._lay_over(without_tunings(self.settings.rooms))
        return self.tunings.get(room) != before

    def save(self) -> dict[str, Any]:
        parts = {STATE_KEY: self._applied, TUNINGS_KEY: list(self.tunings.values())}
        return {key: orjson.dumps(part) for key, part in parts.items() if part}

    def _lay_over(self, rooms: dict[str, RoomSettings]) -> None:
        tuned = {TUNED + room: _rule_of(tuning) for room, tuning in self.tunings.items()}
        self.settings.rooms = rooms | tuned


def _rule_of(tuning: Tune) -> RoomSettings:
    given = {"priority": tuning["priority"], "sensitivity": tuning["sensitivity"]}
    return RoomSettings.model_validate({key: value for key, value in given.items() if value})


def encode_rooms(rooms: dict[str, RoomSettings]) -> str:
    """The file's rules. As text, since their order counts and a command's keys may be sorted."""
    return _RULES.dump_json(without_tunings(rooms)).decode()


def decode_rooms(encoded: str) -> dict[str, RoomSettings]:
    """Raises ValueError for rules that the settings would not take."""
    return _RULES.validate_python(orjson.loads(encoded))


def rooms_digest(rooms: dict[str, RoomSettings]) -> str:
    return blake2b(encode_rooms(rooms).encode(), digest_size=8).hexdigest()


def keys_needing_restart(old: dict[str, RoomSettings], new: dict[str, RoomSettings]) -> list[str]:
    """Of the keys that the sensor and the learner read at their start, those that differ."""

    def given(rooms: dict[str, RoomSettings]) -> set[tuple[str, str, object]]:
        return {
            (key, *item) for key, rule in rooms.items() for item in rule.whole_room_keys.items()
        }

    return sorted({name for _, name, _ in given(old) ^ given(new)})
