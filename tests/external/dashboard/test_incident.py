"""An incident's page gives one account of it."""

import re
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.external.dashboard.driving import (
    MARKUP,
    act,
    break_down,
    calm,
    card,
    charted,
    incident_in,
    marked,
    minutes,
    publish,
)
from tests.harness.system import wait_for

NUMBERS = re.compile(r"read ([\d.]+).*? where ([\d.]+).*? \(([\d.]+) to ([\d.]+)")


def test_the_chart_draws_the_storys_numbers_and_no_band_that_followed_the_fault(page, system):
    readings = minutes(calm() + [60 + each for each in calm(40)])
    publish(system, "shifted", readings)
    page.goto(f"/#/incidents/{incident_in(system, 'shifted')}")
    expect(card(page, "Story")).to_contain_text("read 80")
    told = NUMBERS.search(card(page, "Story").inner_text()).groups()
    expect(page.locator(".said")).to_have_text(
        ["Expected {1} ({2} to {3})".format(*told), f"Read {told[0]}"]
    )
    actual, expected, lower, upper = map(float, told)
    band = marked(page, ".tolerated")
    drawn = [marked(page, ".read")["upper"], marked(page, ".expected")["upper"]]
    drawn += [band["lower"], band["upper"]]
    assert drawn == pytest.approx([actual, expected, lower, upper], abs=band["pixel"])
    fault_ts = readings[-40]["ts"]
    assert marked(page, ".span")["since"] == pytest.approx(fault_ts, abs=30)
    assert charted(page, "heat")[fault_ts] == 80
    assert max(charted(page, "Forecast")) < fault_ts
    assert min(charted(page, "Ahead")) > readings[-1]["ts"]


def test_the_headlines_series_is_charted_and_others_can_be_overlaid(page, system):
    end = int(time.time())
    first = minutes([*calm(1700), 50, 51, 50], "first", end)
    worse = minutes([*calm(1701), 900, 901], "worse", end)
    publish(system, "pair", sorted(first + worse, key=lambda each: each["ts"]))
    page.goto(f"/#/incidents/{incident_in(system, 'pair', event_type='worse')}?offset=9000")
    expect(page.locator("h1")).to_contain_text("worse read 900")
    expect(card(page, "Chart").locator("h2")).to_have_text("pair/worse")
    expect(card(page, "Members").locator("tbody tr")).to_have_count(2)
    expect(card(page, "Story")).to_contain_text(re.compile(r"had begun at [^.]*\. It paged"))

    page.get_by_role("link", name="Overlay 1 more").click()
    page.get_by_role("link", name="Yesterday").click()
    page.reload()
    assert max(charted(page, "pair/first").values()) == 51
    assert charted(page, "Yesterday")[worse[-1]["ts"]] == worse[-1 - 1440]["value"]


def test_its_times_are_the_faults_in_the_rooms_zone(page, system):
    readings = minutes([*calm(), 90, 91, 90, 91, 90, *calm(40)])
    publish(system, "tokyo/kiln", readings)
    page.goto(f"/#/incidents/{incident_in(system, 'tokyo/kiln', state='closed')}")
    began = datetime.fromtimestamp(readings[-45]["ts"], ZoneInfo("Asia/Tokyo"))
    expect(card(page, "Story")).to_contain_text(f"{began:%Y-%m-%d %H:%M:%S} JST")
    expect(card(page, "Story")).to_contain_text("back to normal after 5 minutes")
    expect(page.locator(".facts")).to_contain_text(f"Began{began:%Y-%m-%d %H:%M:%S}")
    expect(page.locator(".facts")).to_contain_text("after 5 min")
    expect(card(page, "Chart")).to_contain_text("Times are in Asia/Tokyo")
    span = marked(page, ".span")
    assert span["until"] - span["since"] == pytest.approx(300, abs=20)

    page.locator(".chart").press("ArrowLeft")
    shown = datetime.fromtimestamp(max(charted(page, "heat")), ZoneInfo("Asia/Tokyo"))
    expect(page.locator(".u-legend")).to_contain_text(f"{shown:%Y-%m-%d %H:%M:%S}")


def test_a_limit_on_a_counters_total_is_told_and_drawn_in_totals(page, system):
    totals = [10 * row + row * 7 % 10 for row in range(300)]
    readings = minutes([*totals, 5000, 7000, 9500], "used", unit="kWh")
    publish(system, "meter", readings)
    wait_for(lambda: system.get("/gaps", room="meter", kind="limit")["total"])
    [breach] = system.get("/gaps", room="meter", kind="limit")["gaps"]
    page.goto(f"/#/incidents/{breach['incident_id']}")
    expect(card(page, "Story")).to_contain_text(
        "read 9,500 kWh, past its upper limit of 9,000 kWh."
    )
    assert charted(page, "used")[readings[-1]["ts"]] == 9500
    page.get_by_role("link", name="Open series").click()
    page.get_by_role("link", name="Rates").click()
    page.wait_for_function("() => document.querySelector('.chart').plot?.scales.y.max < 100")


def test_a_silence_leaves_a_mark_and_an_undone_expectation_leaves_none(page, system):
    page.goto(f"/#/incidents/{break_down(system, 'marks')}")
    act(page, "Mark as expected")
    expect(page.locator(".facts")).to_contain_text("Closed")
    later = [{"heat": 90 + row % 3 / 10, "ts": time.time() + row} for row in range(12)]
    publish(system, "marks", later)
    expect(card(page, "Story")).to_contain_text("marked as expected before")
    act(page, "Undo")
    expect(page.locator(".facts")).not_to_contain_text("Closed")
    expect(card(page, "Story")).not_to_contain_text("marked")

    act(page, "Silence")
    expect(card(page, "Actions")).to_contain_text("Silenced marks")
    expect(page.locator(".facts")).to_contain_text("silenced")


def test_a_silent_series_has_no_level_to_accept(page, system):
    publish(system, "mute/probe", minutes(calm(30), end=time.time() + 60))
    page.goto(f"/#/incidents/{incident_in(system, 'mute')}")
    expect(page.get_by_role("button", name="Dismiss")).to_be_visible()
    expect(page.get_by_role("button", name="Accept")).to_have_count(0)
    expect(card(page, "Story")).to_contain_text("It has lasted")
    page.wait_for_function("() => document.querySelector('.marks .span')?.clientWidth > 0")


def test_it_is_acted_on_and_judged_and_an_action_is_undone(page, system):
    incident = f"/incidents/{break_down(system, 'press')}"
    page.goto(f"/#{incident}")
    expect(card(page, "Paging")).to_contain_text(system.get(incident)["why"][:8])
    act(page, "Acknowledge", by="night shift", comment="on my way")
    expect(page.get_by_role("status")).to_contain_text("Acknowledged")
    expect(card(page, "Actions")).to_contain_text("on my way")
    assert system.get(incident)["acknowledged"]
    act(page, "Undo", by="day shift")
    expect(card(page, "Actions")).to_contain_text("Undone by day shift")
    assert not system.get(incident)["acknowledged"]

    for label in ("Noise", "Real"):
        act(page, label)
        expect(card(page, "Actions")).to_contain_text(f"Judged {label.lower()}")
    assert system.get(incident)["verdict"] == "real"
    act(page, "Dismiss")
    act(page, "Undo", card(page, "Actions").get_by_role("row").filter(has_text="Dismissed"))
    act(page, "Accept new level")
    expect(page.locator(".facts")).to_contain_text("new normal")


def test_a_change_shows_on_the_chart_and_in_the_story(page, system):
    for room, kind in (("shop", "deploy"), ("shop/api/db", "below")):
        system.post("/events", room=room, kind=kind, text=MARKUP, ts=time.time() - 480)
    page.goto(f"/#/incidents/{break_down(system, 'shop/api')}")
    expect(page.locator(".chart .change")).to_have_text(["deploy"])
    expect(page.get_by_text(f'after a change (deploy in shop): "{MARKUP}"')).to_be_visible()
