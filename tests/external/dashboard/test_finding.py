"""Lists, rooms and search."""

import time

from playwright.sync_api import expect

from tests.external.dashboard.driving import (
    break_down,
    card,
    charted,
    incident_in,
    minutes,
    publish,
    publish_all,
    signed_in,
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
        expect(page.locator("h1")).to_have_text(f"Results for “{word}”")
        expect(card(page, "Series").locator("tbody tr")).to_have_count(1)
        expect(card(page, "Rooms").get_by_role("link")).to_have_text(["swiss/Zürich"])
    page.get_by_role("searchbox").fill("ofen")
    card(page, "Labels").get_by_role("link", name='team="Öfen"').click()
    expect(card(page, "Series")).to_contain_text("tokyo/oven/speed")


def test_a_senders_own_label_is_found_but_not_by_a_reader_of_another_subtree(page, system):
    # A long value shortens the room's name, which then does not spell the zone.
    labels = {"service.name": "till", "zone": "Genève", "about": "x" * 900}
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in labels.items()]
    gauge = {"dataPoints": [{"timeUnixNano": time.time_ns(), "asDouble": 1}]}
    scopes = [{"metrics": [{"name": "queue", "gauge": gauge}]}]
    sent = {"resourceMetrics": [{"resource": {"attributes": attributes}, "scopeMetrics": scopes}]}
    system.post(f"{system.sensor_url}/v1/metrics", **sent)
    wait_for(lambda: system.get("/search", q="geneve")["labels"], 30)
    page.goto("/#/search?q=service_name=till")
    card(page, "Labels").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text('1 series with service_name="till"')
    page.goto("/#/search?q=GENEVE")
    card(page, "Labels").get_by_role("link", name='zone="Genève"').click()
    expect(card(page, "Series")).to_contain_text("queue")
    page.set_extra_http_headers(signed_in("rita"))
    page.reload()
    expect(page.locator("h1")).to_contain_text("0 series")
    page.goto("/#/search?q=GENEVE")
    expect(page.locator("h1")).to_contain_text("Results")
    expect(card(page, "Labels")).to_have_count(0)


def test_a_room_counts_an_incident_that_it_shares_with_its_neighbour(page, system):
    end = time.time()
    publish_all(system, {f"invalid/shed/{name}": minutes([500], end=end) for name in "ab"})
    wait_for(lambda: system.get("/gaps", room="invalid/shed")["total"] == 2)
    assert [each["room"] for each in system.get("/queue", room="invalid/shed/a")["incidents"]] != [
        "invalid/shed/a"
    ]
    page.goto("/#/rooms?room=invalid/shed")
    expect(page.locator(".tile")).to_contain_text(["1 open", "1 open"])


def test_a_workload_is_named_by_its_labels_values_and_its_errors_are_in_per_cent(page, system):
    room = "pods/namespace=store/workload=cart/http_requests"
    publish(system, room, minutes([0.002] * 30 + [0.25] * 5, "error_ratio"))
    incident_in(system, room)
    wait_for(lambda: system.get("/series", room=room)["total"])
    page.goto('/#/search?q=workload="cart"')
    card(page, "Series").get_by_role("link").click()
    expect(card(page, "Gaps")).to_contain_text("25 %")
    assert max(charted(page, "error_ratio").values()) == 25
    expect(card(page, "Incidents").locator("a .strong")).to_have_text("store · cart")
    expect(card(page, "Incidents")).to_contain_text("read 25 %")
