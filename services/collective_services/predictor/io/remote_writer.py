"""Sends one partition's forecasts to a remote write endpoint. It never holds up detection."""

import asyncio
import time
from collections import deque

import httpx

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings.write_back import WriteBackSettings
from collective_ai.runtime.telemetry import metrics
from collective_services.predictor.write_back import JudgedReading, readings_to_write, write_request

WAITING_MAX, REQUEST_READINGS_MAX = 50_000, 500
GATHER_SECONDS, REQUEST_SECONDS = 1.0, 10.0
RETRY_SECONDS_MIN, RETRY_SECONDS_MAX = 0.5, 30.0
_HEADERS = {
    "Content-Type": "application/x-protobuf",
    "Content-Encoding": "snappy",
    "User-Agent": "collective",
    "X-Prometheus-Remote-Write-Version": "0.1.0",
}
_HINTS = {404: ": Prometheus needs --web.enable-remote-write-receiver"}


class RemoteWriter:
    def __init__(self, settings: WriteBackSettings) -> None:
        assert settings.url
        self._url, token = str(settings.url.get_secret_value()), settings.secret_token()
        self._headers = _HEADERS | ({"Authorization": f"Bearer {token}"} if token else {})
        self._headers |= {"X-Scope-OrgID": settings.tenant} if settings.tenant else {}
        # What is read again after a restart may have been written, and would be out of order.
        self._started = time.time()
        self._waiting: deque[JudgedReading] = deque(maxlen=WAITING_MAX)
        self._failure: str | None = None

    def put(self, stepped: Frame, rows: Ints) -> None:
        readings = readings_to_write(stepped, rows, self._started)
        if (excess := len(self._waiting) + len(readings) - WAITING_MAX) > 0:
            metrics.SKIPPED.labels("write_back_full").inc(excess)
        self._waiting += readings

    async def run(self) -> None:
        async with httpx.AsyncClient(headers=self._headers, timeout=None) as client:
            while True:
                if len(self._waiting) < REQUEST_READINGS_MAX:
                    await asyncio.sleep(GATHER_SECONDS)
                if count := min(len(self._waiting), REQUEST_READINGS_MAX):
                    await self._send(client, [self._waiting.popleft() for _ in range(count)])

    def warnings(self) -> list[str]:
        return [f"forecasts are not written back ({self._failure})"] if self._failure else []

    async def _send(self, client: httpx.AsyncClient, readings: list[JudgedReading]) -> None:
        """As the protocol asks, only a server's error or a 429 is tried again."""
        body, pause = write_request(readings), RETRY_SECONDS_MIN
        while (status := await self._post(client, body)) in (0, 429) or status >= 500:
            await asyncio.sleep(pause)
            pause = min(2 * pause, RETRY_SECONDS_MAX)
        if self._failure:
            metrics.SKIPPED.labels("write_back_refused").inc(len(readings))

    async def _post(self, client: httpx.AsyncClient, body: bytes) -> int:
        """The status, or 0 for no answer. A failure never quotes the URL, which may be secret."""
        try:
            async with (
                asyncio.timeout(REQUEST_SECONDS),
                client.stream("POST", self._url, content=body) as reply,
            ):
                status = reply.status_code
        except (httpx.HTTPError, TimeoutError) as error:
            self._failure = type(error).__name__
            return 0
        self._failure = None if reply.is_success else f"status {status}{_HINTS.get(status, '')}"
        return status
