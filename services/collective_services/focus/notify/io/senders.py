"""Makes a sender for each configured receiver, and tries them."""

import asyncio
import time
import uuid
from typing import TYPE_CHECKING

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.runtime.settings import Settings, SettingsError
from collective_ai.runtime.settings.receivers import ReceiverSettings
from collective_services.focus.notify.alerts import trial_alert
from collective_services.focus.notify.io.http_sender import HttpSender
from collective_services.focus.notify.io.sender import DeliveryFailed, Sender
from collective_services.focus.notify.outbox import Notification
from collective_services.focus.notify.receivers import configured_receivers

if TYPE_CHECKING:
    from collective_services.focus.notify.io.apprise_sender import AppriseSender


class TrialResult(TypedDict):
    receiver: str
    error: str | None


def open_senders(settings: Settings) -> list[Sender]:
    """Raises `SettingsError` if a receiver's URL is missing or cannot be used."""
    for report in settings.reports:
        open_report_sender(settings, report.receiver)
    return [
        *map(HttpSender, configured_receivers(settings.focus)),
        *(_open_apprise(each, settings) for each in settings.receivers),
    ]


def open_report_sender(settings: Settings, name: str) -> "AppriseSender":
    """One of its own, so that a report holds up no alert."""
    if not (found := [each for each in settings.receivers if each.name == name]):
        raise SettingsError(f"no [[receivers]] entry is named {name!r}")
    if (sender := _open_apprise(found[0], settings)).is_pager:
        raise SettingsError(f"the receiver {name} is a pager, so a report would wake someone")
    return sender


def _open_apprise(receiver: ReceiverSettings, settings: Settings) -> "AppriseSender":
    # Imported only now, to save its memory where no receiver needs it.
    from collective_services.focus.notify.io.apprise_sender import AppriseSender

    return AppriseSender(receiver, dashboard_url_of(settings))


def dashboard_url_of(settings: Settings) -> str:
    return str(settings.focus.dashboard_url or f"http://localhost:{settings.http.port}")


async def try_receivers(settings: Settings, name: str | None = None) -> list[TrialResult]:
    """Send a test alert to every receiver, or to one, whatever its routes."""
    alert = trial_alert(f"test-{uuid.uuid4().hex[:11]}", time.time())

    async def attempt(sender: Sender) -> TrialResult:
        notification_id = f"{sender.name}-{alert['incident']['incident_id']}"
        try:
            await sender.send([Notification(notification_id, alert)])
        except DeliveryFailed as error:
            return {"receiver": sender.name, "error": str(error)}
        return {"receiver": sender.name, "error": None}

    senders = open_senders(settings)
    try:
        return await asyncio.gather(
            *(attempt(each) for each in senders if name in (None, each.name))
        )
    finally:
        await asyncio.gather(*(each.close() for each in senders))
