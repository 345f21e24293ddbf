"""The query that turns a table into a row for each cell of values."""

from collections.abc import Iterable

from collective_ai.runtime.names import SEPARATOR
from collective_services.tools.replay.files.columns.layout import Layout
from collective_services.tools.replay.files.numbers import number_sql
from collective_services.tools.replay.files.sql import listed, matches, quoted
from collective_services.tools.replay.files.tables import Column, Table
from collective_services.tools.replay.files.times import TimeParser, time_cell

# DuckDB holds a list for 2,048 rows at once, in memory. Longer rows are taken apart in two steps.
LISTED_COLUMNS_MAX, BUNDLE_COLUMNS = 1000, 100
_BETWEEN_CELLS = quoted("\x1e\x1d\x1c")


def timed_rows(table: Table, layout: Layout, times: TimeParser, selected: str = "*") -> str:
    """The table's rows, with `time` as the file has it and `ts` as it is read."""
    time = f"{time_cell(layout.time)} AS time"
    return times.added_to(f"SELECT {time}, {selected} FROM ({table.sql}) {_overflow_check(table)}")


def label_sql(layout: Layout) -> str:
    naming = [*layout.rooms, *layout.keys, *filter(None, [layout.event])]
    return f" || {quoted(SEPARATOR)} || ".join(map(as_text, naming)) or "''"


def as_text(column: Column) -> str:
    return f"coalesce({column.sql}::VARCHAR, '')"


def cells_sql(
    table: Table,
    layout: Layout,
    times: TimeParser,
    mark: str | None,
    has_zones: bool,
    watched: Iterable[Column],
) -> str:
    """`watched` columns give each row a `digest`, which shows whether they ever change."""
    digest = f"(hash({', '.join(column.sql for column in watched) or 0}) % 65521)::USMALLINT"
    about_row = {"label": label_sql(layout), "digest": digest} | {
        name: as_text(column)
        for name, column in (("unit", layout.unit), ("quality", layout.quality))
        if column
    }
    is_bundled = len(layout.values) > LISTED_COLUMNS_MAX
    # Each step of a query has a buffer for every column, so bundles are made in the first.
    values = [_bundles(layout.values)] if is_bundled else [c.sql for c in layout.values]
    selected = ", ".join([*(f"{sql} AS {name}" for name, sql in about_row.items()), *values])
    rows = timed_rows(table, layout, times, selected)
    kept = (
        f"time, ts, {times.is_local if has_zones else 'false'} AS is_local, {', '.join(about_row)}"
    )
    cells = (_bundled_cells if is_bundled else _listed_cells)(rows, kept, layout.values)
    return f"""
        SELECT * EXCLUDE (time, number, cell), false AS is_bad,
            CASE WHEN ts IS NULL THEN time::VARCHAR WHEN value IS NULL THEN cell END AS text
        FROM (SELECT *, coalesce(number, {number_sql("cell", mark)}) AS value FROM ({cells}))
        WHERE number IS NOT NULL OR cell IS NOT NULL"""


def _listed_cells(rows: str, kept: str, values: list[Column]) -> str:

    def values_as(duck_type: str) -> str:
        """The cells that have this type already, or can be read no other way; NULL for the rest."""
        fits = [(column.kind == "number") == (duck_type == "DOUBLE") for column in values]
        cells = [
            f"{column.sql if fit else 'NULL'}::{duck_type}"
            for column, fit in zip(values, fits, strict=True)
        ]
        return _unnested(cells if any(fits) else cells[:1])

    slots = _unnested([str(slot) for slot in range(len(values))])
    return f"""SELECT {kept}, {slots} AS slot,
        {values_as("DOUBLE")} AS number, {values_as("VARCHAR")} AS cell FROM ({rows})"""


def _bundles(values: list[Column]) -> str:
    starts = range(0, len(values), BUNDLE_COLUMNS)
    # `concat` passes over an empty cell, and leaves the marks on either side of it.
    bundles = (
        f", {_BETWEEN_CELLS}, ".join(column.sql for column in values[at : at + BUNDLE_COLUMNS])
        for at in starts
    )
    return f"{listed(f'concat({bundle})' for bundle in bundles)} AS bundles"


def _bundled_cells(rows: str, kept: str, values: list[Column]) -> str:
    starts = list(range(0, len(values), BUNDLE_COLUMNS))
    return f"""
        SELECT * REPLACE (nullif(cell, '') AS cell), NULL::DOUBLE AS number FROM (
            SELECT * EXCLUDE (start, bundle), unnest(bundle) AS cell,
                (start + unnest(range(len(bundle))))::INTEGER AS slot
            FROM (SELECT * REPLACE (string_split(bundle, {_BETWEEN_CELLS}) AS bundle) FROM (
                SELECT {kept}, unnest({starts}) AS start, unnest(bundles) AS bundle
                FROM ({rows}))))"""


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
