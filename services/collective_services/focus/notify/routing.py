"""Which receivers hear of a series. An alert goes to each that hears of any of its members."""

from collections.abc import Iterable, Iterator, Mapping

from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.matchers import all_match
from collective_ai.runtime.settings.receivers import ReceiverSettings
from collective_ai.runtime.settings.rooms import Priority, covers, resolve, without_tunings
from collective_services.focus.incidents.incident import IncidentMember

# Labels that say whose a series is, and that routes are commonly written for.
_OWNERS = frozenset(
    {
        "cluster",
        "env",
        "environment",
        "job",
        "namespace",
        "owner",
        "service",
        "service_name",
        "team",
    }
)


def routes(settings: Settings, members: Iterable[IncidentMember]) -> Iterator[str]:
    """The names of the `[[receivers]]` that hear of any of these members."""
    remaining = list(settings.receivers)
    for member in members:
        if not remaining:
            return
        for receiver in [each for each in remaining if _hears_of_member(each, member, settings)]:
            remaining.remove(receiver)
            yield receiver.name


def receivers_of(settings: Settings, room: str, event_type: str, label_text: str) -> list[str]:
    """The names of the `[[receivers]]` that would hear of a page for this series."""
    series = room, event_type, label_text
    priority = settings.rooms_for(*series).priority
    return [each.name for each in settings.receivers if _hears_of(each, priority, series, settings)]


def _hears_of_member(
    receiver: ReceiverSettings, member: IncidentMember, settings: Settings
) -> bool:
    series = member.room, member.event_type, member.label_text
    if not member.requested:
        return _hears_of(receiver, member.priority, series, settings)
    # A limit or a prediction pages even at `never`, and no tuning takes it from a receiver.
    untuned = resolve(without_tunings(settings.rooms), *series).priority
    return any(
        _hears_of(receiver, "low" if priority == "never" else priority, series, settings)
        for priority in {member.priority, untuned}
    )


def _hears_of(
    receiver: ReceiverSettings, priority: Priority, series: tuple[str, str, str], settings: Settings
) -> bool:
    if priority not in receiver.priority:
        return False
    path = [*series[0].split("/"), series[1]]
    if receiver.rooms and not any(covers(pattern, path) for pattern in receiver.rooms):
        return False
    return not receiver.match or all_match(receiver.match, settings.labels_for(*series))


def fits_alert(
    settings: Settings, labels: Mapping[str, str], severity: str, series: tuple[str, str, str]
) -> bool:
    """Whether Alertmanager would route this series as it has an alert with these labels.

    They cannot change once it is sent, so a series that does not fit needs an alert of its own.
    """
    if not settings.focus.alertmanager_urls:
        return True
    room, own = settings.rooms_for(*series), settings.labels_for(*series)
    added = {name for each in settings.rooms.values() for name in each.labels}
    if room.priority == "high" and severity != "critical":
        return False
    return all(own.get(name) == labels[name] for name in (added | _OWNERS) & labels.keys())
