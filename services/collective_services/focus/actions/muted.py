"""Whether all of an incident's members are muted, without asking of each at every gap.

This only remembers answers, and is not stored. Members never leave an incident, and a rule that is
in force covers the same series for as long as the settings' `rooms` stay the same.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from weakref import finalize

from collective_ai.runtime.settings import Settings
from collective_services.focus.actions.action import Action
from collective_services.focus.incidents.incident import Incident, IncidentMember

Muting = Callable[[IncidentMember], Action | None]

REMEMBERED_MEMBERS_MIN = 8


@dataclass(slots=True)
class _Cover:
    rooms: object
    member_count: int = 0  # of those that it has seen
    unmuted: list[IncidentMember] = field(default_factory=list)  # or not yet asked about
    # Each rule that mutes some of the others, by its id, and one member that it mutes.
    rules: dict[str, tuple[Action, IncidentMember]] = field(default_factory=dict)

    def stands(self, rooms: object, muting: Muting) -> bool:
        are_in_force = (muting(member) is rule for rule, member in self.rules.values())
        return rooms is self.rooms and all(are_in_force)

    def is_whole(self, incident: Incident, muting: Muting) -> bool:
        members = incident.members
        self.unmuted += islice(reversed(members.values()), len(members) - self.member_count)
        self.member_count, back = len(members), list[IncidentMember]()
        for at, member in enumerate(self.unmuted):
            if incident.is_open and member.state not in ("departed", "shifted"):
                back.append(member)
            elif rule := muting(member):
                self.rules[rule.action_id] = rule, member
            else:
                self.unmuted[:at] = back
                return False
        self.unmuted = back
        return True


class MutedMembers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._covers: dict[int, _Cover] = {}  # by `id`, for as long as the incident exists

    def are_all(self, incident: Incident, muting: Muting) -> bool:
        """Of an open incident, only the members that are off count."""
        key, rooms = id(incident), self._settings.rooms
        if len(incident.members) < REMEMBERED_MEMBERS_MIN:
            return _Cover(rooms).is_whole(incident, muting)
        if key not in self._covers:
            finalize(incident, self._covers.pop, key)
        if key not in self._covers or not self._covers[key].stands(rooms, muting):
            self._covers[key] = _Cover(rooms)
        return self._covers[key].is_whole(incident, muting)
