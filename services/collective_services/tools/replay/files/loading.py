"""Fills the table `readings` from a file in one pass, then checks and sorts it.

A row is one cell of the file: `ts`, `label` (the row's room and event cells), `slot` (which value
column), and `value` or else `text`. If its time cannot be read, `text` holds that time instead.
"""

from dataclasses import dataclass

from duckdb import DuckDBPyConnection

from collective_ai.runtime.names import SEPARATOR, split_name
from collective_ai.runtime.settings import Settings
from collective_services.sensor.formats.values import is_good
from collective_services.tools.replay.files.catalog import SeriesCatalog
from collective_services.tools.replay.files.layout import Layout, layout_of
from collective_services.tools.replay.files.numbers import (
    decimal_mark,
    number_sql,
    refuse_other_mark,
)
from collective_services.tools.replay.files.sql import listed, matches, quoted
from collective_services.tools.replay.files.tables import Column, Table
from collective_services.tools.replay.files.texts import (
    drop_missing_texts,
    lookalike_notes,
    refuse_unclosed_quote,
)
from collective_services.tools.replay.files.times import TimeParser, localize, time_cell, unreadable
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


def load(
    database: DuckDBPyConnection, table: Table, options: FileOptions, settings: Settings, room: str
) -> LoadedFile:
    layout = layout_of(table, options, settings, room)
    if not layout.time[0].sample:
        raise RecordingError("the file has a header and no rows")
    times = TimeParser(database, table, layout.time, options.time_format)
    mark = table.delimiter and (options.decimal or decimal_mark(database, table, layout.values))
    has_zones = options.timezone or any(r.timezone != "UTC" for r in settings.rooms.values())
    query = _cells(table, layout, times, mark, times.is_local if has_zones else "false")
    database.execute(f"CREATE OR REPLACE TEMP TABLE readings AS {query}")

    [(rows, timed, texts)] = database.sql(
        "SELECT count(*), count(ts), count(text) FILTER (ts IS NOT NULL) FROM readings"
    ).fetchall()
    notes = [*table.notes, *layout.notes]
    notes += _time_notes(database, rows, layout) if timed < rows else []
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
        _localize_each_series(database, catalog, options, settings)
    first_ts, last_ts = _sort(database)
    return LoadedFile(rows, first_ts, last_ts, bool(texts), catalog, notes)


def _cells(table: Table, layout: Layout, times: TimeParser, mark: str | None, is_local: str) -> str:
    def as_text(column: Column | None) -> str:
        return f"coalesce({column.sql}::VARCHAR, '')" if column else "''"

    def values_as(duck_type: str) -> str:
        """The cells that have this type already, or can be read no other way; NULL for the rest."""
        fits = [(column.kind == "number") == (duck_type == "DOUBLE") for column in layout.values]
        cells = [
            f"{column.sql if fit else 'NULL'}::{duck_type}"
            for column, fit in zip(layout.values, fits, strict=True)
        ]
        return _unnested(cells if any(fits) else cells[:1])

    naming = [*layout.rooms, *filter(None, [layout.event])]
    label = f" || {quoted(SEPARATOR)} || ".join(map(as_text, naming)) or "''"
    rows = f"""
        SELECT {time_cell(layout.time)} AS time, * FROM ({table.sql}) {_overflow_check(table)}"""
    cells = f"""
        SELECT time, ts, {is_local} AS is_local, {label} AS label,
            {f"{as_text(layout.unit)} AS unit," if layout.unit else ""}
            {f"{as_text(layout.quality)} AS quality," if layout.quality else ""}
            {_unnested([str(slot) for slot in range(len(layout.values))])} AS slot,
            {values_as("DOUBLE")} AS number, {values_as("VARCHAR")} AS cell
        FROM ({times.added_to(rows)})"""
    return f"""
        SELECT * EXCLUDE (time, number, cell), false AS is_bad,
            CASE WHEN ts IS NULL THEN time::VARCHAR WHEN value IS NULL THEN cell END AS text
        FROM (SELECT *, coalesce(number, {number_sql("cell", mark)}) AS value FROM ({cells}))
        WHERE number IS NOT NULL OR cell IS NOT NULL"""


def _unnested(cells: list[str]) -> str:
    return cells[0] if len(cells) == 1 else f"unnest({listed(cells)})"


def _overflow_check(table: Table) -> str:
    if not table.overflow:
        return ""
    extra = f"concat({', '.join(table.overflow)})"
    advice = ": quote any value that holds the separator, or name another with --delimiter"
    message = f"concat('the row at ', time, ' has more cells than the header', {quoted(advice)})"
    return f"""WHERE CASE WHEN coalesce({", ".join(table.overflow)}) IS NULL THEN true
        WHEN {matches(extra, "")} THEN true ELSE error({message}) END"""


def _time_notes(database: DuckDBPyConnection, rows: int, layout: Layout) -> list[str]:
    """A row whose time has no digit (a total, a line of units) says nothing of the column."""
    [(lost, example, misread, misread_example)] = database.sql("""
        SELECT count(*) FILTER (slot = first_slot), any_value(text),
            count(*) FILTER (has_digit), any_value(text) FILTER (has_digit)
        FROM (SELECT *, regexp_matches(text, '[0-9]') AS has_digit, min(slot) OVER () AS first_slot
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
    if bad := [quoted(text) for (text,) in qualities if not is_good(text.strip() or None)]:
        database.execute(f"UPDATE readings SET is_bad = true WHERE quality IN ({', '.join(bad)})")


def _localize_each_series(
    database: DuckDBPyConnection, catalog: SeriesCatalog, options: FileOptions, settings: Settings
) -> None:
    by_zone: dict[str, list[str]] = {}
    for index, series in enumerate(catalog.series.tolist()):
        if series >= 0:
            room, event_type = split_name(catalog.names[series])
            zone = options.timezone or settings.rooms_for(room, event_type).timezone
            by_zone.setdefault(zone, []).append(str(index))
    for zone, indexes in by_zone.items():
        if zone != "UTC":
            chosen = (
                f"{catalog.index_sql} IN ({', '.join(indexes)})" if len(by_zone) > 1 else "true"
            )
            localize(database, zone, chosen)


def _sort(database: DuckDBPyConnection) -> tuple[float, float]:
    """Equal times keep the file's order. Returns the first time and the last."""
    [(first_ts, last_ts, is_unsorted)] = database.sql("""
        SELECT min(ts), max(ts), bool_or(ts < previous)
        FROM (SELECT ts, lag(ts) OVER () AS previous FROM readings WHERE ts IS NOT NULL)
    """).fetchall()
    if first_ts is None:
        raise RecordingError("no row has both a time and a value")
    if is_unsorted:
        database.execute(
            "CREATE OR REPLACE TEMP TABLE readings AS FROM readings ORDER BY ts, rowid"
        )
    return first_ts, last_ts
