"""Tables whose times run across the header: a row for each series, or for each day of one."""

import re
from dataclasses import replace

from collective_services.tools.replay.files.sql import listed, quoted
from collective_services.tools.replay.files.tables import DATE, SAMPLE_ROWS, Column, Table

_TIME = re.compile(DATE.pattern + r"|\d\d?:\d\d(:\d\d)?$")


def row_of_times(rows: list[list[str]]) -> int | None:
    """The header of a table whose times run across it, with a row for each series."""
    for index, row in enumerate(rows[:-1]):
        cells = list(filter(None, row))
        if len(cells) > 3 and all(map(_TIME.match, cells[len(cells) // 2 : -1])):
            is_alone = sum(bool(_TIME.match(cell)) for cell in rows[index + 1]) < 2
            is_dated = sum(bool(_TIME.match(cell)) for cell in cells) > 2
            return index if is_alone and is_dated and not _TIME.match(row[0]) else None
    return None


def unpivoted(table: Table) -> Table:
    """A long table, with a row for each cell below a time."""
    timed = [column for column in table.columns if _TIME.match(column.name)]
    names = table.columns[: table.columns.index(timed[0])]
    if len(names) == 1 and not names[0].holds_dates:
        names = [replace(names[0], name="event_type")]
    sql = f"""SELECT {", ".join(column.sql for column in names)},
        unnest({listed(quoted(column.name) for column in timed)}) AS across,
        unnest({listed(column.sql for column in timed)}) AS below FROM ({table.sql})"""
    cells = [(row, column) for column in timed[:SAMPLE_ROWS] for row in range(len(column.sample))]
    del cells[SAMPLE_ROWS:]
    columns = [
        *(replace(column, sample=[column.sample[row] for row, _ in cells]) for column in names),
        Column("across", "time", [column.name for _, column in cells]),
        Column("below", "value", [column.sample[row] for row, column in cells]),
    ]
    others = [c.name for c in table.columns[len(names) :] if not _TIME.match(c.name)]
    notes = (f"columns left out: {', '.join(map(repr, others))}",) if others else ()
    return replace(table, sql=sql, columns=columns, overflow=(), notes=notes)
