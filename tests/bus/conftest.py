import pytest

from collective_ai.bus.connection import Bus
from collective_ai.bus.layout import ensure_streams, streams
from collective_ai.settings import Settings


@pytest.fixture
async def bus(nats_server):
    bus = Bus(Settings.load(nats__url=nats_server.url))
    await bus.connect("test")
    for service in ("any", "sensor", "focus"):
        await ensure_streams(bus, streams(bus.settings, service))
    yield bus
    await bus.client.close()
