"""What the comparator tells focus.

Events are plain JSON-ready dicts: no NaN, no infinity, no NumPy scalar. Each has the `position`
of the row that caused it; one row may cause several events, which then keep their order.

A series' trouble has a simple life. One or more `gap` events open it, `ongoing` reports say that
it lasts, and it ends with `recovered`, `settled` or a `retired` event:

    gap -> (gap | ongoing)* -> recovered
                            -> settled -> returned    (only if it ever goes back)
"""

import math
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from collective_ai.core.outcome import Outcome

GapKind: TypeAlias = Literal[
    "mismatch",
    "deviation",
    "drift",
    "volatility",
    "stuck",
    "dwell",
    "relation",
    "silent",
    "invalid",
    "limit",
    "projected",
    "sibling",
]
STANDSTILL_KINDS: frozenset[GapKind] = frozenset({"stuck", "dwell"})
Severity: TypeAlias = Literal["low", "medium", "high", "critical"]
# How the reading came: promptly, out of its sender's buffer, or as history. Without this, an event
# is live if it arrived soon after its time.
EventTimeliness: TypeAlias = Literal["live", "buffered", "backfill"]
Retirer: TypeAlias = Literal["source", "operator", "eviction"]
Value: TypeAlias = float | bool | str | list[Any] | None


class Gap(TypedDict):
    """A gap as it is published. A field that does not apply, or is not finite, is None."""

    gap_id: str
    room: str
    event_type: str
    ts: str
    kind: GapKind
    predicted: Value
    lower: float | None
    upper: float | None
    actual: Value
    delta: float
    confidence: float
    severity: Severity
    focus_score: float
    seconds_left: NotRequired[int]  # of a `projected` gap, until the limit is reached
    prediction_id: NotRequired[str]  # this and the next two, if a prediction failed
    predictor: NotRequired[str]
    context: NotRequired[dict[str, Any] | None]


class GapEvent(TypedDict):
    """A gap, with what focus needs to weigh it and to tell its story."""

    type: Literal["gap"]
    position: int
    gap: Gap
    time: float  # the gap's `ts` in epoch seconds
    arrival: float
    unit: str | None
    is_rate: bool  # the series is a counter, so the gap's numbers are per second
    readings_seen: int
    cadence_seconds: float | None  # the usual time between readings, in event time
    warming_up: bool
    requested: bool  # a user's own limit or prediction failed, by a reading or by its absence
    returning: bool  # the series had settled at a new level, and this is its way back
    span: NotRequired[float]  # how far the series is known to move, in its own unit
    label_text: NotRequired[str]  # see `runtime.labels`
    coalition_id: NotRequired[str]  # if the series is in one
    explained: NotRequired[bool]  # a workload's golden signals speak for the series
    timeliness: NotRequired[EventTimeliness]
    late: NotRequired[bool]  # it is about late readings, whose trouble has a life of its own


DepartureStatus: TypeAlias = Literal[
    "ongoing", "recovered", "settled", "returned", "nearing", "averted"
]


class DepartureEvent(TypedDict):
    """News of a series that has had a gap of any kind.

    - `ongoing`: still wrong. Sent ever more rarely as a departure lasts.
    - `recovered`: nothing is wrong with the series any more.
    - `settled`: it stayed away so long that the new level is now what is predicted.
    - `returned`: after `settled`, it is back at the level that it left first.
    - `nearing`, `averted`: a `projected` gap lasts, or is over. The others say nothing of that.
    """

    type: Literal["departure"]
    position: int
    room: str
    event_type: str
    status: DepartureStatus
    time: float
    arrival: float
    actual: float | None
    delta: float  # how far off the series is now; 0 unless `ongoing`
    back_time: NotRequired[float]  # a recovery is confirmed at `time`, and had begun by this
    timeliness: NotRequired[EventTimeliness]
    late: NotRequired[bool]  # it is about late readings, whose trouble has a life of its own


class CompanyEvent(TypedDict):
    """Other series of its room have strayed from their forecasts around this one's latest gap."""

    type: Literal["company"]
    position: int
    room: str
    event_type: str
    time: float
    arrival: float
    series: float  # the sum of their reaches, discounted by what is usual for the room


class RetiredEvent(TypedDict):
    """A series is no longer judged: whatever it had open is over, and it must not page."""

    type: Literal["retired"]
    position: int
    room: str
    event_type: str
    by: Retirer
    arrival: float


class NoticeEvent(TypedDict):
    """A NOTICE row of the predictor's, passed on. See `commands.ModelDecision`."""

    type: Literal["notice"]
    position: int
    room: str
    event_type: str
    arrival: float
    notice: dict[str, Any]


class OutcomesEvent(TypedDict):
    """How some predictions of one series turned out."""

    type: Literal["outcomes"]
    position: int
    time: float
    arrival: float
    outcomes: list[Outcome]
    gaps: list[Gap]  # those that must not page, and so are part of no incident
    band_width: float  # of the built-in forecast, which is the scale of the series' errors


class ProgressEvent(TypedDict):
    """Where a partition stands at a tick. Counts are the partition's own, since its beginning."""

    type: Literal["progress"]
    position: int
    arrival: float  # the tick's time: every reading that arrived before it has been judged
    after_outage: bool
    event_time: float | None  # the newest timestamp of any reading
    readings: int  # late, repeated and invalid ones included; refused ones not
    series: int
    priorities: NotRequired[dict[str, int]]  # the series by `priority`, unless all are `normal`
    # In hex: a bit for each rule of `rooms`, then each declared member, set if it has no series.
    unmatched_rules: NotRequired[str]
    totals: dict[str, int]  # "late", "repeated", "invalid", "refused", "evicted", "gaps", ...
    flooding_room: str | None  # where new series come from, while the table is nearly full


Event: TypeAlias = (
    GapEvent
    | DepartureEvent
    | CompanyEvent
    | RetiredEvent
    | NoticeEvent
    | OutcomesEvent
    | ProgressEvent
)


def finite(number: float | None) -> float | None:
    """A number as JSON can hold it."""
    return float(number) if number is not None and math.isfinite(number) else None
