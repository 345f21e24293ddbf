"""Sends alerts to mail, chats and pagers through Apprise."""

import asyncio
import html
import logging
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import httpx
from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode
from apprise.attachment.memory import AttachMemory
from apprise.conversion import convert_between
from apprise.plugins.jira import JIRA_API_LOOKUP
from apprise.plugins.opsgenie import OPSGENIE_API_LOOKUP

from collective_ai.runtime.settings import SettingsError
from collective_ai.runtime.settings.receivers import ReceiverSettings
from collective_services.focus.notify.alerts import incident_id_of
from collective_services.focus.notify.io.sender import DeliveryFailed, Sender
from collective_services.focus.notify.outbox import Notification
from collective_services.focus.notify.text import TextMessage, digest_of, message_of

# Both write parts of URLs to their logs.
for _library in ("apprise", "urllib3"):
    logging.getLogger(_library).propagate = False

SEND_SECONDS = 60.0  # Apprise has shorter timeouts of its own, but for each step.
# Services take about a message a second, so a queue of this length is sent as digests.
DIGEST_MIN, DIGEST_MAX = 10, 20
# Paging services pair a resolution with its page by a key. Most of Apprise's call it `dedup`.
_KEY_ATTRIBUTES = {
    "NotifyJira": "alias",
    "NotifyOpsgenie": "alias",
    "NotifySIGNL4": "external_id",
    "NotifySplunk": "entity_id",
}
# Apprise closes these services' alerts by ids that it keeps in memory, which a restart loses.
_ALERT_URLS: dict[str, dict[str, str]] = {
    "NotifyJira": JIRA_API_LOOKUP,
    "NotifyOpsgenie": OPSGENIE_API_LOOKUP,
}
_WITHOUT_MENTIONS = ("NotifyEmail", "NotifyNtfy")
_MENTION = re.compile(r"(?<!\w)@(?=[\w&!])|<(?=users/)")
_ZERO_WIDTH_SPACE = "\u200b"


class AppriseSender(Sender):
    """Apprise blocks, so each receiver has a thread, and a slow one holds up no other."""

    def __init__(self, settings: ReceiverSettings, dashboard_url: str) -> None:
        self.name, self._dashboard_url = settings.name, dashboard_url
        try:
            url = settings.secret_url()
        except (OSError, ValueError) as error:
            raise SettingsError(f"the receiver {self.name} has no URL: {error}") from None
        asset = AppriseAsset(app_id="Collective", app_desc="Collective", image_url_mask="")
        if not (service := Apprise.instantiate(url, asset=asset)):
            raise SettingsError(
                f"Apprise cannot use the URL of the receiver {self.name}: "
                "docs/alerts.md shows the forms that it takes"
            )
        self._service, self._kind = service, type(service).__name__
        self._key_attribute = _KEY_ATTRIBUTES.get(self._kind)
        if hasattr(service, "dedup"):
            self._key_attribute = "dedup"
            vars(service)["action"] = "map"  # A message of the type SUCCESS resolves.
        # A pager would open an incident for each part of a split message.
        service.overflow_mode = OverflowMode.TRUNCATE if self._key_attribute else OverflowMode.SPLIT
        self._apprise = Apprise(service, asset=asset)
        self._thread = ThreadPoolExecutor(1, f"receiver-{self.name}")

    @property
    def is_pager(self) -> bool:
        return self._key_attribute is not None

    def batches(self, waiting: list[Notification]) -> list[list[Notification]]:
        is_digest = len(waiting) >= DIGEST_MIN and not self._key_attribute
        return [waiting[: DIGEST_MAX if is_digest else 1]]

    async def send(self, batch: list[Notification]) -> None:
        alerts = [each.body for each in batch]
        if len(alerts) == 1:
            message = message_of(alerts[0], self._dashboard_url)
        else:
            message = digest_of(alerts, self._dashboard_url)
        await self._in_thread(lambda: self._notify(message, incident_id_of(alerts[0])))

    async def send_page(self, message: TextMessage, name: str, page: str) -> None:
        """As a file, where the service takes one: mail programs strip the plots from a body."""
        file = AttachMemory(page.encode(), name, "text/html")
        attached = file if self._service.attachment_support else None
        await self._in_thread(lambda: self._post(message, NotifyType.INFO, attached))

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _in_thread(self, send: Callable[[], None]) -> None:
        try:
            await asyncio.wait_for(asyncio.wrap_future(self._thread.submit(send)), SEND_SECONDS)
        except TimeoutError:
            raise DeliveryFailed("no answer") from None

    def _notify(self, message: TextMessage, incident_id: str) -> None:
        if self._key_attribute:
            setattr(self._service, self._key_attribute, incident_id)
        if self._kind in _ALERT_URLS and not message.is_firing:
            self._close_by_alias(incident_id, self._render(message)[1])
        else:
            self._post(message, NotifyType.FAILURE if message.is_firing else NotifyType.SUCCESS)

    def _post(
        self, message: TextMessage, notify_type: NotifyType, file: AttachMemory | None = None
    ) -> None:
        title, body, body_format = self._render(message)
        with self._apprise.notify(
            body, title, notify_type, body_format, attach=file, log_level=logging.WARNING
        ) as result:
            if not result:
                raise _failure(" ".join(entry.message for entry in result.logs()))

    def _close_by_alias(self, alias: str, note: str) -> None:
        service = vars(self._service)
        try:
            response = httpx.post(
                f"{_ALERT_URLS[self._kind][service['region_name']]}/{alias}/close",
                params={"identifierType": "alias"},
                headers={"Authorization": f"GenieKey {service['apikey']}"},
                json={"source": "Collective", "note": note},
            )
        except httpx.HTTPError:
            raise DeliveryFailed("the connection failed") from None
        if not response.is_success:
            raise DeliveryFailed.of_status(response.status_code)

    def _render(self, message: TextMessage) -> tuple[str, str, NotifyFormat]:
        """Series' names and values come from senders, and must not become markup or mentions."""
        title, *lines = map(self._without_mentions, (message.title, *message.lines))
        if self._service.resolve_format(NotifyFormat.TEXT) == NotifyFormat.MARKDOWN:
            # Apprise would leave the title as it is, and escape the links.
            links = [f"[{name}]({url.replace(')', '%29')})" for name, url in message.links.items()]
            body = "\n\n".join([*map(_as_markdown, lines), *links])
            return _as_markdown(title), body, NotifyFormat.MARKDOWN
        body = "\n".join([*lines, *(f"{name}: {url}" for name, url in message.links.items())])
        if self._kind == "NotifySlack" and vars(self._service)["mode"] in ("workflow", "trigger"):
            title = html.escape(title, quote=False)  # Apprise escapes all other text for Slack.
        return title, body, NotifyFormat.TEXT

    def _without_mentions(self, text: str) -> str:
        if self._kind in _WITHOUT_MENTIONS:
            return text
        return _MENTION.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def _as_markdown(text: str) -> str:
    return str(convert_between(NotifyFormat.TEXT, NotifyFormat.MARKDOWN, text))  # type: ignore[no-untyped-call]


def _failure(logged: str) -> DeliveryFailed:
    """Apprise gives the cause only in its log, which can also hold a secret, such as a topic."""
    if status := re.search(r"error=(\d{3})", logged):
        return DeliveryFailed.of_status(int(status[1]))
    is_connection = "connection" in logged.lower()
    return DeliveryFailed("the connection failed" if is_connection else "it was not accepted")
