"""The rows of each table, in batches of a size that is quick to print."""

from collections.abc import AsyncIterator, Mapping
from typing import Any

from collective_services.focus.export import tables
from collective_services.focus.export.io.files import Table
from collective_services.focus.export.io.sources import Sources
from collective_services.focus.export.tables import Batch, Columns, Displayer, TableName

READINGS_PER_BATCH, MESSAGES_PER_BATCH = 100_000, 2_000


class Incomplete(Exception):
    """Raised in the middle of a file, whose transfer then breaks off."""


def table_of(sources: Sources, name: TableName, partial: bool, display: Displayer | None) -> Table:
    columns = tables.COLUMNS[name]
    if name in ("gaps", "incidents"):
        messages = sources.gaps() if name == "gaps" else sources.incidents()
        return Table(name, columns, _of_messages(messages, columns))
    if display and name == "readings":
        columns = {**columns, **tables.DISPLAY_COLUMNS}
    return Table(name, columns, _of_history(sources, name == "forecasts", partial, display))


async def _of_history(
    sources: Sources, forecasts: bool, partial: bool, display: Displayer | None
) -> AsyncIterator[Batch]:
    async for page, rows in sources.pages(forecasts):
        if not page["is_whole"] and not partial:
            raise Incomplete("history is damaged, or was thinned during the export")
        for start in range(0, len(rows), READINGS_PER_BATCH):
            some = rows[start : start + READINGS_PER_BATCH]
            if forecasts:
                yield tables.forecasts_batch(page, some)
            else:
                yield tables.readings_batch(page, some, display)


async def _of_messages(
    messages: AsyncIterator[Mapping[str, Any]], columns: Columns
) -> AsyncIterator[Batch]:
    waiting = []
    async for message in messages:
        waiting.append({name: message.get(name) for name in columns})
        if len(waiting) == MESSAGES_PER_BATCH:
            yield tables.messages_batch(columns, waiting)
            waiting = []
    if waiting:
        yield tables.messages_batch(columns, waiting)
