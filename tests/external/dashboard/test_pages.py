"""The welcome, History, the Lounge, Predictors, and what holds for every page."""

import os
import re
import subprocess
import time
from datetime import datetime
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.external.dashboard.driving import MARKUP, act, break_down, card, publish
from tests.harness.system import wait_for


def test_the_welcomes_commands_reach_this_system_and_it_gives_way_to_the_queue(
    page, system, tmp_path
):
    status = system.get("/status") | {"judged": 0, "ready": True}
    page.route("**/api/v1/status", lambda route: route.fulfill(json=status))
    page.goto("/")
    expect(page.locator(".welcome")).to_contain_text("collective simulate --nats $NATS_URL")
    command = page.locator(".welcome pre", has_text="collective publish").inner_text()
    (tmp_path / "pump.csv").write_text("time,heat\n2026-01-05T00:00:00Z,61.2\n")
    variables = os.environ | {"NATS_URL": system.nats_url}
    subprocess.run(["sh", "-c", command], cwd=tmp_path, env=variables, check=True)
    wait_for(lambda: system.get("/series", room="plant1/pump")["total"])
    page.unroute_all()
    expect(card(page, "Focus queue")).to_be_visible()


def test_history_tells_joined_from_left_and_a_retirement_is_not_backdated(page, system):
    incident = break_down(system, "dryer")
    last_news = system.get(f"/incidents/{incident}")["lead"]["last_ts"]
    page.goto("/#/series?room=dryer&event_type=heat")
    act(page, "Retire")
    expect(card(page, "Groups")).to_contain_text("It closed: retired")
    closed = system.get(f"/incidents/{incident}")["closed"]
    assert datetime.fromisoformat(closed) > datetime.fromisoformat(last_news)
    card(page, "Groups").locator("a time").click()
    expect(page.get_by_role("heading", name=f"incident {incident}")).to_be_visible()

    page.get_by_label("Compared with").fill("2020-01-01T00:00")
    page.get_by_role("button", name="Show").click()
    expect(card(page, "Joined")).to_contain_text("dryer/heat")
    expect(card(page, "Left")).to_contain_text("None")
    page.get_by_label("Compared with").fill("2099-01-01T00:00")
    page.get_by_role("button", name="Show").click()
    expect(card(page, "Left")).to_contain_text("dryer/heat")
    expect(card(page, "Joined")).to_contain_text("None")
    act(page, "Verify")
    expect(page.get_by_role("status")).to_contain_text("The history is intact")


def test_a_long_difference_is_in_pages(page, system):
    publish(system, "invalid/rack", {f"s{n}": 500 for n in range(120)})
    wait_for(lambda: system.get("/gaps", room="invalid/rack")["total"] == 120)
    page.goto("/#/history?room=invalid/rack&since=2020-01-01T00:00:00Z")
    expect(card(page, "Joined")).to_contain_text("1 to 100 of 120")
    card(page, "Joined").get_by_role("link", name="Next").click()
    expect(card(page, "Joined").locator("tbody tr")).to_have_count(20)


def test_a_post_in_the_lounge_has_its_incident_and_verdict(page, system):
    incident = break_down(system, "boiler")
    system.post(f"/incidents/{incident}/verdict", verdict="real")
    page.goto(f"/#/incidents/{incident}")
    likely = card(page, "Council").get_by_role("row").filter(has_text="sensor fault")
    expect(likely).to_contain_text("boiler/heat left its steady level")
    act(page, "Ask the council", question="Is it the probe?")
    page.get_by_role("status").get_by_role("link", name="Lounge").click()
    post = card(page, "Is it the probe?")
    expect(post.get_by_text("built-in rules")).to_have_count(5)
    expect(post.get_by_role("link")).to_contain_text("boiler: heat read 90")
    expect(post).to_contain_text(system.get(f"/incidents/{incident}")["diagnosis"]["summary"])
    expect(post).to_contain_text("An operator judged it real")


def test_an_incident_fits_a_phone_and_its_chart_follows_the_keyboard(page, system):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"/#/incidents/{break_down(system, 'phone')}")
    expect(page.locator(".chart .gap").first).to_be_attached()
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    page.locator(".chart").press("+")
    expect(page).to_have_url(re.compile("since="))
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("since="))


def test_the_top_bar_is_one_line_on_a_laptop_even_with_a_long_name(page):
    me = {"name": "night.shift@plant.example.com", "role": "operate", "room": ""}
    page.route("**/api/v1/me", lambda route: route.fulfill(json=me))
    page.set_viewport_size({"width": 1200, "height": 700})
    page.goto("/")
    expect(page.locator("#pulse .badge")).to_be_visible()
    expect(page.locator("#pages a")).to_have_count(11)
    assert page.locator(".top").bounding_box()["height"] < 60
    assert page.evaluate("document.documentElement.scrollWidth") == 1200


def test_the_keyboard_keeps_its_place_through_a_filter_and_goes_from_search_to_results(
    page, system
):
    break_down(system, "keyed")
    page.goto("/#/incidents")
    page.get_by_role("link", name="Closed").press("Enter")
    expect(page.get_by_role("link", name="Closed")).to_have_attribute("aria-current", "true")
    expect(page.get_by_role("link", name="Closed")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("keyed\n")
    expect(card(page, "Rooms")).to_contain_text("keyed")
    page.keyboard.press("Tab")
    expect(card(page, "Rooms").get_by_role("link")).to_be_focused()


def test_what_agents_write_is_labelled_and_stays_text(page, system):
    incident_id, written = break_down(system, "plant9/mixer"), {"text": MARKUP, "by": "<b>bot"}
    system.http.post(f"/incidents/{incident_id}/notes", json=written).raise_for_status()
    system.http.post("/lounge", json=written).raise_for_status()
    point = {"predicted_value": 1, "confidence": 1, "due": time.time() + 9e4, "predictor": MARKUP}
    publish(system, "plant9/mixer/heat", [point | {"page": False}], "predictions")
    for address, title, label in (
        ("series?room=plant9/mixer&event_type=heat", "Forecasters", "trial"),
        ("lounge", "An agent's post", "agent"),
        (f"incidents/{incident_id}", "Agents' notes", "agent"),
    ):
        page.goto(f"/#/{address}")
        expect(card(page, title)).to_contain_text(MARKUP)
        expect(card(page, title).locator(".badge")).to_have_text(label)
    act(page, "Remove")
    expect(card(page, "Agents' notes")).to_have_count(0)


def test_a_predictor_leads_to_its_calibration_and_worst_gaps(page, system):
    said = {"predicted_value": 1, "confidence": 0.99, "page": False, "predictor": f"{MARKUP}/.."}
    publish(system, "plant12/kiln/heat", said, "predictions")
    publish(
        system,
        "plant12/kiln",
        [{"event_type": "heat", "value": 9, "ts": time.time() - n} for n in range(25, 0, -1)],
    )
    page.goto("/#/predictors?room=plant12")
    row = page.get_by_role("row").filter(has_text=MARKUP)
    expect(row).to_contain_text("overconfident")
    row.get_by_role("link").click()
    expect(card(page, "Calibration")).to_contain_text("99%")
    expect(card(page, "By subtree")).to_contain_text("plant12/kiln")
    expect(card(page, "Worst gaps").get_by_role("link")).to_have_count(10)
    expect(page.locator("main img, main b")).to_have_count(0)


def test_users_text_stays_text_on_every_page(page, system):
    room = f"plant7/{MARKUP}/pump"
    incident = break_down(system, room, MARKUP, unit="<b>bar</b>")
    page.goto(f"/#/incidents/{incident}")
    act(page, "Acknowledge", by=MARKUP, comment=MARKUP)
    page.locator(".chart").press("ArrowLeft")
    expect(page.locator(".u-legend")).to_contain_text(
        re.compile(f"{re.escape(MARKUP)}.*<b>bar</b>")
    )
    query = urlencode({"room": room, "event_type": MARKUP, "q": MARKUP, "standing": "false"})
    system.post("/council", incident_id=incident, question=MARKUP, publish=True)
    pages = ("rooms", "incidents", "gaps", "silences", "series", "search", "history")
    for path in (*pages, "lounge", "audit"):
        page.goto("/#/nowhere")
        page.goto(f"/#/{path}?{query}")
        expect(page.locator("main .card", has_text="<b>").first).to_be_visible()
        expect(page.locator("main img, main b")).to_have_count(0)


def test_the_chosen_theme_outlasts_a_reload(page):
    page.goto("/")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    page.evaluate("localStorage.clear()")  # Other tests share the browser's storage.
