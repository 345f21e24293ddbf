"""The real notifier and senders around a core, with no server."""

import asyncio
from contextlib import asynccontextmanager

from collective_ai.runtime.nats.tasks import stop
from collective_services.focus.notify.io.notifier import Notifier
from collective_services.focus.notify.io.senders import open_senders


@asynccontextmanager
async def notifying(settings, focus, feed):
    """Sends what the outbox holds. `feed` gives the core an entry."""
    stepped, senders = asyncio.Condition(), open_senders(settings)

    async def report(entry):
        feed(entry)

    notifier = Notifier(senders, focus.outbox, focus.due, stepped, report)
    running = asyncio.create_task(notifier.run())

    async def until(is_done=lambda: not any(focus.outbox.sizes().values())):
        async with asyncio.timeout(30):
            while not is_done():
                if running.done():
                    running.result()
                async with stepped:
                    stepped.notify_all()
                await asyncio.sleep(0.01)

    try:
        yield until
    finally:
        await stop(running)
        for sender in senders:
            await sender.close()
