"""Silences, and actions that are repeated or undone."""

import pytest
from playwright.sync_api import expect

from tests.external.dashboard.driving import act, break_down, fill, publish
from tests.harness.system import wait_for


def test_a_nightly_silence_is_in_the_rooms_zone_and_shows_what_it_matches(page, system):
    publish(system, "tokyo/line", {"heat": 20, "flow": 3})
    wait_for(lambda: system.get("/series/matching", room="tokyo/line")["total"] == 2)
    page.goto("/#/silences?room=tokyo/line")
    dialog = fill(page, "New silence", room="tokyo/line", starts="2020-03-01T22:00", length="8")
    expect(dialog).to_contain_text("It matches 2 series: tokyo/line/flow, tokyo/line/heat")
    expect(dialog).to_contain_text("in Asia/Tokyo, the room's zone")
    dialog.get_by_role("button", name="New silence").click()
    ended = "this silence would already have ended, at 2020-03-02 06:00:00 JST"
    expect(dialog.get_by_role("alert")).to_have_text(ended)

    dialog.locator("[name=repeat]").select_option("daily")
    dialog.locator("[name=length]").fill("25")
    dialog.get_by_role("button", name="New silence").click()
    expect(dialog.get_by_role("alert")).to_have_text("a daily silence must end before it repeats")
    dialog.locator("[name=length]").fill("8")
    dialog.get_by_role("button", name="New silence").click()
    row = page.locator("tbody")
    expect(row).to_contain_text("For 8 h from 2020-03-01 22:00 Asia/Tokyo, daily")
    expect(row).to_contain_text("It matches 2 series")


def test_undo_takes_back_the_row_that_had_the_focus(page, system):
    mine = system.post("/silences", room="rows/mine", duration_seconds=600)
    page.goto("/#/silences?room=rows")
    page.get_by_role("button", name="Undo").focus()
    system.post("/silences", room="rows/theirs", duration_seconds=600)
    expect(page.locator("tbody tr")).to_have_count(2)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("rows/mine")
    page.keyboard.press("Enter")
    expect(page.locator("tbody tr")).to_have_count(1)
    undone = [each for each in system.get("/actions", room="rows")["actions"] if each["undone"]]
    assert [each["action_id"] for each in undone] == [mine["action_id"]]


@pytest.mark.parametrize("label", ["Mark as expected", "Silence"])
def test_a_retry_after_a_lost_answer_leaves_one_action(page, system, label):
    room = f"retry-{label[0]}"
    page.goto(f"/#/incidents/{break_down(system, room)}")
    dialog = fill(page, label)

    def lose_answer(route):
        route.fetch()
        route.abort()

    page.route(lambda url: url.endswith(("/expect", "/silences")), lose_answer, times=1)
    dialog.get_by_role("button", name=label).click()
    expect(dialog).to_contain_text("may or may not have been done")
    dialog.get_by_role("button", name=label).click()
    expect(dialog).to_have_count(0)

    page.goto(f"/#/silences?room={room}")
    concerns = f"Silenced {room}" if label == "Silence" else f"{room}: heat read 90"
    expect(page.locator("h1")).to_contain_text("Silences")
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody")).to_contain_text(concerns)
    act(page, "Undo")
    expect(page.locator("main")).to_contain_text("Nothing here")
