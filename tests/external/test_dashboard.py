"""The dashboard in Chromium, against a running system. The tests share it, and run in order."""

import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from collective_ai.runtime.names import subject_of
from tests.harness.system import Replica, System, wait_for

MARKUP = "<img src=x onerror=alert(1)><b>&amp;#?"
ROWS = 600

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    with System(tmp_path_factory.mktemp("dashboard")) as system:
        yield system


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, system):
    """Fails its test on a script error, a breach of the policy, or a request to another host."""
    faults = []
    with browser.new_context(base_url=system.url, timezone_id="Asia/Kolkata") as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security" in line.text and faults.append(line))
        page.on("request", lambda asked: "127.0.0.1" in asked.url or faults.append(asked))
        yield page
    assert faults == []


def publish(system, room, payload, root="readings"):
    with ThreadPoolExecutor() as thread:  # Playwright has this thread's event loop
        thread.submit(system.publish, [(f"{root}.{subject_of(room)}", payload)]).result()


def break_down(system, room, event_type="heat", unit="°C"):
    """Ten calm hours up to now, of which the last minutes are far off."""
    start = time.time() - 60 * ROWS
    values = [20 + row * 7 % 10 / 10 + (70 if row >= ROWS - 5 else 0) for row in range(ROWS)]
    readings = [
        {"event_type": event_type, "value": value, "unit": unit, "ts": start + 60 * row}
        for row, value in enumerate(values)
    ]
    publish(system, room, readings)
    return wait_for(lambda: system.get("/queue", room=room)["incidents"])[0]["incident_id"]


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def act(page, label, **answers):
    page.get_by_role("button", name=label).first.click()
    dialog = page.get_by_role("dialog")
    for name, answer in answers.items():
        dialog.locator(f"[name={name}]").fill(answer)
    dialog.get_by_role("button", name=label).click()
    expect(dialog).to_have_count(0)


def charted(page, trace):
    page.locator(".chart .js-line").first.wait_for(state="attached")
    traces = page.locator(".chart").evaluate("plot => plot.data")
    return next(each["y"] for each in traces if each["name"] == trace)


def test_the_empty_state_gives_way_to_the_queue_without_a_reload(page, system):
    page.goto("/")
    expect(page.locator(".welcome")).to_contain_text("readings.plant1.pump.temperature")
    break_down(system, "plant1/pump")
    expect(card(page, "Focus queue")).to_contain_text("plant1/pump")
    break_down(system, "plant2/fan")
    expect(card(page, "Focus queue")).to_contain_text("plant2/fan")


def test_an_incident_is_opened_acted_on_and_the_action_undone(page, system):
    incident = f"/incidents/{break_down(system, 'plant3/press')}"
    page.goto("/")
    card(page, "Focus queue").get_by_text("plant3/press").click()
    expect(card(page, "Story")).to_contain_text("heat in plant3/press read 90")
    expect(card(page, "Members")).to_contain_text("departed")
    assert max(charted(page, "Actual")) > 90

    act(page, "Acknowledge", by="night shift", comment="on my way")
    expect(card(page, "Actions")).to_contain_text("on my way")
    assert system.get(incident)["acknowledged"]

    act(page, "Undo")
    expect(card(page, "Actions")).to_contain_text("undone")
    assert not system.get(incident)["acknowledged"]

    act(page, "Accept new level")
    expect(page.locator(".facts")).to_contain_text("new normal")


@pytest.mark.parametrize("label", ["Mark as expected", "Dismiss"])
def test_an_incident_is_closed_and_opened_again(page, system, label):
    incident = f"/incidents/{break_down(system, label.replace(' ', '-'))}"
    page.goto(f"/#{incident}")
    act(page, label)
    expect(page.locator(".facts")).to_contain_text("Closed")
    assert system.get(incident)["state"] == "closed"
    act(page, "Undo")
    expect(page.locator(".facts")).not_to_contain_text("Closed")


def test_an_incident_says_why_it_paged_and_takes_a_verdict(page, system):
    incident = f"/incidents/{break_down(system, 'plant9/kiln')}"
    page.goto(f"/#{incident}")
    expect(card(page, "Paging")).to_contain_text(system.get(incident)["why"][:8])
    expect(page.locator(".facts")).to_contain_text("normal")
    for label in ("Noise", "Real"):
        act(page, label)
        expect(page.locator(".facts")).to_contain_text(label.lower())
        assert system.get(incident)["verdict"] == label.lower()
    expect(card(page, "Actions")).to_contain_text("Judged real")


def test_a_series_is_retired_and_brought_back(page, system):
    break_down(system, "plant8/belt")
    page.goto("/#/series?room=plant8/belt&event_type=heat")
    act(page, "Retire")
    wait_for(lambda: not system.get("/queue", room="plant8")["incidents"])
    page.goto("/#/silences")
    expect(page.locator("h1")).to_contain_text("Silences")
    expect(page.locator("tbody")).to_contain_text("Retired plant8/belt/heat")
    act(page, "Undo")
    expect(page.locator("main")).not_to_contain_text("plant8")


def test_a_model_is_rolled_back(page, system):
    series = {"room": "plant9/tank", "event_type": "level"}
    noise = random.Random(0)
    sawtooth = [{"level": noise.gauss(n % 37, 0.3), "ts": 1.7e9 + 10 * n} for n in range(1500)]
    publish(system, series["room"], sawtooth)
    version = wait_for(lambda: system.get("/models", **series)["active_version"])
    page.goto(f"/#/series?{urlencode(series)}")
    act(page, "Roll back")
    expect(card(page, "Models")).to_contain_text("rolled back")
    assert system.get("/models", **series)["active_version"] != version


def test_a_small_departure_from_a_large_value_is_legible(page, system):
    pressures = [1013.2 + row * 7 % 10 / 1000 for row in range(ROWS)] + [1013.41]
    readings = [{"hPa": each, "ts": 1.7e9 + 60 * row} for row, each in enumerate(pressures)]
    publish(system, "weather", readings)
    page.goto("/#/gaps?room=weather")
    expect(page.locator("tbody")).to_contain_text("1,013.41")


def test_a_change_shows_on_the_chart_and_in_the_story(page, system):
    for room, kind in (("shop", "deploy"), ("shop/api/db", "below")):
        change = {"room": room, "kind": kind, "text": MARKUP, "ts": time.time() - 480}
        system.http.post("/events", json=change).raise_for_status()
    page.goto(f"/#/incidents/{break_down(system, 'shop/api')}")
    expect(page.locator(".chart .annotation-text")).to_have_text(["deploy"])
    expect(page.get_by_text(f'after a change (deploy in shop): "{MARKUP}"')).to_be_visible()


def test_a_zoomed_chart_has_a_link_that_shows_the_same(page, system):
    break_down(system, "plant4/oven")
    page.goto("/#/series?room=plant4/oven&event_type=heat")
    whole = charted(page, "Actual")
    assert any(charted(page, "99% band")) and any(charted(page, "Forecast"))
    assert 90 <= charted(page, "Gap")[-1] < 91

    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 50, steps=5)
    page.mouse.up()
    expect(page).to_have_url(re.compile("since="))
    since = float(dict(parse_qsl(page.url.partition("?")[2]))["since"])
    assert time.time() - since == pytest.approx(60 * ROWS / 2, rel=0.1)
    page.reload()
    assert len(charted(page, "Actual")) == pytest.approx(len(whole) / 4, rel=0.1)

    page.mouse.dblclick(box["x"] + 50, box["y"] + 50)
    expect(page).not_to_have_url(re.compile("since="))


def test_the_tree_leads_to_a_room_which_can_be_silenced(page, system):
    break_down(system, "plant5/line1/mixer")
    publish(system, "plant5/line2", {"heat": 20})
    page.goto("/#/rooms")
    tree = card(page, "Tree")
    tree.get_by_text("plant5").click()
    expect(tree.get_by_role("link", name="line2")).to_have_class("good")
    expect(tree.get_by_role("link", name="line1")).not_to_have_class("good")
    tree.get_by_text("line1").click()
    expect(page.locator("h1")).to_have_text("line1")

    act(page, "Silence", starts="2099-03-01T08:00")
    page.get_by_role("link", name="Silences").click()
    expect(page.locator("h1")).to_contain_text("Silences")
    expect(page.locator("tbody")).to_contain_text("Silenced plant5/line1")
    expect(page.locator("tbody")).to_contain_text("from 2099-03-01 08:00")


def test_search_finds_a_series(page, system):
    break_down(system, "plant6/kiln", "exhaust")
    page.goto("/")
    page.keyboard.press("/")
    page.keyboard.type("exhau")
    expect(page.locator("h1")).to_have_text("1 series with “exhau”")
    page.get_by_role("link", name="exhaust").click()
    expect(page.locator("h1")).to_have_text("exhaust")


def test_the_council_is_on_an_incident_and_in_the_lounge(page, system):
    incident = break_down(system, "plant10/boiler")
    page.goto("/#/lounge")
    expect(page.locator("main")).to_contain_text("Nothing yet")
    for question in ("Is it the probe?", "Is it the valve?"):
        system.collective("council", incident, "--publish", "--question", question)
    expect(page.locator("main h2")).to_have_text(["Is it the valve?", "Is it the probe?"])
    expect(card(page, "Is it the probe?").get_by_text("persona-fallback")).to_have_count(5)

    card(page, "Is it the probe?").get_by_role("link", name="Incident").click()
    expect(card(page, "Story")).to_contain_text("The council does not know the cause")
    likely = card(page, "Council").get_by_role("row").filter(has_text="sensor fault")
    expect(likely).to_contain_text("boiler/heat left its steady level")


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


def test_history_shows_what_was_grouped_at_another_time(page, system):
    incident = break_down(system, "plant11/dryer")
    system.http.post(f"/incidents/{incident}/dismiss").raise_for_status()
    page.goto("/#/history?room=plant11")
    expect(page.locator("main")).to_contain_text("Nothing is grouped now")

    page.goto("/#/series?room=plant11/dryer&event_type=heat")
    expect(card(page, "Groups")).to_contain_text("It closed: dismiss")
    card(page, "Groups").locator("a time").click()
    expect(page.locator("main h2")).to_have_text(f"incident {incident}")

    page.get_by_label("Compared with").fill("2020-01-01T00:00")
    page.get_by_role("button", name="Show").click()
    expect(card(page, "Joined")).to_contain_text("plant11/dryer/heat")
    expect(card(page, "Left")).to_contain_text("None")


def test_users_text_stays_text_on_every_page(page, system):
    room = f"plant7/{MARKUP}/pump"
    incident = break_down(system, room, MARKUP, unit="<b>bar</b>")
    page.goto(f"/#/incidents/{incident}")
    act(page, "Acknowledge", by=MARKUP, comment=MARKUP)
    expect(page.locator(".ytitle")).to_have_text("<b>bar</b>")
    query = urlencode({"room": room, "event_type": MARKUP, "q": MARKUP, "standing": "false"})
    summons = {"incident_id": incident, "question": MARKUP, "publish": True}
    system.http.post("/council", json=summons).raise_for_status()
    pages = ("", "rooms", "incidents", "gaps", "silences", "series", "search", "history", "lounge")
    for path in pages:
        page.goto(f"/#/{path}?{query}")
        expect(page.locator("main .card:has(table)").first).to_contain_text(MARKUP)
        expect(page.locator("main img, main b")).to_have_count(0)


def test_a_standby_with_a_token_serves_it_and_its_loss_is_shown(browser, system, tmp_path):
    credentials = {"username": "anyone", "password": "the-token"}
    with (
        Replica("focus", system.nats_url, tmp_path, http__token="the-token") as standby,
        browser.new_context(http_credentials=credentials) as context,
    ):
        wait_for(lambda: len(system.get("/status")["services"]) == 6)
        page = context.new_page()
        page.goto(f"{standby.url}/#/health")
        expect(card(page, "Services").get_by_text("standby")).to_have_count(1)
        expect(page.locator("#pulse")).to_have_text("Live")
        standby.stop()
        expect(page.locator("#pulse")).to_have_text("Offline")
        expect(page.get_by_role("alert")).to_contain_text("may be out of date")


def test_the_chosen_theme_outlasts_a_reload(page):
    page.goto("/")
    page.get_by_role("button", name="light and dark").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
