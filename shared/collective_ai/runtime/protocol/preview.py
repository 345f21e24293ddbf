"""What focus and the learner say to each other for the preview of a tuning.

A preview may take longer than a call. So focus sends `preview_start` to the learner's partition 0,
and then `preview_result` with the id that it got, until the answer is not None.
"""

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.runtime.protocol.commands import Tune

PREVIEW_SECONDS_MAX = 120.0
PREVIEW_READINGS_MAX, PREVIEW_SERIES_MAX, PREVIEW_LISTED_MAX = 1_000_000, 1000, 50


class PreviewRequest(TypedDict):
    rooms: str  # the file's rules; see `runtime.live_rooms`
    tunings: list[Tune]  # those in force
    change: Tune
    series_by_priority: dict[str, int]  # of the deployment, which shares one budget of false pages


class Finding(TypedDict):
    """A page or a gap."""

    ts: str
    room: str
    event_type: str | None  # of a gap
    what: str  # a page's headline, or a gap's kind
    severity: str


class Difference(TypedDict):
    """`before + gained_count - lost_count == after`. The lists have the latest first."""

    before: int
    after: int
    gained_count: int
    lost_count: int
    sooner_count: int  # of those in both runs
    later_count: int
    gained: list[Finding]
    lost: list[Finding]


class Covered(TypedDict):
    since: str
    until: str
    series: int
    readings: int


class Preview(TypedDict):
    covered: Covered
    pages: Difference
    gaps: Difference
    is_cut: bool  # history goes back further than a preview reads
    lacks_until: dict[str, float]  # as in an export's `Coverage`
