"""Which receivers hear of a series. An alert goes to each that hears of any of its members."""

import re
from collections.abc import Iterable, Iterator

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.matchers import LABEL_NAME
from collective_ai.runtime.settings.receivers import ReceiverSettings
from collective_ai.runtime.settings.rooms import covers
from collective_services.focus.incidents.incident import IncidentMember

_LABEL_IN_ROOM = re.compile(rf"(?:^|[/,])({LABEL_NAME})=([^/,]*)")


def series_labels(settings: Settings, room: str, event_type: str) -> dict[str, str]:
    """What a matcher can test: `name=value` in the room's path, the room's labels, and its name."""
    configured = settings.rooms_for(room, event_type).labels
    own = {"room": room, "event_type": event_type}
    return {**dict(_LABEL_IN_ROOM.findall(room)), **configured, **own}


def routes(settings: Settings, members: Iterable[IncidentMember]) -> Iterator[str]:
    """The names of the `[[receivers]]` that hear of any of these members."""
    remaining = list(settings.receivers)
    for member in members:
        if not remaining:
            return
        for receiver in [each for each in remaining if _hears_of(each, member, settings)]:
            remaining.remove(receiver)
            yield receiver.name


def _hears_of(receiver: ReceiverSettings, member: IncidentMember, settings: Settings) -> bool:
    # Only a limit or a prediction pages in a room whose priority is `never`.
    priority = "low" if member.priority == "never" and member.requested else member.priority
    if priority not in receiver.priority:
        return False
    path = [*member.room.split("/"), member.event_type]
    if receiver.rooms and not any(covers(pattern, path) for pattern in receiver.rooms):
        return False
    labels = series_labels(settings, member.room, member.event_type) if receiver.match else {}
    return all(matcher.matches(labels) for matcher in receiver.match)
