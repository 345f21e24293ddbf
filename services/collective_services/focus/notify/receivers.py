"""The two receivers that take every alert as JSON: Alertmanager and the webhook.

These classes only build requests, which `io.http_sender` posts.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from pydantic import SecretStr

from collective_ai.runtime.settings.focus import FocusSettings
from collective_ai.runtime.times import iso
from collective_services.focus.notify.alerts import VALID_SECONDS, Alert, is_firing
from collective_services.focus.notify.outbox import Notification
from collective_services.focus.notify.text import incident_url

_ANNOTATED = (
    *("room", "severity", "focus_score", "member_count"),
    *("paged", "outcome", "priority", "runbook_url"),
)


class AlertRequest(NamedTuple):
    """An HTTP POST with a JSON body."""

    url: str
    token: SecretStr | None
    body: object
    idempotency_key: str = ""


class AlertReceiver(ABC):
    name: ClassVar[str]  # in the outbox, in metrics and in `status`
    batch_max: ClassVar[int] = 1
    needs_repeats: ClassVar[bool] = False  # it forgets a firing alert that is not sent again

    def __init__(self, settings: FocusSettings) -> None:
        self._settings = settings

    @property
    @abstractmethod
    def is_configured(self) -> bool: ...

    @property
    def firing_seconds_min(self) -> float:
        return 0.0

    @abstractmethod
    def requests(self, batch: list[Notification], now: float) -> list[AlertRequest]:
        """One request for each replica of the receiver. The batch is delivered if any succeeds."""

    def _link(self, incident_id: str) -> str | None:
        if not self._settings.dashboard_url:
            return None
        return incident_url(str(self._settings.dashboard_url), incident_id)


class AlertmanagerReceiver(AlertReceiver):
    name = "alertmanager"
    batch_max = 100
    needs_repeats = True

    @property
    def is_configured(self) -> bool:
        return bool(self._settings.alertmanager_urls)

    @property
    def firing_seconds_min(self) -> float:
        return self._settings.alertmanager_firing_seconds

    def requests(self, batch: list[Notification], now: float) -> list[AlertRequest]:
        body = [self._encode(each.body, now) for each in batch]
        token = self._settings.alertmanager_token
        return [
            AlertRequest(f"{str(url).rstrip('/')}/api/v2/alerts", token, body)
            for url in self._settings.alertmanager_urls
        ]

    def _encode(self, alert: Alert, now: float) -> dict[str, Any]:
        """Labels identify an alert, so they hold only what never changes after the page.

        Times are arrivals, not event times: a sender's clock must not end an alert early.
        """
        incident, starts, ends = alert["incident"], alert["starts"], alert["ends"]
        posted = {
            "labels": {
                "instance": alert["room"].partition("/")[0],
                **({"severity": alert["severity"]} if alert["severity"] else {}),
                **incident["labels"],
                "alertname": "CollectiveIncident",
                "incident_id": incident["incident_id"],
                "room": alert["room"],
            },
            "annotations": {
                "summary": incident["headline"],
                "description": incident["story"],
                "diagnosis": incident["diagnosis"]["summary"],
                "acknowledged": str(incident["acknowledged"]).lower(),
                **{key: str(incident[key]) for key in _ANNOTATED if incident.get(key) is not None},
            },
            "startsAt": iso(starts),
            "endsAt": iso(max(now + VALID_SECONDS if ends is None else ends, starts)),
        }
        link = self._link(incident["incident_id"])
        return posted | {"generatorURL": link} if link else posted


class WebhookReceiver(AlertReceiver):
    name = "webhook"

    @property
    def is_configured(self) -> bool:
        return bool(self._settings.webhook_url)

    def requests(self, batch: list[Notification], now: float) -> list[AlertRequest]:
        assert self._settings.webhook_url
        [(notification_id, alert)] = batch
        incident = alert["incident"]
        body = {
            "id": notification_id,
            "status": "firing" if is_firing(alert) else "resolved",
            "url": self._link(incident["incident_id"]),
            "incident": incident,
        }
        url = str(self._settings.webhook_url.get_secret_value())
        return [AlertRequest(url, self._settings.webhook_token, body, notification_id)]


RECEIVER_TYPES: tuple[type[AlertReceiver], ...] = (AlertmanagerReceiver, WebhookReceiver)


def configured_receivers(settings: FocusSettings) -> list[AlertReceiver]:
    receivers = (receiver_type(settings) for receiver_type in RECEIVER_TYPES)
    return [receiver for receiver in receivers if receiver.is_configured]
