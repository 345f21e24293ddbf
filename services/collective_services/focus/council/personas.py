"""Five personas, each of which weighs the evidence for one explanation.

A confidence is a rule of thumb that orders the explanations, not a measured probability.
"""

from collections.abc import Callable
from typing import NamedTuple

from collective_ai.runtime.settings.display import scaled
from collective_services.focus.council.evidence import IncidentEvidence
from collective_services.focus.incidents.incident import IncidentMember
from collective_services.focus.incidents.wording import amount, counted, shortened, span

RULED_OUT, DOUBTFUL, POSSIBLE, LIKELY, STRONG, TELLING = 0.02, 0.1, 0.3, 0.55, 0.75, 0.95
# A steady series that doubles or nearly vanishes may be a broken probe or a real failure. Until it
# settles, the probe is the first guess, but too weak a one to be called the cause.
LEAP, LEAP_DELTA, SUSPECTED = 0.75, 0.9, 0.5
FLEET_ROOMS = 3
FULL_PERCENT = 100


class PersonaFinding(NamedTuple):
    confidence: float
    text: str
    figures: dict[str, float]


class Persona(NamedTuple):
    name: str
    explanation: str
    brief: str  # for a language model
    read: Callable[[IncidentEvidence], PersonaFinding]


def _sensor_fault(evidence: IncidentEvidence) -> PersonaFinding:
    lead, count = evidence.lead, evidence.incident.member_count
    figures = {"series": count, "relative_jump": evidence.relative_jump}
    confidence, symptom = _symptom(evidence)
    text = f"{_name(lead)} {symptom}"
    if evidence.incident.storm_id:
        return PersonaFinding(RULED_OUT, "Many other rooms failed at the same time.", figures)
    if evidence.is_alone:
        return PersonaFinding(confidence, f"{text}, and no other series departed with it.", figures)
    if all(each.kind == "relation" for each in evidence.members if each is not lead):
        return PersonaFinding(confidence, f"{text}, and the others only disagree with it.", figures)
    if evidence.rooms == 1 and evidence.incident.lacks_data:
        return PersonaFinding(
            STRONG, f"{count:,} series of one room failed, as one device would.", figures
        )
    doubt = confidence * POSSIBLE if count == 2 else RULED_OUT
    return PersonaFinding(
        doubt, f"{count:,} series departed, and sensors seldom fail together.", figures
    )


def _symptom(evidence: IncidentEvidence) -> tuple[float, str]:
    lead = evidence.lead
    by_kind = {
        "invalid": (TELLING, "sent readings that are not valid"),
        "stuck": (TELLING, "froze"),
        "silent": (STRONG, "stopped reporting"),
        "relation": (STRONG, "contradicts the series that it moves with"),
    }
    if lead.is_down_target:
        return TELLING, "says that its target is down"
    if lead.actual == 0 and lead.kind != "relation" and not evidence.relative_jump:
        return DOUBTFUL, "read zero, as it would if what it counts had stopped"
    if lead.actual == 0 and lead.kind != "relation":
        return SUSPECTED, "fell to exactly zero"
    if lead.actual == FULL_PERCENT and lead.kind == "deviation" and lead.swing > 0:
        return SUSPECTED, "rose to exactly 100, as it also would if what it measures were full"
    for kind, symptom in by_kind.items():
        if kind in lead.kinds:
            return symptom
    if _is_erratic(lead):
        return STRONG if evidence.relative_jump else POSSIBLE, "became erratic"
    if lead.in_coalition:
        return LIKELY, "moved without the series that it moves with"
    if lead.kind == "deviation" and evidence.relative_jump >= LEAP and lead.delta >= LEAP_DELTA:
        level = amount(scaled(lead.predicted, lead.scale), lead.unit)
        return SUSPECTED, f"left its steady level of {level} abruptly"
    if lead.state == "recovered":
        return POSSIBLE, "left its level and came back"
    return POSSIBLE if lead.kind == "drift" else DOUBTFUL, "shows no mark of a broken sensor"


def _new_normal(evidence: IncidentEvidence) -> PersonaFinding:
    lead, members = evidence.lead, evidence.members
    settled = sum(each.state == "shifted" for each in members)
    figures = {"settled_series": settled, "readings": lead.readings}
    if lead.kind == "projected":
        return PersonaFinding(
            POSSIBLE, f"{_name(lead)} is moving steadily towards a limit.", figures
        )
    if evidence.incident.lacks_data or lead.stands_still or _is_erratic(lead):
        return PersonaFinding(RULED_OUT, f"{_name(lead)} has no steady level.", figures)
    if lead.state in ("recovered", "retired"):
        return PersonaFinding(RULED_OUT, f"{_name(lead)} did not stay at a new level.", figures)
    if lead.state == "shifted":
        level = amount(scaled(lead.level, lead.scale), lead.unit)
        confidence, text = LIKELY, f"settled at about {level}"
    else:
        lasted = lead.last_time - lead.first_time
        since = f"has been off for {span(lasted)}" if lasted >= 1 else "has just left its band"
        confidence, text = POSSIBLE + DOUBTFUL, f"{since}, and has not settled"
    # That several series moved asks for a common cause, even if they stay where they went.
    advice = "A failure looks the same as a planned change: find the cause before accepting it."
    return PersonaFinding(
        confidence / len(members) ** 0.5, f"{_name(lead)} {text}. {advice}", figures
    )


def _schedule(evidence: IncidentEvidence) -> PersonaFinding:
    members = evidence.members
    regulars = [each for each in members if _is_regular(each)]
    days = max(each.echoes for each in regulars or members)
    figures: dict[str, float] = {"regular_series": len(regulars), "earlier_days": days}
    if not regulars:
        return PersonaFinding(
            RULED_OUT, "No member has a habit of departing at this time.", figures
        )
    share = len(regulars) / len(members)
    who = _name(regulars[0]) if len(regulars) == 1 else f"{len(regulars):,} series"
    text = f"{who} departed at this time of day on {counted(days, 'earlier day')}."
    confidence = TELLING if days > 1 or len(regulars) > 1 else STRONG
    return PersonaFinding(confidence * min(1.5 * share, 1), text, figures)


def _upstream_cause(evidence: IncidentEvidence) -> PersonaFinding:
    incident, first = evidence.incident, evidence.first
    figures = {
        "event_types": evidence.event_types,
        "rooms": evidence.rooms,
        "head_start_seconds": evidence.head_start_seconds,
    }
    if incident.storm_id and incident.lacks_data:
        text = "Many series failed together, as when a collector, link or supply does."
        return PersonaFinding(TELLING, text, figures)
    if incident.storm_id:
        return PersonaFinding(DOUBTFUL, "The same quantity moved in many series at once.", figures)
    if evidence.is_alone:
        return PersonaFinding(RULED_OUT, "No other series departed before or after it.", figures)
    if evidence.is_one_workload:
        return PersonaFinding(RULED_OUT, "All are signals of one workload.", figures)
    if incident.family == "absence":
        text = f"{counted(evidence.rooms, 'room')} under {incident.room} went silent together"
        confidence = STRONG if evidence.rooms > 1 else POSSIBLE
        return PersonaFinding(
            confidence, f"{text}, as when a shared link or supply fails.", figures
        )
    if evidence.event_types == 1 and not _has_led(evidence):
        return PersonaFinding(DOUBTFUL, "All are one quantity, and none went first.", figures)
    text = f"{counted(incident.member_count, 'series')} in {incident.room} moved together"
    if _has_led(evidence):
        text += f", and {_name(first)} went first by {span(evidence.head_start_seconds)}"
    confidence = POSSIBLE if evidence.event_types == 1 else STRONG
    return PersonaFinding(confidence * (1 - _fleet_share(evidence) / 2), f"{text}.", figures)


def _fleet_wide(evidence: IncidentEvidence) -> PersonaFinding:
    rooms, incident = evidence.commonest_type_rooms, evidence.incident
    figures = {"rooms": rooms, "share_of_rooms": rooms / evidence.rooms}
    if incident.facts.get("consensus", {}).get("decision") == "fleet_wide":
        return PersonaFinding(TELLING, "The peers voted that they see it too.", figures)
    if incident.storm_id and not incident.lacks_data:
        return PersonaFinding(TELLING, "Many other rooms departed in the same way.", figures)
    if evidence.is_one_workload:
        return PersonaFinding(RULED_OUT, "All are signals of one workload.", figures)
    if rooms == 1:
        return PersonaFinding(RULED_OUT, "No other room shows it in the same quantity.", figures)
    text = f"{shortened(evidence.commonest_type)} departed in {rooms:,} rooms of {incident.room}."
    if incident.family == "absence":
        return PersonaFinding(POSSIBLE, text, figures)
    confidence = STRONG if rooms >= FLEET_ROOMS else LIKELY
    return PersonaFinding(confidence * rooms / evidence.rooms, text, figures)


def _fleet_share(evidence: IncidentEvidence) -> float:
    rooms = evidence.commonest_type_rooms
    return rooms / evidence.rooms if rooms > 1 else 0.0


def _has_led(evidence: IncidentEvidence) -> bool:
    return evidence.head_start_seconds >= evidence.first.cadence_seconds


def _is_erratic(member: IncidentMember) -> bool:
    return member.straddles or "volatility" in member.kinds


def _is_regular(member: IncidentMember) -> bool:
    """A series that departs all the time meets any hour once by chance."""
    return member.echoes > 1 or (member.echoes == 1 and member.earlier_departures <= 4)


def _name(member: IncidentMember) -> str:
    return shortened(f"{member.room.rpartition('/')[2]}/{member.name}")


PERSONAS = (
    Persona(
        "sensor_fault",
        "a sensor fault",
        "You suspect the instrument: a frozen, dead, noisy or miswired sensor.",
        _sensor_fault,
    ),
    Persona(
        "new_normal",
        "a lasting change of unknown cause",
        "You ask what moved the level for good: a setpoint, a release or a failed part. "
        "You never call it normal while its cause is unknown.",
        _new_normal,
    ),
    Persona(
        "schedule",
        "a schedule or season",
        "You look for the calendar: shifts, nightly jobs, weekends and seasons.",
        _schedule,
    ),
    Persona(
        "upstream_cause",
        "an upstream cause",
        "You look for one cause that spread to several series, and for which moved first.",
        _upstream_cause,
    ),
    Persona(
        "fleet_wide",
        "a fleet-wide event",
        "You look for what hits many rooms alike: weather, power, a rollout.",
        _fleet_wide,
    ),
)
