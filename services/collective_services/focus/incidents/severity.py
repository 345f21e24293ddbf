"""An incident's severity: how far off it is, within what its evidence can support.

A gap's delta is measured against its series' usual noise. On a very quiet series one odd reading
has a delta near 1, while an outage begins with a delta near 0 and grows as it lasts.
"""

from collective_ai.core.compare import GapSeverity, severity_of
from collective_ai.runtime.settings.metric_defaults import UP, workload_of
from collective_services.focus.incidents.incident import Incident, IncidentMember

WIDE_SERIES = 20
#: Traffic can fall by only two of its margins, so its delta understates an outage.
OUTAGE_TRAFFIC_SHARE = 0.1
_MILDEST_FIRST = list(GapSeverity)
_LOW, _MEDIUM, _HIGH, _CRITICAL = range(len(_MILDEST_FIRST))


def incident_severity(incident: Incident) -> GapSeverity:
    if incident.requested and incident.family != "absence":  # The user's own rule sets the scale.
        return severity_of(incident.delta)
    deserves_page = incident.paged is not None or incident.withheld
    lead = incident.members[incident.lead]
    if deserves_page and _is_outage(lead):
        return GapSeverity.CRITICAL
    lowest = _MEDIUM if deserves_page else _LOW
    if deserves_page and (incident.member_count >= WIDE_SERIES or lead.has_stopped):
        lowest = _HIGH
    # A page and a second reading each allow one level above `medium`.
    highest = _MEDIUM + deserves_page + incident.confirmed
    if highest == _CRITICAL and lead.event_type == UP and incident.member_count == 1:
        highest = _HIGH  # Other targets may be serving in its place.
    measured = _MILDEST_FIRST.index(severity_of(max(incident.delta, incident.peak_delta)))
    return _MILDEST_FIRST[min(max(measured, lowest), highest)]


def _is_outage(member: IncidentMember) -> bool:
    """Whether a workload has lost nearly all its requests."""
    if member.event_type != "traffic" or not workload_of(member.room, member.event_type):
        return False
    actual, predicted = member.actual, member.predicted
    return (
        isinstance(actual, float)
        and isinstance(predicted, float)
        and actual <= OUTAGE_TRAFFIC_SHARE * predicted
    )
