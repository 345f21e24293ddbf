"""What focus and the learner say to each other during an export.

Focus asks each partition for its `export_coverage`, and then for one `export_page` after another.
A page is larger than a message, so its bytes are fetched with `export_piece`.
"""

from typing import TypedDict

import numpy as np
import orjson

from collective_ai.runtime.arrays import Records

#: In the answer to `GET /export`: what it may lack, as a JSON list of sentences.
NOTES_HEADER = "Collective-Notes"

FAR_SECONDS = 1e15  # An open end of a period: JSON has no infinity.

# `series` indexes the page's list. A state's `value` is its hash, a key of the page's `states`.
READING_ROW = np.dtype(
    [("series", "<i2"), ("ts", "<f8"), ("value", "<f8"), ("is_invalid", "?"), ("is_state", "?")]
)
FORECAST_ROW = np.dtype(
    [
        ("series", "<i2"),
        *((name, "<f8") for name in ("ts", "actual", "predicted", "lower", "upper")),
        ("is_rate", "?"),
    ]
)


class Selection(TypedDict):
    """A subtree and a period, which includes both its ends."""

    room: str
    since: float
    until: float


class Coverage(TypedDict):
    series: int
    readings: int  # this and the next two are of the numbers that were judged, at any time
    readings_per_second: float
    last_ts: float
    progress: float  # history has every reading that arrived before this
    lacks_until: dict[str, float]  # by cause, the latest time of which something may be missing


class Cursor(TypedDict):
    key: int
    since: float


class PageRequest(Selection):
    forecasts: bool
    cursor: Cursor | None


class Page(TypedDict):
    series: list[tuple[str, str, str | None, bool]]  # room, event type, unit, whether a counter
    ended: list[int]  # those of the series that were retired
    states: dict[str, str]
    is_whole: bool  # no chunk was thinned or damaged
    next: Cursor | None


def pack_page(page: Page, rows: Records) -> bytes:
    return b"".join([orjson.dumps(page), b"\n", rows.view(np.uint8).data])


def unpack_page(packed: bytes, forecasts: bool) -> tuple[Page, Records]:
    end, dtype = packed.index(b"\n"), FORECAST_ROW if forecasts else READING_ROW
    return orjson.loads(packed[:end]), np.frombuffer(packed, dtype, offset=end + 1)
