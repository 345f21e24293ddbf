"""What one gap or departure event means for a member of an incident."""

from collective_ai.runtime.protocol.events import STANDSTILL_KINDS, DepartureEvent, GapEvent, Value
from collective_services.focus.incidents.incident import (
    WINDOW_READINGS,
    Incident,
    IncidentMember,
    family_of,
)
from collective_services.focus.paging.evidence import is_large

UNKNOWN_CADENCE_SECONDS = 10.0
# Faster series count as this fast: a departure of a few milliseconds is not a long one.
CADENCE_SECONDS_MIN = 1.0
FRESH_PAGE_READINGS = 20  # A gap this soon after a page belongs to the same failure.
SWING_MAX = 1e300  # The difference of two finite numbers need not be finite.
_PROJECTION_EVENTS = {"nearing": "ongoing", "averted": "recovered"}


def cadence_of(event: GapEvent) -> float:
    return max(event["cadence_seconds"] or UNKNOWN_CADENCE_SECONDS, CADENCE_SECONDS_MIN)


def unit_of(unit: str | None, is_rate: bool) -> str | None:
    """The unit of a counter's rates, or else of its totals, given either."""
    total = (unit or "").removesuffix("per second").rstrip()
    return f"{total} per second".lstrip() if is_rate else total or None


def is_onset(member: IncidentMember | None, event: GapEvent) -> bool:
    """Whether this is a series' first gap in its incident, or its first breach there."""
    if not member or not member.kinds:
        return not event["returning"]
    return event["requested"] and not member.requested


def is_chatter(member: IncidentMember, time: float) -> bool:
    """A series that wavers about its limit has one breach, and not one for each crossing."""
    if member.breach_time is None:
        return False
    return abs(time - member.breach_time) <= FRESH_PAGE_READINGS * member.cadence_seconds


def is_new_failure(incident: Incident, member: IncidentMember, event: GapEvent) -> bool:
    """Whether a gap is another failure, which an old departure of its series must not absorb."""
    gap = event["gap"]
    if event["time"] - member.first_time <= WINDOW_READINGS * member.cadence_seconds:
        return False
    if member.kind == "relation":  # Let it group with the series that it now departs with.
        return gap["kind"] != "relation"
    was_gradual = member.kinds[0] in ("drift", "volatility")
    if gap["kind"] in STANDSTILL_KINDS:
        is_apart = was_gradual or is_in_old_band(member, gap["actual"])
        return is_apart and not member.stands_still
    # An incident pages only once, so a gap that would page by itself needs a new incident.
    is_gross = gap["kind"] == "deviation" and is_large(gap["delta"])
    if incident.paged is None or event["returning"] or not is_gross:
        return False
    if event["time"] - incident.paged <= FRESH_PAGE_READINGS * member.cadence_seconds:
        return False
    return was_gradual or not is_large(member.delta) or _is_opposite(member, gap["actual"])


def _is_opposite(member: IncidentMember, actual: Value) -> bool:
    """Whether a series that has kept to one side of its old band is now beyond the other."""
    has_kept = member.kind == "deviation" and not member.straddles
    return has_kept and isinstance(actual, float) and is_across_band(member, actual)


def count_gap(incident: Incident, event: GapEvent) -> None:
    gap = event["gap"]
    incident.confirmed |= incident.gaps > 0 and not event["returning"]
    incident.gaps += 1
    incident.unannounced_gap_ids.append(gap["gap_id"])
    incident.delta = max(incident.delta, gap["delta"])
    incident.gap_score = max(incident.gap_score, gap["focus_score"])
    note_news(incident, event["time"], event["arrival"])


def note_news(incident: Incident, time: float, arrival: float) -> None:
    if time >= incident.last_time:
        incident.last_time, incident.last_arrival = time, arrival


def note_back(incident: Incident, member: IncidentMember, time: float) -> None:
    after_worst = min(member.worst_time + member.cadence_seconds, member.last_time)
    incident.back_time = max(incident.back_time or time, time, after_worst)


def apply_gap(incident: Incident, name: str, member: IncidentMember, event: GapEvent) -> None:
    gap = event["gap"]
    incident.move(member, "gap")
    member.last_time = max(member.last_time, event["time"])
    member.latest_gap_time = event["time"]
    member.age_readings = event["readings_seen"]
    member.span = member.span or event.get("span")
    member.requested |= event["requested"]
    if gap["kind"] == "deviation" and not member.old_band:
        member.old_band = [each for each in (gap["lower"], gap["upper"]) if each is not None]
    if gap["kind"] == "limit":
        member.breach_time = event["time"]
    if gap["kind"] != "relation" and not event["returning"]:
        member.own_delta = max(member.own_delta, gap["delta"])
    if gap["kind"] not in member.kinds:
        member.kinds.append(gap["kind"])
    # A return from a shift counts as the strongest gap only if there is no other.
    is_stronger = (not event["returning"], gap["delta"]) > member.strength
    if not member.delta or (is_stronger and not _is_easing(member, event)):
        member.returning = event["returning"]
        member.kind, member.delta, member.worst_time = gap["kind"], gap["delta"], event["time"]
        member.predicted, member.actual = gap["predicted"], gap["actual"]
        member.lower, member.upper = gap["lower"], gap["upper"]
        member.seconds_left, member.predictor = gap.get("seconds_left"), gap.get("predictor")
        if member.is_rate != event["is_rate"]:  # A limit or prediction judges a counter's total.
            member.is_rate, member.unit = event["is_rate"], unit_of(member.unit, event["is_rate"])
        if member.rank > incident.members[incident.lead].rank:
            incident.lead = name
    note_swing(member, gap["actual"])


def _is_easing(member: IncidentMember, event: GapEvent) -> bool:
    """Whether a gap is nearer to normal than the worst, and only off a forecast that followed."""
    expected, worst, actual = member.predicted, member.actual, event["gap"]["actual"]
    if member.returning or not member.kind == event["gap"]["kind"] == "deviation":
        return False
    if not (isinstance(expected, float) and isinstance(worst, float) and isinstance(actual, float)):
        return False
    return min(expected, worst) < actual < max(expected, worst)


def note_swing(member: IncidentMember, actual: Value) -> None:
    if isinstance(actual, (float, int)) and isinstance(member.predicted, (float, int)):
        swing = min(max(actual - member.predicted, -SWING_MAX), SWING_MAX)
        member.swing = max(member.swing, float(swing), key=abs)


def transition_for(member: IncidentMember, event: DepartureEvent) -> str:
    """The event for `MEMBER_TRANSITIONS`.

    A series can shift many times. `returned` says that it is back from the first, so it ends all.
    """
    status = event["status"]
    if (member.kind == "projected") != (status in _PROJECTION_EVENTS):
        return "unrelated"
    if member.kind == "projected":
        return _PROJECTION_EVENTS[status]
    if status == "settled" and family_of(member.kind) != "value":
        return "recovered"  # It reports again. A new level belongs to another incident.
    if status == "settled" and member.was_accepted and is_in_old_band(member, event["actual"]):
        return "returned"  # The comparator has forgotten the old level, so to it this is a new one.
    if status == "returned" and member.state == "departed" and member.requested:
        return "unrelated"  # The end of an earlier shift is not the end of a breach.
    if member.state != "shifted" or status not in ("settled", "returned"):
        return status
    # Once a level is accepted, a return is to that one. An undo wants the level before it.
    is_back = status == "returned" and not (member.was_accepted and member.old_band)
    return "returned" if is_back else "settled"


def is_across_band(member: IncidentMember, value: float | None) -> bool:
    if member.lower is None or member.upper is None or value is None:
        return False
    return value < member.lower if member.swing > 0 else value > member.upper


def is_in_old_band(member: IncidentMember, value: Value) -> bool:
    if len(member.old_band) < 2 or not isinstance(value, int | float):
        return False
    return member.old_band[0] <= value <= member.old_band[1]
