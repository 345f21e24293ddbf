"""These tests run the programs that scripts/external-tools.sh installs."""

import os
import sys

import pytest

from collective_services.tools.local.nats_server import find_nats_server
from tests.harness.programs import ROOT, Programs

# First, so that `python3` in a command is this environment's.
os.environ["PATH"] = os.pathsep.join(
    [os.path.dirname(sys.executable), str(ROOT / ".tools" / "bin"), os.environ["PATH"], "/usr/sbin"]
)

TIMEOUT_SECONDS = 1800  # A module's first test also starts its programs, or builds the image.


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(ROOT / "tests" / "external"):
            item.add_marker(pytest.mark.timeout(TIMEOUT_SECONDS))


@pytest.fixture(scope="session", autouse=True)
def nats_server_on_path(tmp_path_factory):
    """The compose file's and the chart's commands name the server without a folder."""
    folder = tmp_path_factory.mktemp("bin")
    (folder / "nats-server").symlink_to(os.path.abspath(find_nats_server()))
    os.environ["PATH"] = os.pathsep.join([str(folder), os.environ["PATH"]])


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    with Programs(tmp_path_factory.mktemp("programs")) as started:
        yield started
