"""These tests run the programs that scripts/external-tools.sh installs."""

import os

import pytest

from tests.external.programs import ROOT, Programs

os.environ["PATH"] += f"{os.pathsep}{ROOT / '.tools' / 'bin'}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    with Programs(tmp_path_factory.mktemp("programs")) as started:
        yield started
