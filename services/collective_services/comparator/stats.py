"""Counts what passes through a partition, for `status` and the metrics."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Records, Rows
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import ProgressEvent
from collective_ai.runtime.state.eviction import CROWDED_SHARE
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.room_counts import RoomCounts

#: So many of the newest series are sampled to name the room that floods the table.
FLOOD_SAMPLE_SERIES = 64

_STATUS_TOTALS = {
    "late": RowStatus.LATE,
    "repeated": RowStatus.REPEATED,
    "invalid": RowStatus.INVALID,
    "while_off": RowStatus.OFF,
    "refused": RowStatus.REFUSED,
}
_REPORTED = (*_STATUS_TOTALS, "predictions_refused", "evicted", "gaps")


class PartitionStats:
    """Keeps a table's `totals` and `event_time`."""

    def __init__(
        self, table: SeriesTable, rules: SeriesRules, room_label: Callable[[str], str]
    ) -> None:
        self._table, self._rules = table, rules
        self.rooms = RoomCounts(table, room_label)

    def count(self, frame: Frame, rows: Rows, forecasts: Records) -> list[int]:
        """Returns how many of these readings have each `RowStatus`."""
        table = self._table
        counted = np.zeros(len(RowStatus), np.int64)
        newest_ts = _count(rows, frame.ts, forecasts, self.rooms.by_row(), counted)
        if newest_ts > table.marks.get("event_time", -np.inf):
            table.marks["event_time"] = newest_ts
        status_counts: list[int] = counted.tolist()
        table.totals["readings"] += len(rows) - status_counts[RowStatus.REFUSED]
        for name, status in _STATUS_TOTALS.items():
            table.totals[name] += status_counts[status]
        return status_counts

    def progress(self, position: int, now: float, after_outage: bool) -> ProgressEvent:
        table = self._table
        event: ProgressEvent = {
            "type": "progress",
            "position": position,
            "arrival": now,
            "after_outage": after_outage,
            "event_time": table.marks.get("event_time"),
            "readings": table.totals["readings"],
            "series": table.size,
            "totals": {name: table.totals[name] for name in _REPORTED},
            "flooding_room": self._flooding_room(),
        }
        priorities = self._rules.series_by_priority()
        if priorities.keys() - {"normal"}:
            event["priorities"] = priorities
        if places := [*self._rules.unmatched.values(), *self._rules.absent_members.values()]:
            event["unmatched_rules"] = f"{sum(1 << place for place in places):x}"
        return event

    def _flooding_room(self) -> str | None:
        """The deepest room that holds most of the newest series, if the table is crowded."""
        table = self._table
        if table.size <= CROWDED_SHARE * table.series_max:
            return None
        names, newest = table.names, range(table.size)[-FLOOD_SAMPLE_SERIES:]
        counts: Counter[str] = Counter()
        for row in newest:
            segments = split_name(names[row])[0].split("/")
            counts.update("/".join(segments[: depth + 1]) for depth in range(len(segments)))
        rooms = (room for room, count in counts.items() if 2 * count > len(newest))
        return max(rooms, key=len, default=None)


@borrowing_kernel
def _count(
    rows: Rows, times: Floats, forecasts: Records, by_series: Ints, status_counts: Ints
) -> float:
    newest_ts = -np.inf
    for at in range(len(rows)):
        if rows[at] < 0 or forecasts[at].status == RowStatus.REFUSED:
            status_counts[RowStatus.REFUSED.value] += 1
        else:
            status_counts[forecasts[at].status] += 1
            by_series[rows[at]] += 1
            newest_ts = max(newest_ts, times[at])
    return newest_ts
