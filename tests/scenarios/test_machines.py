"""Machines that change product, are switched off, or speak in codes."""

import numpy as np
import pytest

from collective_ai.runtime.state.baselines import MODES_MAX
from tests.harness.timeline import Timeline

HOUR, DAY = 3600, 86400
LEVELS = {"A": 100.0, "B": 160.0, 1: 100.0, 2: 160.0}


def run_product(timeline, rng, product, count, level=None):
    """The force takes half a minute to reach a product's level."""
    force = rng.normal(level or LEVELS[product], 1, count)
    force[:3] = 130
    timeline.readings({"plant/press/product": [product] * count, "plant/press/force": force})


@pytest.mark.parametrize("first, second", [("A", "B"), (1, 2)])
def test_each_product_has_its_own_baseline(first, second, rng):
    timeline = Timeline(rooms={"plant.press": {"mode_from": "product"}})
    for product in [first, second] * 6 + [first]:
        run_product(timeline, rng, product, rng.integers(60, 400))
    assert timeline.gaps == []
    wrong = rng.normal(LEVELS[second], 1, 10)
    timeline.readings({"plant/press/product": [first] * 10, "plant/press/force": wrong})
    assert [(gap["event_type"], gap["kind"]) for gap in timeline.gaps] == [("force", "deviation")]
    assert timeline.gaps[0]["predicted"] == pytest.approx(LEVELS[first], abs=2)


def test_a_mode_beyond_the_limit_starts_afresh_in_the_oldest_ones_place(rng):
    timeline = Timeline(rooms={"plant.press": {"mode_from": "product"}})
    for number in range(MODES_MAX + 3):
        run_product(timeline, rng, f"P{number}", 80, level=200 + 50 * number)
    assert timeline.gaps == []


def shift(timeline, rng, hours):
    count = hours * 60
    heat = rng.normal(200, 2, count)
    heat[:4] = 20, 80, 140, 190
    timeline.readings({"plant/oven/power": [True] * count, "plant/oven/heat": heat}, every=60)


@pytest.mark.parametrize("while_off", [None, 20.0, np.nan])
def test_nothing_is_a_gap_while_a_machine_is_off(while_off, rng):
    room = {
        "off_when": {"field": "power", "equals": 0},
        "settling_seconds": 300,
        "upper_limit": 250,
    }
    timeline = Timeline(rooms={"plant.oven": room})
    for hours_off in (14, 14, 38, 14):
        shift(timeline, rng, 10)
        timeline.reading(False, "plant/oven/power")
        if while_off is None:
            timeline.wait(hours_off * HOUR)
        else:
            timeline.readings([while_off] * hours_off * 60, every=60, series="plant/oven/heat")
    shift(timeline, rng, 2)
    assert timeline.gaps == []
    timeline.wait(HOUR)
    assert timeline.kinds == ["silent", "silent"]


def test_a_calendar_can_say_when_it_is_off(rng):
    off_when = [{"between": ["19:00", "01:00"]}, {"dates": ["2026-01-07"]}, {"days": ["sat"]}]
    timeline = Timeline(rooms={"plant": {"timezone": "Europe/Berlin", "off_when": off_when}})
    for weekday in ["mon", "tue", "holiday", "thu", "fri", "sat"]:  # from 01:00 local time
        hours = 0 if weekday in ("holiday", "sat") else 18
        if hours:
            timeline.readings(rng.normal(50, 1, hours * 60), every=60)
        timeline.wait((24 - hours) * HOUR)
    assert timeline.gaps == []
    timeline.wait(2 * HOUR)
    assert timeline.kinds == ["silent"]


def test_a_slow_machine_counts_as_off(rng):
    timeline = Timeline(rooms={"plant": {"off_when": {"field": "speed", "below": 5}}})
    running = np.tile(np.repeat([1, 0], 300), 3)
    speed, flow = (running * rng.normal(level, 1, len(running)) for level in (900, 40))
    timeline.readings({"plant/pump/speed": speed, "plant/pump/flow": flow})
    assert timeline.gaps == []


def test_a_status_code_is_a_state(rng):
    timeline = Timeline(rooms={"plant": {"type": "state"}})
    timeline.readings([*np.repeat([100, 900] * 20, 15), 101])
    assert [(gap["predicted"], gap["actual"]) for gap in timeline.gaps] == [([100, 900], 101)]


def test_a_value_that_means_no_value_is_invalid(rng):
    timeline = Timeline(rooms={"plant": {"invalid_values": [32767, "n/a"]}})
    timeline.readings([*rng.normal(50, 1, 200), 32767, 32767, 50, "n/a", 50])
    assert [(gap["kind"], gap["actual"]) for gap in timeline.gaps] == [
        ("invalid", 32767),
        ("invalid", "n/a"),
    ]
