"""Which series a table forgets, and when.

Every service applies these rules to the same log, and they depend on its rows alone. So the
tables of a partition make room alike, however the rows were cut into frames.
"""

from collections.abc import Callable, Iterator

import numpy as np

from collective_ai.runtime.arrays import Ints, Mask
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.names import split_name
from collective_ai.runtime.state.label_texts import cut_by_labels
from collective_ai.runtime.state.table import SeriesTable

# A series is evicted after this long without a reading. A monthly job's pause is shorter.
IDLE_SECONDS_MAX = 35 * 86400
# In a crowded table, series with one or two readings and then a pause are evicted too.
CROWDED_SHARE, ONE_OFF_ROWS, ONE_OFF_IDLE_SECONDS = 0.9, 2, 60
SWEEP_SECONDS, CROWDED_SWEEP_SECONDS = 86400, 10
# A sweep leaves the rest to the next tick, so that no step is long.
EVICTIONS_MAX = 5000
# An eviction renumbers the table's names. So a full table frees this share of its rows at once,
# and if fewer series had ended, it waits before it frees more.
FREED_SHARE, FREEING_PAUSE_SECONDS = 0.01, 1.0

# Called with the rows about to be evicted, and a frame whose first row is the cause.
BeforeEviction = Callable[[Ints, Frame], None]


def runs_with_eviction(
    table: SeriesTable, frame: Frame, before: BeforeEviction | None = None
) -> Iterator[Frame]:
    """`frame.runs()`, evicting in between. The caller must handle each run before the next."""
    for run in frame.runs():
        row_kind = int(run.row_kind[0])
        if row_kind <= LAST_READING_KIND or row_kind == RowKind.PREDICTION:
            for part in cut_by_labels(run):
                yield from _making_room(table, part, before)
            continue
        if row_kind == RowKind.TICK:
            _sweep(table, run, before)
        elif row_kind == RowKind.STALE:
            _set_ended(table, run, True)
        elif row_kind == RowKind.COMMAND:
            command = run.literal(0).get("command")
            if command in ("retire", "unretire"):
                _set_ended(table, run, command == "retire")
        yield run


def addressed_rows(table: SeriesTable, command: Frame) -> Ints:
    """The row of a command's series or, if it has no event type, those of its room's subtree."""
    room, event_type = split_name(command.name(0))
    if not event_type:
        return table.names.under(room).nonzero()[0]
    rows = table.find(command.names, command.series).astype(np.int64)
    return rows[rows >= 0]


def _set_ended(table: SeriesTable, row: Frame, has_ended: bool) -> None:
    table.columns["life"]["has_ended"][addressed_rows(table, row)] = has_ended
    table.may_have_ended |= has_ended


def _making_room(table: SeriesTable, run: Frame, before: BeforeEviction | None) -> Iterator[Frame]:
    """Cut the run before each new series that would not fit, and evict ended ones there."""
    while table.may_have_ended and table.size + len(run.names) > table.series_max:
        may_free = run.arrival >= table.marks.get("no_freeing_until", 0)
        if not len(places := (_without_room(table, run) & may_free).nonzero()[0]):
            break
        if at := int(places[0]):
            yield run.select(slice(at))
            run = run.select(slice(at, None))
        _free_rows(table, run, before)
    yield run


def _without_room(table: SeriesTable, run: Frame) -> Mask:
    """Which rows of the run a table that evicts nothing would refuse."""
    is_new = table.find(run.names, run.series) < 0
    series, firsts = np.unique(run.series[is_new], return_index=True)
    return np.isin(run.series, series[firsts.argsort()[max(0, table.series_max - table.size) :]])


def _free_rows(table: SeriesTable, cause: Frame, before: BeforeEviction | None) -> None:
    """Evict the ended series that have been idle longest."""
    life = table.columns["life"][: table.size]
    ended = life["has_ended"].nonzero()[0]
    wanted = max(1, min(EVICTIONS_MAX, int(FREED_SHARE * table.series_max)))
    table.may_have_ended = len(ended) > wanted
    if 0 < len(ended) < wanted:
        table.marks["no_freeing_until"] = float(cause.arrival[0]) + FREEING_PAUSE_SECONDS
    _evict(table, _idlest(table, ended, wanted), cause, before)


def _sweep(table: SeriesTable, tick: Frame, before: BeforeEviction | None) -> None:
    now = float(tick.arrival[0])
    if tick.value[0]:
        _discount_outage(table, now)
    crowded = table.size > CROWDED_SHARE * table.series_max
    interval = CROWDED_SWEEP_SECONDS if crowded else SWEEP_SECONDS
    if now - table.marks.get("swept", 0) < interval:
        return
    life = table.columns["life"][: table.size]
    idle = now - life["last_arrival"]
    is_due = idle > IDLE_SECONDS_MAX
    if crowded:
        is_due |= (life["rows_seen"] <= ONE_OFF_ROWS) & (idle > ONE_OFF_IDLE_SECONDS)
    due = is_due.nonzero()[0]
    table.marks["swept"] = now - interval if len(due) > EVICTIONS_MAX else now
    _evict(table, _idlest(table, due, EVICTIONS_MAX), tick, before)


def _discount_outage(table: SeriesTable, now: float) -> None:
    """Time for which the system was stopped is not idle time. The overdue sweep measures it."""
    if (missed := now - table.marks.get("swept", now) - SWEEP_SECONDS) > 0:
        last_arrivals = table.columns["life"]["last_arrival"][: table.size]
        np.minimum(last_arrivals + missed, now, out=last_arrivals)


def _idlest(table: SeriesTable, rows: Ints, count: int) -> Ints:
    """Ties go by the name's hash, since the services may number their rows differently."""
    if len(rows) <= count:
        return rows
    arrivals = table.columns["life"]["last_arrival"][rows]
    last = np.partition(arrivals, count - 1)[count - 1]
    earlier, tied = rows[arrivals < last], rows[arrivals == last]
    more = count - len(earlier)
    return np.concatenate([earlier, tied[table.names.keys[tied].argpartition(more - 1)[:more]]])


def _evict(table: SeriesTable, rows: Ints, cause: Frame, before: BeforeEviction | None) -> None:
    if not len(rows):
        return
    if before:
        before(rows, cause)
    dropped = np.zeros(table.size, np.bool_)
    dropped[rows] = True
    table.totals["evicted"] += len(rows)
    table.drop(dropped)
