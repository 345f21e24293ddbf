"""The one rule for `paged`: an incident pages when its evidence reaches the bar.

    weight of a member = size + duration,  0 during its series' warm-up
    evidence           = the sum of its members' weights, less what chance explains
    bar                = BAR_ONE_SERIES + BAR_PER_FLEET * ln(series in the fleet)

Size and duration are logarithms, and so is the bar: among more series, the largest and the longest
of the harmless departures grow as a power of their number.
"""

import math

from collective_services.focus.incident import Incident, Member

BAR_ONE_SERIES = 2.5
BAR_PER_FLEET = 0.5
DURATION_WEIGHT = 1.0
SIZE_MAX = 3.0  # Twenty times the band. Beyond it, size tells of a narrow band, not of more harm.


def weight_of(member: Member) -> float:
    if not member.trusted:
        return 0.0
    # An invalid reading has a delta of 1 by definition, and no size.
    size = (
        0.0 if member.kind == "invalid" else -math.log(max(1 - member.delta, math.exp(-SIZE_MAX)))
    )
    return size + DURATION_WEIGHT * math.log(member.readings)


def reweigh(incident: Incident, member: Member) -> None:
    """Bring a member's weight up to date. Weights only grow."""
    weight = weight_of(member)
    if weight > member.weight:
        incident.shared_weight += member.share * (weight - member.weight)
        incident.top_weight = max(incident.top_weight, weight)
        member.weight = weight


def evidence_of(incident: Incident) -> float:
    """A member that joined by chance still counts in full on its own."""
    return max(incident.shared_weight, incident.top_weight)


def bar_for(fleet_series: int) -> float:
    """The fleet is rounded down to a power of two, so that the bar seldom depends on timing."""
    doublings = max(fleet_series, 1).bit_length() - 1
    return BAR_ONE_SERIES + BAR_PER_FLEET * math.log(2) * doublings
