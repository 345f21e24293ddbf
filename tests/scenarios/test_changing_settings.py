"""An operator edits the settings of a running system, and asks what holds."""

import json

from typer.testing import CliRunner

from collective_services.tools.cli import app
from tests.harness.system import System, wait_for

ROOM, SUBJECT = "shop/checkout/zone=eu", "readings.shop.checkout.zone=eu.load"
EDITED = """
[rooms.'{zone="eu"}']
upper_limit = 5
labels = { team = "web" }
[rooms.chekout]
priority = "high"
"""


def test_saved_rules_apply_and_mistakes_are_told(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--port", str(system.port)])

    def warns(words):
        return wait_for(lambda: words in " ".join(system.get("/status")["warnings"]), 30, words)

    with System(tmp_path, "--no-refit") as system:
        system.publish([(SUBJECT, 10)])
        system.wait_for_readings(1)
        (draft := tmp_path / "draft.toml").write_text(EDITED)
        checked = run("config", "check", draft)
        assert checked.exit_code == 0 and checked.output.count("matches no series") == 1

        system.config.write_text(EDITED)
        wait_for(lambda: system.get("/status")["unmatched_rules"] == ["chekout"], 30)
        system.publish([(SUBJECT, 10)] * 3)
        [page] = wait_for(lambda: system.get("/incidents", paged=True)["incidents"], 30)
        assert page["labels"] == {"zone": "eu", "team": "web"}

        system.config.write_text(EDITED + "upper_limt = 3")
        warns("upper_limt: there is no such setting")
        assert run("config", "check", system.config).exit_code == 1
        system.config.write_text(EDITED + "[focus]\nfalse_pages_per_week = 2")
        warns("need a restart: focus")

        assert "did you mean shop/checkout?" in run("silence", "shop/chekout").output
        assert "so write shop" in run("silence", "shop/*").output
        assert "no series matches" in run("silence", "zone=us").output
        assert "Warning" not in run("silence", "team=web", "load").output
        assert run("silence", 'zone!="us"').exit_code == 1
        [series] = json.loads(run("rules", ROOM, "load", "--json").output)
        assert series["settings"]["upper_limit"] == {"value": 5, "rule": '{zone="eu"}'}
        assert series["muted_by"]["match"] == '{team="web", __name__="load"}'
        assert "upper_limit" in run("rules", "zone=eu").output
        assert "no series matches pay" in run("rules", "pay").output
