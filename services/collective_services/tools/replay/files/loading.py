"""Fills the table `readings` from a file, then checks and sorts it.

A row is one cell of the file: `ts`, `label` (the row's room, key and event cells), `slot` (which
value column), and `value` or else `text`. If its time cannot be read, `text` holds that time.
"""

from dataclasses import dataclass

import duckdb
from duckdb import DuckDBPyConnection

from collective_ai.runtime.names import SEPARATOR, split_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.sources import QualityCodes
from collective_services.sensor.formats.quality import is_good
from collective_services.tools.replay.files.catalog import SeriesCatalog
from collective_services.tools.replay.files.columns.layout import DA_GOOD, Layout, layout_of
from collective_services.tools.replay.files.filling import fill_readings, row_order
from collective_services.tools.replay.files.formats.delimited import refuse_second_header
from collective_services.tools.replay.files.numbers import decimal_mark, refuse_other_mark
from collective_services.tools.replay.files.sentinels import sentinel_notes
from collective_services.tools.replay.files.sql import quoted
from collective_services.tools.replay.files.tables import Table
from collective_services.tools.replay.files.texts import (
    drop_missing_texts,
    lookalike_notes,
    refuse_unclosed_quote,
)
from collective_services.tools.replay.files.times import TimeParser, localize, unreadable
from collective_services.tools.replay.files.zones import Zone, stated_zone
from collective_services.tools.replay.options import FileOptions
from collective_services.tools.replay.recording import RecordingError

# A few bad times are faults of their rows. More than this share means that we misread the column.
UNREADABLE_SHARE_MAX = 0.05


@dataclass(frozen=True)
class LoadedFile:
    rows: int
    first_ts: float
    last_ts: float
    has_texts: bool
    catalog: SeriesCatalog
    notes: list[str]
    zone: Zone | None


def load(
    database: DuckDBPyConnection, table: Table, options: FileOptions, settings: Settings, room: str
) -> LoadedFile:
    layout = layout_of(table, options, settings, room)
    if not layout.time[0].sample:
        raise RecordingError("the file has a header and no rows")
    times = TimeParser(database, table, layout.time, options.time_format)
    mark = table.delimiter and (options.decimal or decimal_mark(database, table, layout.values))
    zone, zone_notes = _zone_of_file(table, layout, times, options)
    has_zones = any(own.timezone != "UTC" for own in settings.rooms.values())
    has_zones = has_zones if zone is None else zone != "UTC"
    try:
        layout, order = fill_readings(database, table, layout, times, mark, has_zones)
    except (duckdb.InvalidInputException, RecordingError):
        refuse_second_header(database, table, layout.time[0])
        raise

    [(rows, timed, texts)] = database.sql(
        "SELECT count(*), count(ts), count(text) FILTER (ts IS NOT NULL) FROM readings"
    ).fetchall()
    notes = [*table.notes, *layout.notes, *zone_notes]
    if layout.unused:
        names = (repr(column.name) if column.name else "(no name)" for column in layout.unused)
        notes.append(f"columns left out: {', '.join(names)}")
    if timed < rows:
        if _has_break(database):
            refuse_second_header(database, table, layout.time[0])
        notes += _time_notes(database, rows, layout)
    if not timed:
        raise RecordingError("no row has both a time and a value")
    catalog = _catalog(database, layout, room, settings)
    if not catalog.names:
        raise RecordingError(f"no series has a usable name: {catalog.refusals[0]}")
    if catalog.refusals:
        notes.append(f"{len(catalog.refusals):,} series left out: {catalog.refusals[0]}")
    notes += lookalike_notes("series", (name.replace(SEPARATOR, "/") for name in catalog.names))
    if texts and table.delimiter:
        refuse_unclosed_quote(database, table.delimiter)
    if texts and mark and not options.decimal:
        refuse_other_mark(database, mark)
    if texts:
        notes += drop_missing_texts(database, catalog)
    if layout.quality:
        _mark_bad(database)
    if has_zones:
        _localize_each_series(database, catalog, zone, settings)
    notes += sentinel_notes(database, catalog, settings, room)
    first_ts, last_ts = _sort(database, None if has_zones else bool(order.steps_back))
    return LoadedFile(rows, first_ts, last_ts, bool(texts), catalog, notes, zone)


def _has_break(database: DuckDBPyConnection) -> bool:
    """Whether rows with no time follow the first reading, and are more than a last line."""
    [(has_break,)] = database.sql("""
        SELECT count(DISTINCT text) > 1
            OR min(rowid) < (SELECT max(rowid) FILTER (ts > 0) FROM readings)
        FROM readings WHERE ts IS NULL
            AND rowid > (SELECT min(rowid) FILTER (ts > 0) FROM readings)""").fetchall()
    return bool(has_break)


def _zone_of_file(
    table: Table, layout: Layout, times: TimeParser, options: FileOptions
) -> tuple[Zone | None, list[str]]:
    if options.timezone or not times.has_local_sample:
        return options.timezone, []
    return stated_zone([column.name for column in layout.time], table.preamble)


def _time_notes(database: DuckDBPyConnection, rows: int, layout: Layout) -> list[str]:
    """A row with a word for its time (a total, a unit, a type) says nothing of the column."""
    [(lost, example, misread, misread_example)] = database.sql("""
        SELECT count(*) FILTER (slot = first_slot), any_value(text),
            count(*) FILTER (has_digit), any_value(text) FILTER (has_digit)
        FROM (SELECT *, min(slot) OVER () AS first_slot,
                  regexp_matches(text, '(^|[^A-Za-z0-9])[0-9]') AS has_digit
              FROM readings WHERE ts IS NULL)""").fetchall()
    if misread == rows or misread > max(UNREADABLE_SHARE_MAX * rows, len(layout.values)):
        raise unreadable(lost, misread_example)
    return [
        f"{lost:,} rows left out for want of a time, such as {misread_example or example or ''!r}"
    ]


def _catalog(
    database: DuckDBPyConnection, layout: Layout, room: str, settings: Settings
) -> SeriesCatalog:
    unit = "max(unit)" if layout.unit else "''"
    series_max = settings.limits.series_per_partition * settings.partitions
    found = database.sql(f"""
        SELECT label, {unit} FROM readings GROUP BY label
        ORDER BY label LIMIT {series_max + 1}""").fetchall()
    if len(found) * len(layout.values) > series_max:
        raise RecordingError(f"the file names over {series_max:,} series, which is the limit")
    database.execute("""
        DROP TYPE IF EXISTS labels;
        CREATE TYPE labels AS ENUM (SELECT DISTINCT label FROM readings ORDER BY label)""")
    labels, units = zip(*found, strict=True)
    return SeriesCatalog(room, layout, list(labels), list(units))


def _mark_bad(database: DuckDBPyConnection) -> None:
    qualities = database.sql("SELECT DISTINCT quality FROM readings").fetchall()
    codes: QualityCodes = "da" if (DA_GOOD,) in qualities else "auto"  # In DA, 0 is bad.
    if bad := [quoted(text) for (text,) in qualities if not is_good(text.strip() or None, codes)]:
        database.execute(f"UPDATE readings SET is_bad = true WHERE quality IN ({', '.join(bad)})")


def _localize_each_series(
    database: DuckDBPyConnection, catalog: SeriesCatalog, given: Zone | None, settings: Settings
) -> None:
    by_zone: dict[Zone, list[str]] = {}
    for index, series in enumerate(catalog.series.tolist()):
        if series >= 0:
            room, event_type = split_name(catalog.names[series])
            zone = settings.rooms_for(room, event_type).timezone if given is None else given
            by_zone.setdefault(zone, []).append(str(index))
    for zone, indexes in by_zone.items():
        if zone != "UTC":
            chosen = (
                f"{catalog.index_sql} IN ({', '.join(indexes)})" if len(by_zone) > 1 else "true"
            )
            localize(database, zone, chosen)


def _sort(database: DuckDBPyConnection, is_unsorted: bool | None) -> tuple[float, float]:
    """Equal times keep the file's order. Returns the first time and the last."""
    [(first_ts, last_ts)] = database.sql("SELECT min(ts), max(ts) FROM readings").fetchall()
    if first_ts is None:
        raise RecordingError("no row has both a time and a value")
    if row_order(database).steps_back if is_unsorted is None else is_unsorted:
        database.execute(
            "CREATE OR REPLACE TEMP TABLE readings AS FROM readings ORDER BY ts, rowid"
        )
    return first_ts, last_ts
