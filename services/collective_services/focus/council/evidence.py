"""The figures that the personas read. All follow from the incident alone."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from typing import Self

from collective_services.focus.incidents.incident import Incident, IncidentMember

MEMBERS_READ_MAX = 200  # The first to join: a diagnosis costs the same however wide the incident.


@dataclass(frozen=True)
class IncidentEvidence:
    incident: Incident
    members: list[IncidentMember]  # as they departed
    lead: IncidentMember  # has the strongest gap
    first: IncidentMember  # departed first
    rooms: int
    event_types: int
    commonest_type: str
    commonest_type_rooms: int
    head_start_seconds: float  # of the first member over the second

    @classmethod
    def of(cls, incident: Incident) -> Self:
        members = list(islice(incident.members.values(), MEMBERS_READ_MAX))
        members.sort(key=lambda member: member.first_time)
        types = Counter(member.event_type for member in members)
        head_start = members[1].first_time - members[0].first_time if members[1:] else 0.0
        return cls(
            incident,
            members,
            incident.members[incident.lead],
            members[0],
            len({member.room for member in members}),
            len(types),
            *types.most_common(1)[0],
            head_start,
        )

    @property
    def is_alone(self) -> bool:
        return len(self.members) == 1

    @property
    def relative_jump(self) -> float:
        """How far the strongest series went, as a share of what was expected."""
        expected = self.lead.predicted
        if isinstance(expected, bool) or not isinstance(expected, int | float) or not expected:
            return 0.0
        return min(abs(self.lead.swing / expected), 1e12)
