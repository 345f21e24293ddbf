import pytest

from tests.harness.system import NatsServer, System


@pytest.fixture
def nats_server(tmp_path):
    """A real server of the test's own."""
    with NatsServer(tmp_path / "nats") as server:
        yield server


@pytest.fixture(scope="session")
def shared_system(tmp_path_factory):
    """One `collective up` for all tests that need default settings. Use a room of your own."""
    with System(tmp_path_factory.mktemp("system")) as system:
        yield system
