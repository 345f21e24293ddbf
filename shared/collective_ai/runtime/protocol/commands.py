"""The literals of COMMAND rows, and the notices with which the predictor answers.

A command is addressed by its row: to one series or, with an empty event type, to a room's
subtree. Delivery is at least once, so each command says enough to be harmless the second time.
"""

from typing import Annotated, Any, Literal, NotRequired, TypeAlias

from annotated_types import Interval
from typing_extensions import TypedDict  # pydantic cannot read typing's before Python 3.12

from collective_ai.runtime.settings.rooms import Priority

COMMAND_BYTES_MAX = 512 * 1024
# The sensor validates commands against these types. This one fits an int64 or a float64 exactly.
SafeInt: TypeAlias = Annotated[int, Interval(gt=-(2**53), lt=2**53)]
Sensitivity: TypeAlias = Annotated[float, Interval(ge=0.01, le=100)]


class ProposeModel(TypedDict):
    """The learner offers a model for one series.

    It is adopted if its version is above every version offered before, and if its error is below
    that of the forecasts really made over the same held-out readings.
    """

    command: Literal["propose_model"]
    version: SafeInt  # from 1; version 0 is the online model with which every series starts
    family: str
    model: dict[
        str, Any
    ]  # the fitted parameters, as `collective_ai.runtime.forecasting` reads them
    error: float | None  # JSON has null for an error that is not finite; it is rejected
    incumbent_error: float | None
    details: NotRequired[dict[str, Any]]  # anything else worth publishing with the version


class RollBack(TypedDict):
    """Withdraw `version` if it is the one in use, and go back to the one that it replaced."""

    command: Literal["roll_back"]
    version: SafeInt


class AcceptLevel(TypedDict):
    """Take the present level as normal, if the series left its old one by event time `until`."""

    command: Literal["accept_level"]
    until: float


class WatchBreach(TypedDict):
    """An operator has closed the incident of a breach. Report it again if it gets much worse."""

    command: Literal["watch_breach"]


class KnownFault(TypedDict):
    since: float  # the event time of the first departure like it that was judged real
    least: float  # the move, with its sign, from which a reading is like it
    threshold: Annotated[float, Interval(gt=0)]  # the size of move that was just a gap then


class WatchFaults(TypedDict):
    """A series' faults that operators have judged real, in place of any sent before."""

    command: Literal["watch_faults"]
    faults: list[KnownFault]  # at most one rise and one fall


class Retire(TypedDict):
    """Stop judging a series or a subtree, or start again. The latest `issued_at` decides."""

    command: Literal["retire", "unretire"]
    issued_at: float


class MemberResponse(TypedDict):
    """How a member follows one other, in standard scores. See `forecasting.relations`."""

    driver: int  # the other's place among the members
    delay: int  # in readings
    rate: float  # the share of the way that its lag goes in one reading
    curve: list[float]  # the coefficients of a cubic, from the constant up
    low: float  # the curve was fitted on scores of the driver from `low` to `high`
    high: float


class RelationMember(TypedDict):
    """One member of a relation. `forecasting.relations` explains the words."""

    event_type: str
    is_rate: bool
    offset_seconds: float  # how long after the others its readings usually come
    mean: float
    spread: float
    own_error: float  # the root mean square error of its own forecasts
    # The rest are in standard scores.
    weights: list[float]  # of each member, in its implied value; its own is 0
    reach: float  # the largest implied value that was seen
    noise: float  # the standard deviation of its residual
    threshold: float  # the smoothed residual at which the relation is broken
    response: NotRequired[MemberResponse]


class Relation(TypedDict):
    """How the members of one coalition predict one another."""

    members: list[RelationMember]
    cadence_seconds: float
    readings: SafeInt  # of each member, that it was fitted on
    explained: float  # the mean share of a member's variance that the others explain
    is_declared: NotRequired[bool]  # by the room setting `together`


class Divide(TypedDict):
    """The coalitions of a whole room from now on. It is addressed to any series of the room."""

    command: Literal["divide"]
    time: float  # of the newest reading that was studied; only a later division replaces this one
    policy: str
    relations: list[Relation]


class Feedback(TypedDict):
    """An operator found a `relation` gap of this series useful (1) or not (-1)."""

    command: Literal["feedback"]
    vote: SafeInt
    issued_at: float  # counted only if later than the series' previous feedback


class Explain(TypedDict):
    """A workload's golden signals speak for this series or subtree, so its gaps need not page.

    After `until`, that holds only for the series that follow the load.
    """

    command: Literal["explain"]
    until: float | None  # in event time; None for good
    is_new: NotRequired[bool]  # It is only that its label is new, so nothing holds after `until`.


class ReportOutlier(TypedDict):
    """The series' newest reading is unlike its siblings', or of a status code that is new."""

    command: Literal["report_outlier"]
    kind: Literal["sibling", "deviation"]
    delta: float  # 0 once it is no longer so
    actual: float
    expected: float


class ReportOffline(TypedDict):
    """The series' sender is gone, unless it reports within this time. That is a `silent` gap."""

    command: Literal["report_offline"]
    within_seconds: float


SiblingStep: TypeAlias = Literal["unlike", "ongoing", "alike", "settled", "returned"]


class ReportSibling(TypedDict):
    """How an instance's own series stands to the same series of its siblings."""

    command: Literal["report_sibling"]
    step: SiblingStep
    delta: float
    actual: float  # its mean over about a minute
    expected: float
    is_rate: bool
    may_page: bool


class SetRooms(TypedDict):
    """The `[rooms]` settings from now on. It is addressed to every room."""

    command: Literal["set_rooms"]
    issued_at: float  # only a later one replaces it
    rooms: str  # see `runtime.live_rooms`


class Tune(TypedDict):
    """All that operators have set for a subtree, from now on. It is addressed to every room."""

    command: Literal["tune"]
    room: str
    priority: Priority | None  # None leaves it to the other rules
    sensitivity: Sensitivity | None


LentNature: TypeAlias = Literal["counter", "angle", "cycle", "on_change"]


class LendNatures(TypedDict):
    """What new series start as, in place of this source's last word. Addressed to every room."""

    command: Literal["lend_natures"]
    source: Literal["siblings", "peers"]
    natures: dict[str, LentNature]  # by event type


Command: TypeAlias = (
    ProposeModel
    | RollBack
    | AcceptLevel
    | WatchBreach
    | WatchFaults
    | Retire
    | Divide
    | Feedback
    | Explain
    | ReportOutlier
    | ReportOffline
    | ReportSibling
    | SetRooms
    | Tune
    | LendNatures
)


class ModelDecision(TypedDict):
    """What the predictor made of a `ProposeModel` or a `RollBack`. A repeat gets no answer."""

    notice: Literal["model"]
    decision: Literal["adopted", "rejected", "rolled_back"]
    reason: str
    version: int  # the version that was offered or withdrawn
    active_version: int  # the version in use from now on
    family: str | None
    error: float | None
    incumbent_error: float | None
    details: dict[str, Any]


class CoalitionChange(TypedDict):
    """One step in the life of a coalition. The comparator sends it, for the coalition's room.

    Series are named by their event types. Applied in order, the steps give the live coalitions,
    and at no step is a series in two.
    """

    notice: Literal["coalition"]
    change: Literal["form", "join", "leave", "merge", "dissolve"]
    coalition_id: str
    series: list[str]  # those that came or went
    members: list[str]  # the coalition from now on; empty once it is dissolved
    absorbed: list[str]  # for a merge, the ids of the coalitions that end by it
    cause: str  # a sentence
    time: float  # event time
