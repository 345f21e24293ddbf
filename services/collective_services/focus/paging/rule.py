"""The one rule for `paged`: an incident pages when its evidence reaches the bar.

    size     = ln(how many times its threshold a series is off)
    evidence = the larger of  the greatest size    * (1 + BREADTH * ln(members))
                         and  a size that has held * DURATION * sqrt(readings for which it has)
    bar      = BAR * sqrt(1 + ln(series in the fleet))

Breadth is a logarithm, because series that move together largely repeat one another. Duration is a
root, as in the error of a mean. The bar grows as the largest of that many chance errors does.
"""

import math
from typing import Literal, TypeAlias

from collective_services.focus.incidents.incident import Incident, IncidentMember

Ground: TypeAlias = Literal["size", "duration", "breadth"]

BAR = 1.5  # In a fleet of one, a single reading must be 4.5 times its threshold.
BREADTH = 10.0  # A second series is far better evidence than a larger error: it clears the sensor.
DURATION = 0.5  # Readings in a row are alike: about four make one independent reading.
SIZE_MAX = 4.6  # A hundred times the threshold. More tells of a narrow band, not of more harm.
# A broken relation counts only by lasting: its band is narrow, and it is no second witness, since
# it follows from the readings of the other members.
RELATION_SIZE_MAX = 1.0


def weigh(incident: Incident, member: IncidentMember, delta_now: float = 0.0) -> None:
    """Take in a member's gap or, given `delta_now`, news that it is still off."""
    if not member.is_off_alone:
        return
    # A routine adds no breadth unless it lasts.
    if not member.counted and (delta_now or not member.is_routine):
        member.counted = True
        incident.breadth += member.share if incident.breadth else 1
    size = _size_of(member, delta_now)
    incident.size = max(incident.size, size)
    _weigh_duration(incident, size, delta_now, member.readings)
    if member.kind == "deviation":
        # It can go much further out without a second gap. News comes each time its age doubles.
        _weigh_duration(incident, _size(member.lasting_delta), delta_now, member.readings / 2)
        member.lasting_delta = delta_now


def weigh_relation(incident: Incident, member: IncidentMember, delta_now: float) -> None:
    """Take in news that a member is still out of its relation."""
    _weigh_duration(incident, RELATION_SIZE_MAX, delta_now, member.readings)


def evidence_of(incident: Incident) -> float:
    """It never falls."""
    broad = incident.size * (1 + BREADTH * math.log(max(incident.breadth, 1)))
    return max(broad, incident.lasting)


def ground_of(incident: Incident, bar: float) -> Ground:
    """What takes an incident's evidence to a bar that it has reached."""
    return "size" if incident.size >= bar else "duration" if incident.lasting >= bar else "breadth"


def is_large(delta: float) -> bool:
    """Whether one such reading would page in a fleet of one."""
    return _size(delta) >= BAR


def bar_for(fleet_series: int) -> float:
    """The fleet is rounded down to a power of two, so that the bar seldom depends on timing."""
    doublings = max(fleet_series, 1).bit_length() - 1
    return BAR * math.sqrt(1 + doublings * math.log(2))


def _weigh_duration(incident: Incident, size: float, delta_now: float, readings: float) -> None:
    lasting = min(size, _size(delta_now)) * DURATION * math.sqrt(readings)
    incident.lasting = max(incident.lasting, lasting)


def _size_of(member: IncidentMember, delta_now: float) -> float:
    """A series that is silent, stuck or invalid is off by how long it has been so."""
    if member.kind == "relation":
        return _size(member.own_delta)
    if member.kind == "invalid":
        return _size(1 - 1 / member.readings)
    grows = member.kind == "silent" or "stuck" in member.kinds
    return _size(max(member.delta, delta_now if grows else 0))


def _size(delta: float) -> float:
    return -math.log(max(1 - delta, math.exp(-SIZE_MAX)))
