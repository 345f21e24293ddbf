"""Fetches the stored history of a subtree from the learner's partitions, a page at a time."""

import asyncio
import base64
from collections.abc import AsyncIterator

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.protocol.export import Page, PageRequest, Selection, unpack_page
from collective_ai.runtime.shards.runtime import Runtime

# These outlast a restart of the learner, or a partition's move to another replica.
PAGE_TRIES, PAGE_RETRY_SECONDS = 10, 3.0


async def history_pages(
    runtime: Runtime, selection: Selection, forecasts: bool
) -> AsyncIterator[tuple[Page, Records]]:
    """A caller that has enough may raise the selection's `since` between pages."""
    for partition in range(runtime.settings.partitions):
        cursor = None
        while True:
            request = PageRequest(**selection, forecasts=forecasts, cursor=cursor)
            page, rows = unpack_page(await _page(runtime, partition, request), forecasts)
            yield page, rows
            if not (cursor := page["next"]):
                break


async def _page(runtime: Runtime, partition: int, request: PageRequest) -> bytes:
    call = runtime.call
    for _ in range(PAGE_TRIES):
        try:
            page_id, count = await call("learner", partition, "export_page", request)
            pieces = [
                base64.b64decode(await call("learner", partition, "export_piece", [page_id, n]))
                for n in range(count)
            ]
            return b"".join(pieces)
        except (Unavailable, LookupError):
            await asyncio.sleep(PAGE_RETRY_SECONDS)
    raise Unavailable(f"the learner of shard {partition} is not answering")
