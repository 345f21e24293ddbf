import asyncio

import httpx
import pytest

from collective_ai.runtime.http.guard import Guard
from collective_ai.runtime.http.settings_file import SettingsFile
from collective_services.sensor.io import http


@pytest.mark.parametrize("path", ["/api/v1/write", "/v1/metrics"])
async def test_a_slow_body_gets_a_status_that_senders_retry(bus, monkeypatch, path):
    async def body():
        yield b"a start"
        await asyncio.sleep(5)

    monkeypatch.setattr(http, "BODY_SECONDS_MAX", 0.05)
    transport = httpx.ASGITransport(Guard(http.HttpIngest(bus).app(), SettingsFile(bus.settings)))
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        headers = {"Content-Type": "application/x-protobuf"}
        reply = await client.post(path, content=body(), headers=headers)
    assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
