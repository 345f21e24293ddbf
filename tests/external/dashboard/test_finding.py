"""Lists, rooms and search."""

import time

from playwright.sync_api import expect

from tests.external.dashboard.driving import (
    break_down,
    card,
    incident_in,
    minutes,
    publish,
    publish_all,
)
from tests.harness.system import wait_for


def test_an_offset_past_the_end_gives_the_last_page(page, system):
    break_down(system, "lists")
    for path, shown in (("?", "Focus queue"), ("incidents?room=lists&", "heat read 90")):
        page.goto(f"/#/{path}offset=9000")
        expect(page.locator("main")).to_contain_text(shown)
        expect(page.locator("main .card").first.locator("tbody tr").first).to_be_visible()
        assert "9000" not in page.url


def test_incidents_are_found_by_room_period_and_outcome(page, system):
    system.post(f"/incidents/{break_down(system, 'filtered')}/dismiss")
    page.goto("/#/incidents")
    page.get_by_label("Room", exact=True).fill("filtered")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Expired").click()
    expect(page.locator("main")).to_contain_text("No incident fits")
    page.get_by_role("link", name="Dismissed", exact=True).click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_label("To", exact=True).fill("2020-01-01T00:00")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("No incident fits")


def test_a_red_room_comes_before_fifty_yellow_ones_with_more_gaps(page, system):
    def room(series, invalid):
        return {f"s{n}": 500 if n < invalid else 1 for n in range(series)}

    rooms = {f"invalid/hall/a{n}": room(12, 6) for n in range(50)}
    publish_all(system, rooms | {"invalid/hall/z": minutes([1, 500] * 5, end=time.time() + 60)})
    wait_for(lambda: system.get("/gaps", room="invalid/hall/z")["total"])
    page.goto("/#/rooms?room=invalid/hall")
    expect(page.locator(".tile")).to_have_count(48)
    expect(page.locator(".tile").first).to_have_attribute("title", "invalid/hall/z")
    expect(page.locator(".tile.medium")).to_have_count(47)
    page.get_by_role("link", name="Show more").click()
    expect(page.locator(".tile")).to_have_count(51)


def test_a_room_marks_its_faulty_series_and_says_what_it_cannot_know(page, system):
    publish_all(system, {"yard/crane": {"load": 1}, "yard/gate": {"load": 1}})
    break_down(system, "yard/crane")
    incident_in(system, "yard")
    page.goto("/#/rooms?room=yard/crate")
    expect(page.locator("main")).to_contain_text("There is no room yard/crate")
    page.goto("/#/rooms?room=yard")
    faulty = card(page, "Series").get_by_role("row").filter(has_text="in an incident")
    expect(faulty).to_have_count(1)
    expect(faulty).to_contain_text("crane/heat")
    expect(page.locator(".tile.good")).to_contain_text("gate")

    with system.paused("learner"):
        page.reload()
        expect(page.locator("main")).to_contain_text("The learner does not answer")
        expect(page.locator(".tile")).to_have_class("tile plain")
    wait_for(lambda: system.get("/series", room="yard")["total"])


def test_search_ignores_case_and_accents_and_finds_rooms_and_labels(page, system):
    publish_all(system, {"swiss/Zürich/tram": {"speed": 1}, "tokyo/oven": {"speed": 1}})
    publish(system, "swiss/Bern", {"speed": 1})
    wait_for(lambda: system.get("/series", q="speed")["total"] == 3)
    page.goto("/")
    for word in ("zürich", "ZÜRICH", "zurich"):
        page.keyboard.press("/")
        page.get_by_role("searchbox").fill(word)
        expect(page.locator("h1")).to_have_text(f"1 series with “{word}”")
        expect(card(page, "Rooms").get_by_role("link")).to_have_text(["swiss/Zürich"])
    page.get_by_role("searchbox").fill("ofen")
    card(page, "Labels").get_by_role("link", name='team="Öfen"').click()
    expect(card(page, "Series")).to_contain_text("tokyo/oven/speed")
