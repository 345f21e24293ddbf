"""What commands print."""

import os
import subprocess
import sys

from typer.testing import CliRunner

from collective_services.tools.cli import app
from collective_services.tools.cli.options import Api


def test_a_pipe_gets_a_long_path_in_one_piece(tmp_path):
    file = tmp_path / ("long name " * 12 + ".toml")
    file.write_text("")
    result = CliRunner().invoke(app, ["config", "check", str(file)])
    assert f"OK: {file}\n" in result.stdout


def test_a_state_is_not_said_to_have_had_no_readings(monkeypatch):
    common = {"room": "a", "cadence_seconds": 60, "unit": "K", "readings": 0}
    series = [common | {"event_type": nature, "nature": nature} for nature in ("state", "gauge")]
    monkeypatch.setattr(Api, "call", lambda *_, **__: {"series": series, "total": 2})
    rows = CliRunner().invoke(app, ["series"]).stdout.splitlines()[1:]
    assert [row.split()[-1] for row in rows] == ["-", "0"]


def test_what_the_locale_cannot_encode_is_escaped(tmp_path):
    file = tmp_path / "Kühler.toml"
    file.write_text("")
    command = [sys.executable, "-m", "collective_services", "config", "check", file]
    done = subprocess.run(
        command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True
    )
    assert (done.returncode, b"K\\xfchler" in done.stdout) == (0, True)
