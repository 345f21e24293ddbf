import pytest

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import ensure_streams, streams
from collective_ai.runtime.settings import Settings


@pytest.fixture
async def bus(nats_server):
    bus = Bus(Settings.load(nats__url=nats_server.url))
    await bus.connect("test")
    for service in ("any", "sensor", "focus"):
        await ensure_streams(bus, streams(bus.settings, service))
    yield bus
    await bus.client.close()
