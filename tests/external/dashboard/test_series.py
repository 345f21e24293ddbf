"""A series' page shows what was published, and what is in view."""

import random
import re
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from tests.external.dashboard.driving import (
    act,
    calm,
    card,
    charted,
    marked,
    minutes,
    open_series,
    publish,
)
from tests.harness.system import wait_for


def test_a_reading_is_shown_as_it_was_published(page, system):
    publish(system, "exact", minutes([*calm(), 1876.54]))
    open_series(page, system, "exact")
    expect(card(page, "Latest readings")).to_contain_text("1876.54")
    expect(card(page, "Gaps")).to_contain_text("1876.54")
    expect(card(page, "Incidents")).to_contain_text("read 1,876.54")
    page.locator(".chart").press("ArrowLeft")
    expect(page.locator(".u-legend")).to_contain_text("1876.54")


def test_a_new_counter_is_drawn_in_rates_alone(page, system):
    noise = random.Random(0)
    totals = [5_000_000 + 600 * row + noise.randrange(200) for row in range(300)]
    publish(system, "counter", minutes(totals, "bytes"))
    wait_for(lambda: system.get("/series/history", room="counter", event_type="bytes")["is_rate"])
    open_series(page, system, "counter", "bytes")
    rates = charted(page, "bytes").values()
    assert len(rates) > 290 and min(rates) > 6 and max(rates) < 14
    expect(card(page, "Latest readings")).to_contain_text(str(totals[-1]))


def test_a_zoom_in_the_hour_that_repeats_finds_its_spike_and_has_a_link(page, system):
    spike_ts = datetime(2025, 10, 26, 1, 30, tzinfo=UTC).timestamp()  # Berlin's second 02:30
    publish(system, "autumn", minutes([*calm(), 95, *calm(100)], end=spike_ts + 101 * 60))
    open_series(page, system, "autumn")
    marked(page, ".gap")
    box = page.locator(".chart .gap").first.bounding_box()
    page.mouse.move(box["x"] - 20, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + 20, box["y"] + 50, steps=5)
    page.mouse.up()
    expect(page).to_have_url(re.compile("since="))
    zoom = dict(parse_qsl(page.url.partition("?")[2]))
    assert spike_ts - 1800 < float(zoom["since"]) < spike_ts < float(zoom["until"])
    page.reload()
    assert charted(page, "heat")[spike_ts] == 95
    expect(card(page, "Gaps")).to_contain_text("95")
    page.locator(".u-over").dblclick()
    expect(page).not_to_have_url(re.compile("since="))


def test_a_gap_that_is_dated_ahead_leads_to_itself(page, system):
    publish(system, "ahead", minutes([*calm(), 95], end=time.time() + 300))
    page.goto("/#/gaps?room=ahead")
    page.get_by_role("link", name="heat").click()
    expect(card(page, "Gaps")).to_contain_text("1 in view")
    dot = marked(page, ".gap")
    assert dot["upper"] == pytest.approx(95, abs=dot["pixel"])


def test_a_series_of_states_is_drawn(page, system):
    publish(system, "door", minutes(["shut"] * 5 + ["open"] * 3 + ["shut"] * 2, "state"))
    open_series(page, system, "door", "state")
    assert list(charted(page, "state").values()) == [1, 0, 1, 1]
    page.locator(".chart").press("ArrowLeft")
    expect(page.locator(".u-legend")).to_contain_text("shut")
    expect(card(page, "Latest readings")).to_contain_text("open")


def test_the_gaps_are_those_in_view_with_their_total(page, system):
    publish(system, "invalid/probe", minutes([*calm(59), 500] * 30 + calm(5)))
    query = {"room": "invalid/probe", "event_type": "heat", "kind": "invalid"}
    wait_for(lambda: system.get("/gaps", **query)["total"] == 30)
    open_series(page, system, "invalid/probe", more="&last=604800")
    expect(card(page, "Gaps")).to_contain_text("1 to 20 of 30")
    page.get_by_role("link", name="15 min").click()
    expect(card(page, "Gaps")).to_contain_text("1 in view")
    expect(card(page, "Gaps").locator("tbody tr")).to_have_count(1)


def test_a_rollback_that_waits_says_so_and_then_which_model_serves(page, system):
    series, noise = {"room": "tank", "event_type": "level"}, random.Random(0)
    sawtooth = [{"level": noise.gauss(n % 37, 0.3), "ts": 1.7e9 + 10 * n} for n in range(1500)]
    publish(system, "tank", sawtooth)
    version = wait_for(lambda: system.get("/models", **series)["active_version"])
    open_series(page, system, **series)
    expect(card(page, "Models")).to_contain_text(f"Version {version} is serving")
    with system.paused("predictor"):
        act(page, "Roll back")
        expect(page.get_by_role("status")).to_contain_text("Queued")
        expect(card(page, "Models")).to_contain_text("Queued")
    expect(card(page, "Models")).not_to_contain_text("Queued")
    expect(card(page, "Models")).to_contain_text("rolled back")
    expect(card(page, "Models").locator("footer")).not_to_contain_text(f"Version {version} ")
