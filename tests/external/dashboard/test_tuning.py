"""From an incident, an operator previews a room's tuning, makes it, and takes it back."""

import json

from playwright.sync_api import expect

from tests.external.dashboard.driving import act, break_down, card, fill
from tests.harness.system import wait_for


def test_a_tuning_is_previewed_first_and_then_does_what_the_preview_said(page, system):
    incident = break_down(system, "tuned/pump")
    wait_for(lambda: system.get("/series", room="tuned")["total"])
    page.goto(f"/#/incidents/{incident}")
    tuning = card(page, "Tuning")
    dialog = fill(page, "Tune", tuning, priority="never")
    dialog.get_by_role("button", name="Tune").click()
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was changed yet")
    expect(dialog).to_contain_text("Pages: 1 as it is, 0 with the change", timeout=120_000)
    expect(dialog).to_contain_text("tuned/pump: heat read 90 °C")
    expect(dialog).to_contain_text("Replayed 600 readings of 1 series")
    dialog.get_by_role("button", name="Tune").click()
    expect(tuning).to_contain_text("tuned/pump has the priority “never”")

    def run(*arguments):
        return json.loads(system.collective(*arguments, "--json", "--config", system.config).stdout)

    [series] = run("rules", "tuned/pump")
    assert series["settings"]["priority"] == {"value": "never", "rule": "(tuned) tuned/pump"}
    repeated = run("tune", "tuned/pump", "--priority", "never")
    assert [each["action_id"] for each in series["tuned_by"]] == [repeated["action_id"]]
    assert not system.get(f"/incidents/{break_down(system, 'tuned/pump/motor')}")["paged"]

    act(page, "Undo", tuning)
    expect(tuning).to_contain_text("tuned/pump has the priority “normal”")
    audited = [each["what"] for each in system.get("/audit", room="tuned")["entries"]]
    assert audited == ["undo tune", "tune", "tune"]
