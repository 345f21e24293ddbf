"""A partition's part of an export: what history lacks of a period, and its readings in pages.

Periods here include both ends.
"""

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Mask, Records
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import Nature
from collective_ai.runtime.names import in_subtree, split_name
from collective_ai.runtime.protocol.export import (
    FORECAST_ROW,
    READING_ROW,
    Coverage,
    Cursor,
    Page,
    PageRequest,
    Selection,
)
from collective_ai.runtime.state.units import unit_text
from collective_services.learner.core import Learner
from collective_services.learner.history import catalog, published, scan
from collective_services.learner.history.points import PointBatch, in_time_order, joined, picked
from collective_services.learner.jobs import Job, WorkDone

_SERIES_PER_STEP = 32
_BAND_DIGITS = 4
_HANDOFF_MARK = "history_room_"


def coverage(learner: Learner, selection: Selection) -> Coverage:
    table, since = learner.table, selection["since"]
    chunks = catalog.before_thinning(learner.history.chunks)
    rows = _rows_by_key(learner, selection["room"])
    thinned = chunks[:0]
    if len(rows):
        keys = scan.with_twins(table.names.keys[rows])
        held = catalog.holding(chunks, None, keys, since, selection["until"])
        thinned = chunks[held & (chunks["thinning"] > 0)]
    is_selected = table.names.under(selection["room"])
    forgotten = [
        note["states"]["forgotten_ts"]
        for name, note in table.notes.items()
        if note.get("states", {}).get("forgotten_ts") and is_selected[table.row(name)]
    ]
    marks = table.marks if len(rows) else {}
    until = {
        "thinned": max(thinned["until"].tolist(), default=None),
        "dropped": marks.get("history_dropped_ts"),
        "absent": _absent_until(learner, learner.stats[rows]),
        "skipped": marks.get("history_skipped_ts"),
        "states": max(forgotten, default=None),
        "evicted": table.marks.get("history_evicted_ts"),
        "judged_only": learner.stats["judged_only_ts"][rows].max(initial=0.0).item(),
    }
    lacks = {cause: float(ts) for cause, ts in until.items() if ts and ts >= since}
    lacks |= _at_a_peer(learner, selection)
    stats = learner.stats[rows]
    seconds = np.maximum(stats["last_ts"] - stats["first_ts"], 1.0)
    return {
        "series": len(rows),
        "readings": int(stats["readings"].sum()),
        "readings_per_second": float((stats["readings"] / seconds).sum()),
        "last_ts": float(stats["last_ts"].max(initial=0.0)),
        "progress": learner.progress,
        "lacks_until": lacks,
    }


def page(learner: Learner, request: PageRequest) -> Job[tuple[Page, Records]]:
    """The rows that follow the request's cursor, series by series and in time order."""
    table, cursor, until = learner.table, request["cursor"], request["until"]
    rows = _rows_by_key(learner, request["room"])
    keys, since = table.names.keys[rows], request["since"]
    if cursor:
        first = keys.searchsorted(np.uint64(cursor["key"]))
        rows, keys = rows[first:], keys[first:]
        if len(keys) and keys[0] == cursor["key"] and cursor["since"] > since:
            since = cursor["since"]
    dtype = FORECAST_ROW if request["forecasts"] else READING_ROW
    if not len(rows):
        return Page(series=[], ended=[], states={}, is_whole=True, next=None), np.zeros(0, dtype)
    begun = keys if since == request["since"] else keys[:1]
    extent = scan.next_extent(learner.history.chunks, begun, since, until)
    following: Cursor | None = None
    if extent.until < until:
        following = {"key": int(keys[0]), "since": float(np.nextafter(extent.until, np.inf))}
    elif extent.series < len(keys):
        following = {"key": int(keys[extent.series]), "since": request["since"]}
    rows, keys = rows[: extent.series], keys[: extent.series]
    names = [table.names[row] for row in rows.tolist()]
    series = [
        (*split_name(name), unit_text(known["unit"]), bool(known["is_rate"]))
        for name, known in zip(names, learner.stats[rows], strict=True)
    ]
    ended = table.columns["life"]["has_ended"][rows].nonzero()[0].tolist()
    stats = learner.stats[rows]
    has_restarted = (stats["comparable_ts"] > since) & (stats["readings"] > 0)
    wanted = keys if request["forecasts"] and not has_restarted.any() else scan.with_twins(keys)
    batch, is_whole = yield from learner.history.read_all(wanted, since, extent.until)
    parts, rates = [], [np.zeros(0, np.bool_)]
    for index, key in enumerate(keys):
        parts.append(_points_of(batch, key, request["forecasts"], since, extent.until))
        if request["forecasts"]:
            rates.append(_are_rates(parts[-1], batch.series(key ^ published.TWIN), stats[index]))
        if index % _SERIES_PER_STEP == 0:
            yield WorkDone(0)
    del batch
    found = (_forecast_rows if request["forecasts"] else _reading_rows)(joined(parts))
    if request["forecasts"]:
        found["is_rate"] = np.concatenate(rates)
    found["series"] = np.arange(len(parts)).repeat([len(part) for part in parts])
    states = dict(published.BOOLEANS)
    for name in names:
        states |= published.state_texts(table.notes.get(name, {}))
    return Page(series=series, ended=ended, states=states, is_whole=is_whole, next=following), found


def note_handoff(learner: Learner, room: str, has_come: bool, time: float) -> None:
    """History stays behind when a room moves, so exports must say where the rest is."""
    marks = learner.table.marks
    if has_come:
        marks.pop(f"{_HANDOFF_MARK}left {room}", None)
    marks[f"{_HANDOFF_MARK}{'came' if has_come else 'left'} {room}"] = time


def _at_a_peer(learner: Learner, selection: Selection) -> dict[str, float]:
    found: dict[str, float] = {}
    for mark, time in learner.table.marks.items():
        if mark.startswith(_HANDOFF_MARK):
            cause, _, room = mark.removeprefix(_HANDOFF_MARK).partition(" ")
            overlaps = in_subtree(room, selection["room"]) or in_subtree(selection["room"], room)
            is_during = (
                time >= selection["since"] if cause == "came" else time <= selection["until"]
            )
            if overlaps and is_during:
                found[cause] = max(time, found.get(cause, time))
    return found


def _absent_until(learner: Learner, stats: Records) -> float | None:
    """The series may be older than all of history, as when its stream was purged."""
    earliest = learner.history.earliest()
    older = stats[(stats["readings"] > 0) & (stats["first_ts"] < earliest)]
    return min(float(older["last_ts"].max()), earliest) if len(older) else None


def _rows_by_key(learner: Learner, room: str) -> Ints:
    names = learner.table.names
    rows = names.under(room).nonzero()[0]
    return rows[names.keys[rows].argsort()]


def _points_of(
    batch: PointBatch, key: np.uint64, forecasts: bool, since: float, until: float
) -> Records:
    own = batch.series(key)
    if forecasts:
        return in_time_order(picked(own, ~np.isnan(own["error"])), since, until)
    return published.as_published(own, batch.series(key ^ published.TWIN), since, until)


def _are_rates(points: Records, twins: Records, known: Record) -> Mask:
    """A series may have been taken for a counter only later, or only earlier."""
    are_rates = np.full(len(points), known["is_rate"])
    if earlier := int(points["ts"].searchsorted(known["comparable_ts"])):
        replaced = np.isin(points["ts"][:earlier], published.replaced_times(twins))
        are_rates[:earlier] = replaced & (known["nature"] != Nature.ANGLE)
    return are_rates


def _reading_rows(points: Records) -> Records:
    rows, flags = np.empty(len(points), READING_ROW), points["error"].astype(np.uint8)
    rows["ts"], rows["value"] = points["ts"], points["value"]
    rows["is_invalid"], rows["is_state"] = flags & published.INVALID, flags & published.STATE
    return rows


def _forecast_rows(points: Records) -> Records:
    """Digits beyond those that history keeps would be noise, so they are rounded off."""
    rows, predicted = np.empty(len(points), FORECAST_ROW), points["value"] + points["error"]
    rows["ts"], rows["actual"] = points["ts"], points["value"]
    width = points["below"].astype(float) + points["above"]
    with np.errstate(all="ignore"):
        power: Floats = 10.0 ** np.maximum(_BAND_DIGITS - 1 - np.floor(np.log10(width)), 0)
        for name, offset in (
            ("predicted", 0),
            ("lower", -points["below"]),
            ("upper", points["above"]),
        ):
            rounded = np.rint((predicted + offset) * power) / power
            rows[name] = np.where(np.isfinite(rounded), rounded, predicted + offset)
    return rows
