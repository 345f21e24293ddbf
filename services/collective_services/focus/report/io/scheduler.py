"""Sends each of the `[[reports]]` when it is due.

Focus' log records what was sent, so a restart or a standby neither repeats a report nor misses
one. Only a crash between the sending and its record sends one twice.
"""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from urllib.parse import urlencode

from nats.errors import Error as NatsError

from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.nats.tasks import forever, retry_forever, until_one_ends
from collective_ai.runtime.settings.reports import ReportSettings
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.times import iso
from collective_services.focus.core import Focus
from collective_services.focus.log import ReportSentEvent
from collective_services.focus.notify.io.sender import DeliveryFailed
from collective_services.focus.notify.io.senders import dashboard_url_of, open_report_sender
from collective_services.focus.report.findings import Period
from collective_services.focus.report.io.builder import build_report

log = logging.getLogger(__name__)

POLL_SECONDS = 10.0
RETRY_SECONDS_MAX = 900.0


async def send_report(
    runtime: Runtime, core: Focus, receiver: str, room: str, period: Period
) -> None:
    """Raises `DeliveryFailed`, or `SettingsError` if the receiver cannot take a report."""
    sender = open_report_sender(runtime.settings, receiver)
    try:
        report = await build_report(runtime, core, room, period)
        times = {"since": iso(period.since), "until": iso(period.until)}
        query = urlencode({"room": room, **times, "timezone": period.timezone})
        url = f"{dashboard_url_of(runtime.settings).rstrip('/')}/api/v1/report?{query}"
        name = f"report-{period.local(period.until):%Y-%m-%d}.html"
        await sender.send_page(report.message(url), name, await asyncio.to_thread(report.html))
    finally:
        await sender.close()


class ReportScheduler:
    def __init__(
        self, runtime: Runtime, core: Focus, record: Callable[[ReportSentEvent], Awaitable[None]]
    ) -> None:
        self._runtime, self._core, self._record = runtime, core, record
        self._errors: dict[str, str] = {}

    async def run(self) -> None:
        await until_one_ends(forever(), *map(self._follow, self._runtime.settings.reports))

    def warnings(self) -> list[str]:
        return list(self._errors.values())

    async def send_if_due(self, report: ReportSettings, now: float) -> bool:
        """False if it failed. Of several that were missed, only the latest is sent."""
        timezone = report.timezone or self._core.settings.rooms_for(report.room).timezone
        since, due = report.latest_period(now, timezone)
        sent = self._core.reports_sent.get(report.key)
        if sent is not None and due <= sent:
            return True
        if sent is not None:  # A new schedule starts with its next date.
            period = Period(since, math.nextafter(due, 0), timezone)
            try:
                await send_report(self._runtime, self._core, report.receiver, report.room, period)
            except Exception as error:  # A report must not stop the pages.
                is_known = isinstance(error, DeliveryFailed | Unavailable | NatsError)
                cause = error if is_known else "see focus's log"
                warning = f"cannot send the report of {iso(due)} to {report.receiver} ({cause})"
                log.warning(warning, exc_info=not is_known)
                self._errors[report.key] = warning
                return False
        self._errors.pop(report.key, None)
        event = ReportSentEvent(type="report_sent", report=report.key, due=due)
        await retry_forever(lambda: self._record(event))
        return True

    async def _follow(self, report: ReportSettings) -> None:
        pause = POLL_SECONDS
        while True:
            is_done = await self.send_if_due(report, time.time())
            pause = POLL_SECONDS if is_done else min(2 * pause, RETRY_SECONDS_MAX)
            await asyncio.sleep(pause)
