"""An incident's story: what was expected, what happened, what joined, and how it ended.

Every sentence follows from stored facts, and the cost does not grow with the number of members.
"""

from collections.abc import Mapping
from itertools import islice
from typing import Any

from collective_ai.core.statement import ANONYMOUS
from collective_ai.runtime.protocol.events import GapKind
from collective_ai.runtime.settings.display import scaled
from collective_services.focus.incidents.change_events import is_change
from collective_services.focus.incidents.incident import Incident, IncidentMember
from collective_services.focus.incidents.wording import amount, listed, moment, span

NAMED_MEMBERS = 3

_HAPPENED: dict[GapKind, str] = {
    "deviation": "read {actual}, where {expected} was expected",
    "drift": "had drifted to {actual}, where {expected} was expected",
    "volatility": "became more erratic than usual and read {actual}, where {expected} was expected",
    "stuck": "was stuck at {actual}, although it usually varies",
    "dwell": "had stayed near {actual} for far longer than it usually does",
    "relation": "read {actual}, where the series that it moves with implied {expected}",
    "sibling": "read {actual}, where its siblings read {expected}",
    "mismatch": "read {actual}, against a prediction of {expected}",
}
_ENDED = {
    "recovered": "It was back to normal after {span}.",
    "shifted": "After {span} the new level was taken as normal.",
    "retired": "It closed because its series were retired.",
    "stale": "It expired, since nothing more was heard of it.",
    "crowded_out": "It expired to make room for more deserving incidents.",
}


def story_of(incident: Incident) -> str:
    return _story(incident, _happened(incident.members[incident.lead]))


def headline_of(incident: Incident) -> str:
    """One line, for a table or the title of an alert."""
    return _headline(incident, _happened(incident.members[incident.lead]))


def headline_and_story(incident: Incident) -> tuple[str, str]:
    """Both, for little more than the cost of one: wording the numbers is most of it."""
    happened = _happened(incident.members[incident.lead])
    return _headline(incident, happened), _story(incident, happened)


def opening_of(incident: Incident) -> str:
    return _opening(incident, _happened(incident.members[incident.lead]))


def words_of(member: IncidentMember) -> dict[str, str]:
    """The numbers of a member's strongest gap as a story writes them, without their unit."""
    fields = (
        f for f in ("actual", "predicted", "lower", "upper") if getattr(member, f) is not None
    )
    return {field: _format(member, field, with_unit=False) for field in fields}


def model_sentence(event_type: str, decision: Mapping[str, Any]) -> str | None:
    """What was learned, if the series' model changed."""
    version = decision["active_version"]
    if decision["decision"] == "rolled_back":
        return f"The model of {event_type} was rolled back to version {version}."
    if decision["decision"] != "adopted":
        return None
    before, after = amount(decision["incumbent_error"]), amount(decision["error"])
    what = decision["details"].get("summary", decision["family"])
    return (
        f"A better model of {event_type} was learned ({what}, version {version}):"
        f" its error on past readings is {after}, against {before}."
    )


def _story(incident: Incident, happened: str) -> str:
    sentences = [
        _opening(incident, happened),
        _old_range(incident.members[incident.lead]),
        _predictor(incident.members[incident.lead]),
        # These come early, since a message to a receiver has room for only a story's start.
        *(note.text for note in incident.notes if is_change(note)),
        _other_members(incident),
        _beginning(incident),
        incident.page_reason,
        "It would page, but its room is silenced." if incident.withheld else None,
        _backfill(incident),
        _storm(incident),
        _shift(incident),
        *(note.text for note in incident.notes if not is_change(note)),
        _current_state(incident),
    ]
    return " ".join(filter(None, sentences))


def _headline(incident: Incident, happened: str) -> str:
    lead = incident.members[incident.lead]
    others = f" (and {incident.member_count - 1:,} more)" if incident.member_count > 1 else ""
    if lead.is_offline:
        return f"{lead.room_name} went offline{others}"
    offline = " while offline" if incident.timeliness == "buffered" else ""
    return f"{_label(lead, incident.room)} {happened}{offline}{others}"


def _opening(incident: Incident, happened: str) -> str:
    lead = incident.members[incident.lead]
    when = moment(lead.worst_time, incident.timezone)
    if lead.is_offline:
        return f"At {when}, {lead.room_name} went offline."
    return f"At {when}, {lead.name} in {lead.room_name} {happened}."


def _beginning(incident: Incident) -> str | None:
    """The opening tells of the strongest gap, but a page and an end are timed from the first."""
    began = moment(incident.opened, incident.timezone)
    worst = moment(incident.members[incident.lead].worst_time, incident.timezone)
    return f"The incident had begun at {began}." if began != worst else None


def _old_range(lead: IncidentMember) -> str | None:
    """The forecast follows a fault, so a later gap's expected value may be far from normal."""
    if lead.kind != "deviation" or len(lead.old_band) < 2 or not isinstance(lead.predicted, float):
        return None
    lower, upper = lead.old_band
    if lower <= lead.predicted <= upper or lead.returning:
        return None
    low, high = scaled(lower, lead.scale), scaled(upper, lead.scale)
    width = (upper - lower) * lead.scale
    band = f"{amount(low, None, width)} to {amount(high, lead.unit, width)}"
    return f"By then its forecast had moved: at its first gap, {band} was expected."


def _happened(member: IncidentMember) -> str:
    if member.kind == "silent":
        if member.requested and (expected := _expected(member)):
            return f"sent no reading by the deadline of the prediction {expected}"
        return f"had stopped reporting; it usually does every {span(member.cadence_seconds)}"
    if member.is_down_target:
        return "read 0: the target is down"
    if member.kind == "invalid" or member.actual is None:
        return "sent a reading that is not valid"
    if member.kind == "limit" and member.lower is None and member.upper is None:
        return f"read {_format(member, 'actual')}, which is one of its alarm values"
    if member.kind == "projected":
        limit = _format(member, "lower" if member.upper is None else "upper")
        actual, left = _format(member, "actual"), span(member.seconds_left or 0)
        return f"read {actual}, and at that trend would reach {limit} in {left}"
    if member.returning:
        return f"went back to {_format(member, 'actual')}, about its level before it shifted"
    if member.kind == "limit":
        return f"read {_format(member, 'actual')}, past {_limit(member)}"
    expected = _expected(member) or "something else"
    if member.lower is not None and member.upper is not None and member.lower < member.upper:
        expected += f" ({_format(member, 'lower', with_unit=False)} to {_format(member, 'upper')})"
    return _HAPPENED[member.kind].format(actual=_format(member, "actual"), expected=expected)


def _expected(member: IncidentMember) -> str | None:
    """An interval that is open on one side has no value."""
    if member.predicted is not None:
        return _format(member, "predicted")
    if member.upper is None and member.lower is not None:
        return f"at least {_format(member, 'lower')}"
    if member.lower is None and member.upper is not None:
        return f"at most {_format(member, 'upper')}"
    return None


def _limit(member: IncidentMember) -> str:
    if isinstance(member.actual, int | float):
        if member.upper is not None and member.actual > member.upper:
            return f"its upper limit of {_format(member, 'upper')}"
        if member.lower is not None and member.actual < member.lower:
            return f"its lower limit of {_format(member, 'lower')}"
    return "its limit"


def _format(member: IncidentMember, field: str, with_unit: bool = True) -> str:
    value = scaled(getattr(member, field), member.scale)
    unit, resolution = member.unit if with_unit else None, abs(member.swing) * member.scale
    return amount(value, unit, resolution, is_reading=field == "actual")


def _predictor(lead: IncidentMember) -> str | None:
    if lead.predictor in (None, ANONYMOUS):
        return None
    return f"The prediction was made by {amount(lead.predictor)}."


def _other_members(incident: Incident) -> str | None:
    if len(incident.members) == 1:
        return None
    others = (each for name, each in incident.members.items() if name != incident.lead)
    names = [_label(member, incident.room) for member in islice(others, NAMED_MEMBERS)]
    unnamed = incident.member_count - 1 - len(names)
    verb = {
        "value": "departed",
        "absence": "went silent",
        "validity": "became invalid",
        "projection": "neared a limit",
    }
    names += [f"{unnamed:,} more"] if unnamed else []
    return f"In {incident.room}, {listed(names)} {verb[incident.family]} at about the same time."


def _backfill(incident: Incident) -> str | None:
    if incident.timeliness != "backfill" or incident.paged is None:
        return None
    return "It is known only from history that was sent afterwards, so no alert was sent."


def _storm(incident: Incident) -> str | None:
    if incident.storm_id == incident.incident_id:
        return "Many other incidents began with it, and its alert stands for them all."
    if incident.storm_id:
        return f"It began with many others, and shares the alert of {incident.storm_id}."
    return None


def _shift(incident: Incident) -> str | None:
    lead = incident.members[incident.lead]
    if lead.state == "shifted" and lead.kind == "relation":
        return "The relation then stayed broken."
    if lead.state == "shifted" and lead.level is not None:
        return f"Then {_label(lead, incident.room)} settled at about {_format(lead, 'level')}."
    return None


def _current_state(incident: Incident) -> str | None:
    lasted = span(incident.last_time - incident.opened)
    # The firing alert of an incident that closed before its alert left has no `ending`.
    if ending := incident.ending or incident.natural_ending():
        if ending == "recovered" and incident.back_time is not None:
            lasted = span(incident.back_time - incident.opened)
        return _ENDED.get(ending, "").format(span=lasted)
    departed = incident.counts.get("departed", 0)
    if not departed and incident.members[incident.lead].kind == "relation":
        return "It stays open until the relation holds again or someone accepts the change."
    if not departed:
        return "It stays open until the old level is back or someone accepts the new one."
    if departed < len(incident.members):
        return f"After {lasted}, {departed:,} of {len(incident.members):,} series are still off."
    return f"It has lasted {lasted} so far." if incident.last_time > incident.opened else None


def _label(member: IncidentMember, room: str) -> str:
    """A member's name as seen from `room`."""
    return f"{member.room[len(room) + 1 :]}/{member.name}".lstrip("/")
