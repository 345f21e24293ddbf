"""The figures that the personas read. All follow from the incident alone."""

from collections import Counter
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter
from typing import Self

from collective_ai.runtime.settings.metric_defaults import workload_of
from collective_services.focus.incidents.incident import Incident, IncidentMember

MEMBERS_READ_MAX = 200  # The first to join: a diagnosis costs the same however wide the incident.
STEADY_BAND_SHARE = 0.25  # A series has a level if its whole band is within this share of it.
CONSTANT_BAND_SHARE = 1e-5  # With less noise than this it is computed, and no probe's reading.
JUMP_MAX = 1000.0


@dataclass(slots=True)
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
        members.sort(key=attrgetter("first_time"))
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
    def is_one_workload(self) -> bool:
        """Golden signals measure the same requests, so their moving together is no clue."""
        workloads = {workload_of(each.room, each.event_type) for each in self.members}
        return len(workloads) == 1 and None not in workloads

    @property
    def relative_jump(self) -> float:
        """How far the strongest series went, as a share of its level; 0 if it has no level.

        Errors, queues and latencies vary by much of their size, and many rest near zero. A multiple
        of such a level means nothing.
        """
        lead = self.lead
        if not isinstance(lead.predicted, float) or lead.lower is None or lead.upper is None:
            return 0.0
        level = abs(lead.predicted)
        width = lead.upper - lead.lower
        if lead.is_rate or not CONSTANT_BAND_SHARE * level < width <= STEADY_BAND_SHARE * level:
            return 0.0
        return min(abs(lead.swing) / level, JUMP_MAX)
