import pytest

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import ensure_streams, streams
from collective_ai.runtime.settings import Settings
from tests.harness.system import NatsServer, System


@pytest.fixture
def nats_server(tmp_path):
    """A real server of the test's own."""
    with NatsServer(tmp_path / "nats") as server:
        yield server


@pytest.fixture(scope="session")
def shared_system(tmp_path_factory):
    """One `collective up` for all tests that need default settings. Use a room of your own."""
    config = '[rooms."labelled.probe"]\nkind = "sensor"'
    with System(tmp_path_factory.mktemp("system"), config=config) as system:
        yield system


@pytest.fixture
async def bus(nats_server):
    """A connection to `nats_server`, with the services' streams created."""
    bus = Bus(Settings.load(nats__url=nats_server.url))
    await bus.connect("test")
    for service in ("any", "sensor", "focus"):
        await ensure_streams(bus, streams(bus.settings, service))
    yield bus
    await bus.client.close()
