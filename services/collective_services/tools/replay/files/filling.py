"""Fills `readings`, and fills it again if its rows turn out to be several series in one.

Most files are read once: the search for keys begins only if the order of the rows gives cause.
"""

from dataclasses import dataclass, replace

from duckdb import DuckDBPyConnection

from collective_services.tools.replay.files.cells import as_text, cells_sql, label_sql, timed_rows
from collective_services.tools.replay.files.columns.candidates import (
    Look,
    candidates_of,
    is_suspect,
    surveyed_values,
)
from collective_services.tools.replay.files.columns.keys import with_keys
from collective_services.tools.replay.files.columns.layout import Layout
from collective_services.tools.replay.files.columns.survey import Survey
from collective_services.tools.replay.files.numbers import number_sql
from collective_services.tools.replay.files.tables import Column, Table
from collective_services.tools.replay.files.times import TimeParser

REPEATS_NOTED_SHARE = 0.05  # Fewer come from overlapping exports, or the hour that comes twice.


@dataclass(frozen=True)
class RowOrder:
    """How each row of the file follows the one before it."""

    steps_back: int
    steps_on: int
    repeats: int  # the same time and label
    changes: int  # of the watched columns


def fill_readings(
    database: DuckDBPyConnection,
    table: Table,
    layout: Layout,
    times: TimeParser,
    mark: str | None,
    has_zones: bool,
) -> tuple[Layout, RowOrder]:
    def fill(layout: Layout, watched: list[Column]) -> RowOrder:
        query = cells_sql(table, layout, times, mark, has_zones, watched)
        database.execute(f"CREATE OR REPLACE TEMP TABLE readings AS {query}")
        return row_order(database)

    candidates = candidates_of(layout)
    order = fill(layout, [column for column, look in candidates.items() if look < Look.NUMBERS])
    is_tangled = bool(order.repeats or min(order.steps_back, order.steps_on))
    if candidates and (is_tangled or _may_hide_keys(database, layout, candidates, order)):
        values = surveyed_values(layout, candidates)
        numbers = [number_sql(as_text(column), mark) for column in values]
        cells = [f"trim({as_text(column)})" for column in candidates]
        survey = Survey(
            database, timed_rows(table, layout, times), label_sql(layout), cells, numbers
        )
        before = label_sql(layout)
        layout = with_keys(layout, candidates, survey) if survey.rows else layout
        if label_sql(layout) != before:
            order = fill(layout, [])
    if is_tangled:
        layout = replace(layout, notes=[*layout.notes, *_repeat_notes(database)])
    return layout, order


def row_order(database: DuckDBPyConnection) -> RowOrder:
    [counts] = database.sql("""
        SELECT count(*) FILTER (step < 0), count(*) FILTER (step > 0),
            count(*) FILTER (step = 0 AND is_next_row), count(*) FILTER (has_changed)
        FROM (SELECT ts - lag(ts) OVER () AS step, digest != lag(digest) OVER () AS has_changed,
                  slot <= lag(slot) OVER () AND label = lag(label) OVER () AS is_next_row
              FROM readings WHERE ts IS NOT NULL)""").fetchall()
    return RowOrder(*counts)


def _may_hide_keys(
    database: DuckDBPyConnection, layout: Layout, candidates: dict[Column, Look], order: RowOrder
) -> bool:
    """Whether rows that are in time order could still be of more series than the layout names."""
    for column, look in candidates.items():
        if (order.changes or look is Look.NUMBERS) and is_suspect(column, look, layout.values):
            return True
    if layout.rooms or layout.event:
        # Rows of one label and time need not be neighbours.
        return bool(order.changes) or _repeats(database)[0] > 0
    if not order.changes:
        return False
    [(share_by_chance,)] = database.sql("""SELECT 1 - sum(cells ** 2) / sum(cells) ** 2
        FROM (SELECT count(*) AS cells FROM readings GROUP BY digest)""").fetchall()
    # A state lasts, so it changes far less often than it would in shuffled rows.
    return bool(order.changes > 0.1 * share_by_chance * (order.steps_on + order.steps_back))


def _repeats(database: DuckDBPyConnection) -> tuple[int, int]:
    """How many readings of the first column repeat a time of their series, and of how many."""
    [(readings, distinct)] = database.sql("""
        SELECT count(*), count(DISTINCT hash(label, ts)) FROM readings
        WHERE ts IS NOT NULL AND slot = (SELECT min(slot) FROM readings)""").fetchall()
    return readings - distinct, readings


def _repeat_notes(database: DuckDBPyConnection) -> list[str]:
    repeats, readings = _repeats(database)
    note = (
        f"{repeats:,} rows repeat a time of their series, and are all kept:"
        " if they are of other series, name the column that says which with --room-column"
    )
    return [note] if repeats > REPEATS_NOTED_SHARE * readings else []
