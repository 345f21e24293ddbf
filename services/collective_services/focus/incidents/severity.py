"""An incident's severity: how far off it is, within what its evidence can support.

A gap's delta is measured against its series' usual noise. On a very quiet series one odd reading
has a delta near 1, while an outage begins with a delta near 0 and grows as it lasts.
"""

from collective_ai.core.compare import GapSeverity, severity_of
from collective_services.focus.incidents.incident import Incident

WIDE_SERIES = 20
_MILDEST_FIRST = list(GapSeverity)


def incident_severity(incident: Incident) -> GapSeverity:
    if incident.requested and incident.family != "absence":  # The user's own rule sets the scale.
        return severity_of(incident.delta)
    deserves_page = incident.paged is not None or incident.withheld
    lowest = GapSeverity.MEDIUM if deserves_page else GapSeverity.LOW
    if deserves_page and incident.member_count >= WIDE_SERIES:
        lowest = GapSeverity.HIGH
    # A page and a second reading each allow one level above `medium`.
    highest = _MILDEST_FIRST[1 + deserves_page + incident.confirmed]
    measured = severity_of(max(incident.delta, incident.peak_delta))
    return sorted((lowest, measured, highest), key=_MILDEST_FIRST.index)[1]
