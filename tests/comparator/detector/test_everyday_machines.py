"""Machines and services whose ordinary behaviour could hide a fault, or pass for one."""

import numpy as np
import pytest

from tests.harness.simulations.everyday import DAY, HOUR, switching
from tests.harness.timeline import START, Timeline


def after(values, every):
    timeline = Timeline()
    timeline.readings(np.asarray(values, float), every)
    return timeline


def gap_days(timeline):
    return [(each["time"] - START) / DAY for each in timeline.events if each["type"] == "gap"]


def test_a_motor_that_stays_on_is_not_told_as_a_frozen_sensor(rng):
    timeline = after(np.r_[switching(rng, 3000, 12, 40), rng.normal(705, 12, 400)], 60)
    assert timeline.kinds[-1] == "dwell"
    assert "had stayed near" in timeline.pages[-1]["headline"]
    assert "froze" not in str(timeline.incidents[-1])


def test_a_leak_is_found_on_a_first_weekend(rng):
    t = np.arange(0, 5.5 * DAY, 60)
    leak = (t - 5 * DAY).clip(0) / HOUR * 10
    days = gap_days(after(rng.normal(300 + 20 * np.sin(2 * np.pi * t / DAY) + leak, 5), 60))
    assert 5 < min(day for day in days if day > 2) < 5.5


def test_lamps_that_follow_the_daylight_give_a_gap_only_when_they_burn_by_day(rng):
    t = np.arange(0, 20 * DAY, 300)
    is_dark = abs(t % DAY / HOUR - 12) > 4.3 + t / DAY / 40
    is_on = is_dark | (t // DAY == 18)
    days = gap_days(after(is_on * rng.normal(12, 0.1, len(t)), 300))
    assert {int(day) for day in days if day > 8} == {18}


def test_a_step_of_the_last_digit_is_no_drift(rng):
    values = rng.normal(np.r_[[274] * 3000, [275] * 100], 0.25).round().clip(max=275)
    assert not [day for day in gap_days(after(values, 300)) if day > 5]


@pytest.mark.parametrize("first_error", [0, 1])
def test_a_sudden_outage_is_a_deviation_with_no_negative_band(first_error, rng):
    calm = np.r_[[0] * 200, first_error, [0] * 200]
    gap = after(np.r_[calm, rng.poisson(40, 30)], 15).gaps[0]
    assert (gap["kind"], gap["lower"]) == ("deviation", 0)
