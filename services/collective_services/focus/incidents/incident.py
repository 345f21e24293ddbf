"""An incident, its members, and the life cycles of both. All of it is plain data.

Times are event time in epoch seconds, unless a name says `arrival`.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from collective_ai.runtime.protocol.events import GapKind, Value

MemberState: TypeAlias = Literal["departed", "shifted", "recovered", "retired"]
Outcome: TypeAlias = Literal["recovered", "new_normal", "dismissed", "expired"]
Family: TypeAlias = Literal["value", "absence", "validity"]

# What news of its series makes of a member. A pair that is not here changes nothing.
MEMBER_LIFE: dict[tuple[MemberState, str], MemberState] = {
    ("departed", "recovered"): "recovered",
    ("departed", "returned"): "recovered",
    ("departed", "settled"): "shifted",
    ("departed", "retired"): "retired",
    ("shifted", "returned"): "recovered",
    ("shifted", "retired"): "retired",
    ("shifted", "gap"): "departed",
    ("recovered", "gap"): "departed",
    ("retired", "gap"): "departed",
}

# Why an incident closes, and the outcome that this gives. Only an undo reopens one.
INCIDENT_ENDINGS: dict[str, Outcome] = {
    "shifted": "new_normal",  # no member is departed or held, and one has a new level
    "recovered": "recovered",  # otherwise, one came back
    "retired": "expired",  # otherwise, all were retired
    "stale": "expired",  # no news for long
    "crowded_out": "expired",  # a limit was reached
    "handed_over": "expired",  # it goes on at a peer
    "accept": "new_normal",
    "expect": "dismissed",
    "dismiss": "dismissed",
}


def family_of(kind: GapKind) -> Family:
    """Gaps of different families have different causes, and never share an incident."""
    return "absence" if kind == "silent" else "validity" if kind == "invalid" else "value"


@dataclass
class Member:
    """One series in one incident. What it expected and saw is from its strongest gap."""

    room: str
    event_type: str
    kind: GapKind
    first_time: float
    last_time: float
    cadence_seconds: float
    unit: str | None
    holds: bool  # a shift of this series keeps a paged incident open
    share: float  # what it adds to the breadth: little if it could have joined by chance
    is_routine: bool  # it joined from another room, at a time of day when it has departed before
    state: MemberState = "departed"
    worst_time: float = 0.0
    predicted: Value = None
    lower: float | None = None
    upper: float | None = None
    actual: Value = None
    delta: float = 0.0
    own_delta: float = 0.0  # of its strongest gap that is not a `relation`
    lasting_delta: float = 0.0  # in the latest news that it is still off
    swing: float = 0.0  # the largest actual - predicted, with its sign
    level: float | None = None  # where it settled
    trusted: bool = False  # it had a gap that was neither in warm-up nor a way back
    requested: bool = False  # it failed a user's own limit or prediction
    counted: bool = False  # in its incident's breadth
    returning: bool = False  # all its gaps so far were a way back from a shift
    gap_ids: list[str] = field(default_factory=list)  # the newest few
    # The rest is evidence for the council.
    kinds: list[GapKind] = field(default_factory=list)  # of all its gaps
    straddles: bool = False  # while off, it was seen on both sides of its band
    in_coalition: bool = False
    echoes: int = 0  # earlier days on which its series departed at about this time
    earlier_departures: int = 0  # of the few that are remembered

    @property
    def strength(self) -> tuple[bool, float]:
        return not self.returning, self.delta

    @property
    def is_off_alone(self) -> bool:
        """Whether more is wrong with it than its relation to other series."""
        return self.kind != "relation" or self.own_delta > 0

    @property
    def readings(self) -> float:
        """How long it has been wrong, in its own readings."""
        return 1 + (self.last_time - self.first_time) / self.cadence_seconds


@dataclass
class Note:
    """A sentence of the story that does not follow from the members."""

    source: str  # an action's id, or a fact's name
    text: str


@dataclass
class Incident:
    """Gaps that belong together."""

    incident_id: str
    serial: int
    room: str
    family: Family
    timezone: str
    opened: float
    last_time: float
    last_arrival: float
    lead: str  # the name of the member with the strongest gap
    members: dict[str, Member] = field(default_factory=dict)  # by series name, as they joined
    unfollowed: int = 0  # series that joined when it was full
    counts: dict[str, int] = field(default_factory=dict)  # of members, by state
    held: int = 0  # shifted members that hold it open
    gaps: int = 0
    delta: float = 0.0
    gap_score: float = 0.0

    size: float = 0.0  # these three are the terms of `paging`
    breadth: float = 0.0
    lasting: float = 0.0
    requested: bool = False
    withheld: bool = False  # it deserves a page, but its room is silenced
    paged: float | None = None
    paged_room: str | None = None
    page_reason: str | None = None
    alerted_arrival: float | None = None

    closed: float | None = None
    closed_arrival: float | None = None
    closed_rank: int = 0
    ending: str | None = None  # a key of INCIDENT_ENDINGS
    closed_by: str | None = None  # an action's id
    acknowledged_by: list[str] = field(default_factory=list)  # actions' ids
    notes: list[Note] = field(default_factory=list)
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)

    revision: int = 0
    announced_room: str | None = None
    announced_paged: bool = False
    unannounced_changes: int = 0
    unannounced_gap_ids: list[str] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.ending is None

    @property
    def outcome(self) -> Outcome | None:
        return INCIDENT_ENDINGS[self.ending] if self.ending else None

    @property
    def member_count(self) -> int:
        return len(self.members) + self.unfollowed

    @property
    def focus_score(self) -> float:
        """The strongest gap's score, moved towards 1 by breadth and by duration."""
        if self.gap_score >= 1:
            return self.gap_score
        readings = (self.last_time - self.opened) / self.members[self.lead].cadence_seconds
        growth = 1 + math.log(self.member_count) + math.log1p(readings) / 2
        return self.gap_score + (1 - self.gap_score) * (1 - 1 / growth)

    def time_at(self, arrival: float) -> float:
        """The event time that its series would have reached, had they gone on sending."""
        return self.last_time + max(arrival - self.last_arrival, 0)

    def add(self, name: str, member: Member) -> None:
        self.members[name] = member
        self._count(member, 1)

    def move(self, member: Member, news: str) -> bool:
        """Apply `MEMBER_LIFE`, and say whether the member changed."""
        state = MEMBER_LIFE.get((member.state, news))
        if state:
            self._count(member, -1)
            member.state = state
            self._count(member, 1)
        return state is not None

    def natural_ending(self) -> str | None:
        """Why it is over, or None while anything is wrong.

        A failing machine must not close its own alarm, so a shift holds what was worth a page.
        """
        if self.counts.get("departed") or (self.held and (self.paged is not None or self.withheld)):
            return None
        return next(end for end in ("shifted", "recovered", "retired") if self.counts.get(end))

    def _count(self, member: Member, change: int) -> None:
        self.counts[member.state] = self.counts.get(member.state, 0) + change
        if member.state == "shifted" and member.holds:
            self.held += change
