"""Reads the latest of a room's stored readings, as many as a preview may replay."""

from dataclasses import dataclass, field

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.protocol.export import (
    FAR_SECONDS,
    READING_ROW,
    Coverage,
    Page,
    Selection,
)
from collective_ai.runtime.protocol.preview import PREVIEW_READINGS_MAX, PREVIEW_SERIES_MAX
from collective_ai.runtime.shards.history_pages import history_pages
from collective_ai.runtime.shards.runtime import Runtime


@dataclass
class RoomHistory:
    """The pages of an export as one, without the oldest rows if there are too many."""

    selection: Selection
    readings_max: int = PREVIEW_READINGS_MAX
    rows: Records = field(default_factory=lambda: np.zeros(0, READING_ROW))
    page: Page = field(
        default_factory=lambda: Page(series=[], ended=[], states={}, is_whole=True, next=None)
    )
    lacks_until: dict[str, float] = field(default_factory=dict)

    @property
    def is_cut(self) -> bool:
        return self.selection["since"] > -FAR_SECONDS

    def add(self, page: Page, rows: Records) -> None:
        series = self.page["series"]
        if series and page["series"] and series[-1][:2] == page["series"][0][:2]:
            series.pop()  # It goes on from the page before.
        rows = rows.copy()
        rows["series"] += len(series)
        series += page["series"]
        self.page["states"] |= page["states"]
        self.rows = np.concatenate([self.rows, rows])
        if (excess := len(self.rows) - self.readings_max) > 0:
            last_dropped = np.partition(self.rows["ts"], excess - 1)[excess - 1]
            self.selection["since"] = float(np.nextafter(last_dropped, np.inf))
            self.rows = self.rows[self.rows["ts"] > last_dropped]


async def read_history(runtime: Runtime, room: str) -> RoomHistory:
    """Raises ValueError for a room that is too large, and LookupError if it has no readings."""
    history = RoomHistory(Selection(room=room, since=-FAR_SECONDS, until=FAR_SECONDS))
    parts: list[Coverage] = await runtime.call_all("learner", "export_coverage", history.selection)
    if (series := sum(each["series"] for each in parts)) > PREVIEW_SERIES_MAX:
        raise ValueError(
            f"{room} has {series:,} series, and a preview replays at most "
            f"{PREVIEW_SERIES_MAX:,}: preview a room below it"
        )
    per_second = sum(each["readings_per_second"] for each in parts)
    if per_second and sum(each["readings"] for each in parts) > PREVIEW_READINGS_MAX:
        last_ts = max(each["last_ts"] for each in parts)
        history.selection["since"] = last_ts - PREVIEW_READINGS_MAX / per_second
    async for page, rows in history_pages(runtime, history.selection, forecasts=False):
        history.add(page, rows)
    if not len(history.rows):
        raise LookupError(f"history has no readings in or below the room {room!r}")
    for cause, until in (lack for each in parts for lack in each["lacks_until"].items()):
        if until >= history.selection["since"]:
            history.lacks_until[cause] = max(until, history.lacks_until.get(cause, until))
    return history
