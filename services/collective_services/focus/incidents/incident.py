"""An incident, its members, and the life cycles of both. All of it is plain data.

Times are event time in epoch seconds, unless a name says `arrival`. These fields are stored, and
are sent to peers in a handoff, so their names are fixed and a new one needs a default.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.runtime.protocol.events import STANDSTILL_KINDS, EventTimeliness, GapKind, Value
from collective_ai.runtime.settings.metric_defaults import UP, is_outlier, workload_of
from collective_ai.runtime.settings.rooms import Priority
from collective_services.focus.incidents.evidence import PageEvidence

MemberState: TypeAlias = Literal["departed", "shifted", "recovered", "retired"]
Outcome: TypeAlias = Literal["recovered", "new_normal", "dismissed", "expired"]
Verdict: TypeAlias = Literal["real", "noise"]
Family: TypeAlias = Literal["value", "absence", "validity", "projection"]
_FAMILIES: dict[GapKind, Family] = {
    "silent": "absence",
    "invalid": "validity",
    "projected": "projection",
}

WINDOW_READINGS = 2  # One cause shows in different series within a few readings.
ZERO_MARGIN_SHARE = 0.05  # of its level. A series whose band comes nearer to zero idles at times.

# (a member's state, an event of its series) -> its next state. Other pairs change nothing.
MEMBER_TRANSITIONS: dict[tuple[MemberState, str], MemberState] = {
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
    return _FAMILIES.get(kind, "value")


@dataclass(slots=True)
class IncidentMember:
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
    state: MemberState = "departed"
    worst_time: float = 0.0
    predicted: Value = None
    lower: float | None = None
    upper: float | None = None
    actual: Value = None
    delta: float = 0.0
    own_delta: float = 0.0  # of its strongest gap that is not a `relation`
    lasting_delta: float = 0.0  # of the latest `ongoing` event
    swing: float = 0.0  # the largest actual - predicted, with its sign
    span: float | None = None  # how far its series was known to move before
    seconds_left: float | None = None  # of a `projected` gap
    predictor: str | None = None  # whose prediction failed
    level: float | None = None  # where it settled
    readings_off: float = 0.0  # `readings` when it was last known to be off
    age_readings: int = 0  # of its series, at its latest gap
    priority: Priority = "normal"
    witness: float = 0.0  # what it has added to its incident's witnesses
    requested: bool = False  # it failed a user's own limit or prediction
    old_band: list[float] = field(default_factory=list)  # at its first `deviation` gap
    was_accepted: bool = False  # an operator took its level as normal, even if that was undone
    breach_time: float | None = None  # of its latest `limit` gap
    returning: bool = False  # all its gaps so far were a return to its level before a shift
    latest_gap_time: float = 0.0
    is_explained: bool = False  # its workload's golden signals speak for it
    gap_ids: list[str] = field(default_factory=list)  # the newest few
    label_text: str = ""  # see `runtime.labels`
    # How people see it, as the settings were when it joined. Its numbers here are not scaled.
    given_name: str | None = None
    given_room_name: str | None = None
    scale: float = 1.0
    # The rest is evidence for the council.
    kinds: list[GapKind] = field(default_factory=list)  # of all its gaps
    straddles: bool = False  # while off, it was seen on both sides of its band
    in_coalition: bool = False
    is_rate: bool = False  # its series is a counter
    echoes: int = 0  # earlier days on which its series departed at about this time
    earlier_departures: int = 0  # of its series, among the few that `Precedents` keeps

    @property
    def name(self) -> str:
        return self.given_name or self.event_type

    @property
    def room_name(self) -> str:
        return self.given_room_name or self.room

    @property
    def is_offline(self) -> bool:
        """Whether it is silent because its sender's death was announced."""
        return self.kind == "silent" and self.actual is False

    @property
    def stands_still(self) -> bool:
        return not STANDSTILL_KINDS.isdisjoint(self.kinds)

    @property
    def has_stopped(self) -> bool:
        """Whether it fell to zero, from a band above that, and was still there at its last news."""
        if self.kind not in ("deviation", "drift") or not self.actual == self.level == 0:
            return False
        return (self.lower or 0) > ZERO_MARGIN_SHARE * abs(self.swing)

    @property
    def strength(self) -> tuple[bool, float]:
        """Orders a member's gaps."""
        return not self.returning, self.delta

    @property
    def rank(self) -> tuple[int, bool, float]:
        """Orders members: the highest leads. Among golden signals, an outlier says most."""
        is_signal = self.state == "departed" and workload_of(self.room, self.event_type) is not None
        return is_signal + (is_signal and is_outlier(self.room, self.event_type)), *self.strength

    @property
    def is_down_target(self) -> bool:
        return self.kind == "invalid" and self.event_type == UP and self.actual == 0

    @property
    def is_off_alone(self) -> bool:
        """Whether it departed from its own forecast, and not only from a relation."""
        return self.kind != "relation" or self.own_delta > 0

    @property
    def age_seconds(self) -> float:
        return self.age_readings * self.cadence_seconds

    @property
    def readings(self) -> float:
        """How long it has been wrong, in its own readings."""
        return 1 + (self.last_time - self.first_time) / self.cadence_seconds


@dataclass
class StoryNote:
    """A sentence of the story that does not follow from the members."""

    source: str  # an action's id, or a fact's name
    text: str


class Delivery(TypedDict):
    """What became of a page at one receiver. `failed` is final."""

    state: Literal["waiting", "sent", "retrying", "failed"]
    error: str | None


@dataclass(slots=True)
class Onset:
    """When some series of an incident began to depart in one way."""

    time: float
    cadence_seconds: float
    first_arrival: float
    last_arrival: float
    series: int = 0


@dataclass(slots=True, weakref_slot=True)
class Incident:
    """Gaps that belong together."""

    incident_id: str
    serial: int  # counts up as incidents open
    room: str
    family: Family
    timezone: str
    opened: float
    last_time: float  # of its latest gap or departure event
    last_arrival: float
    lead: str  # the name of the member with the strongest gap
    members: dict[str, IncidentMember] = field(
        default_factory=dict
    )  # by series name, as they joined
    unfollowed: int = 0  # series that joined when it was full: counted, but not members
    counts: dict[str, int] = field(default_factory=dict)  # of members, by state
    held: int = 0  # shifted members that hold it open
    gaps: int = 0
    delta: float = 0.0
    gap_score: float = 0.0
    peak_delta: float = 0.0  # unlike `delta`, it also grows with `ongoing` events
    confirmed: bool = False  # more than one reading was off

    evidence: PageEvidence = field(default_factory=PageEvidence)
    requested: bool = False  # a user's own limit or prediction asks for a page
    withheld: bool = False  # it deserves a page, but its room is silenced
    timeliness: EventTimeliness = "live"  # of its most urgent news
    is_late: bool = False  # it is made of late readings' gaps, which share no incident with others
    expected_until: float | None = None  # a shift in it was marked as expected, but to end by then
    paged: float | None = None  # when
    paged_room: str | None = None
    page_reason: str | None = None
    alerted_arrival: float | None = None  # None if no alert was sent, as for old history
    delivery: dict[str, Delivery] = field(default_factory=dict)  # by receiver
    series_labels: dict[str, str] = field(default_factory=dict)  # that all its members have
    # These three are fixed once it has alerted, since labels identify an alert.
    alert_severity: str | None = None
    labels: dict[str, str] = field(default_factory=dict)  # with those of its lead's room
    runbook_url: str | None = None

    onsets: dict[str, Onset] = field(default_factory=dict)  # by pattern, for finding storms
    storm_id: str | None = None  # if it shares a storm's alert, and so sends none of its own

    back_time: float | None = None  # when a member was last back, which is confirmed only later
    closed: float | None = None
    closed_arrival: float | None = None
    closed_rank: int = 0  # counts up as incidents close
    ending: str | None = None  # a key of INCIDENT_ENDINGS
    closed_by: str | None = None  # an action's id
    acknowledged_by: list[str] = field(default_factory=list)  # actions' ids
    verdict: Verdict | None = None  # the latest that has not been undone
    notes: list[StoryNote] = field(default_factory=list)
    facts: dict[str, dict[str, Any]] = field(default_factory=dict)

    # What `Announcer` last published, and what waits to be.
    revision: int = 0
    announced_room: str | None = None
    announced_paged: bool = False
    unannounced_changes: int = 0
    unannounced_gap_ids: list[str] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return self.ending is None

    @property
    def lacks_data(self) -> bool:
        """Whether its series are missing or invalid, and not off in value."""
        return self.family in ("absence", "validity")

    @property
    def outcome(self) -> Outcome | None:
        return INCIDENT_ENDINGS[self.ending] if self.ending else None

    @property
    def ended(self) -> float | None:
        """When the fault did. A recovery closes the incident only once it is confirmed."""
        is_back = self.ending == "recovered" and self.back_time is not None
        return self.back_time if is_back else self.closed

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

    def add(self, name: str, member: IncidentMember) -> None:
        self.members[name] = member
        self._count(member, 1)

    def move(self, member: IncidentMember, event: str) -> bool:
        """Apply `MEMBER_TRANSITIONS`, and say whether the member changed."""
        state = MEMBER_TRANSITIONS.get((member.state, event))
        if state:
            self._count(member, -1)
            member.state = state
            self._count(member, 1)
        return state is not None

    def natural_ending(self) -> str | None:
        """Why it is over, or None while anything is wrong.

        A paged incident stays open when a member settles at a new level: a machine that has failed
        and stays failed must not resolve its own alert.
        """
        is_watched = self.paged is not None or self.withheld or self.expected_until is not None
        if self.counts.get("departed") or (self.held and is_watched):
            return None
        return next(end for end in ("shifted", "recovered", "retired") if self.counts.get(end))

    def _count(self, member: IncidentMember, change: int) -> None:
        self.counts[member.state] = self.counts.get(member.state, 0) + change
        if member.state == "shifted" and member.holds:
            self.held += change
