"""Machines and services whose ordinary behaviour could hide a fault, or pass for one."""

from datetime import datetime

import numpy as np
import pytest

from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.forecasting.forecaster import FORECASTER, forecast_readings
from collective_ai.runtime.forecasting.learned import learned_model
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


@pytest.mark.parametrize(
    "is_due",
    [
        pytest.param(lambda days: days % 14 == 4, id="every other Friday"),
        pytest.param(lambda days: np.isin(days, [28, 56, 91, 119, 147, 182]), id="first Monday"),
    ],
)
def test_a_run_is_learned_by_its_calendar_and_one_out_of_turn_is_a_gap(is_due, rng):
    days, hours = divmod(np.arange(200 * 24), 24)
    runs = (is_due(days) | (days == 192)) & (abs(hours - 7) <= 1)
    found = gap_days(after(rng.uniform(47, 53, len(days)) + 250 * runs, HOUR))
    assert [int(day) for day in found if day > 110] == [192]


def test_a_nightly_backup_may_vary_in_length_but_not_be_skipped_or_last_thrice_as_long(rng):
    days, minutes = divmod(np.arange(0, 26 * 1440, 5), 1440)
    lengths = rng.uniform(40, 70, 26)
    lengths[20], lengths[25] = 0, 180
    is_on = (minutes >= 60) & (minutes < 60 + lengths[days])
    found = gap_days(after(rng.normal(6, 1, len(days)) + is_on * 420, 300))
    assert {int(day) for day in found if day > 8} == {20, 25}


def test_a_freezer_that_stays_as_warm_as_at_a_defrost_pages(rng):
    hours, is_cooling, values = np.arange(8 * 1440) / 60, False, [-20.0]
    for hour in hours[1:]:
        is_cooling = values[-1] > -18 or (is_cooling and values[-1] > -22)
        step = -0.3 if is_cooling else rng.uniform(0.08, 0.16)
        step = 0.03 * (-2 - values[-1]) if 179 <= hour < 182 else step
        values.append(values[-1] + (0.7 if 2 <= hour % 8 < 2.35 else step))
    timeline = after(rng.normal(values, 0.08), 60)
    assert 179 < 24 * min(day for day in gap_days(timeline) if day > 2) < 182
    assert "had stayed near" in timeline.pages[-1]["headline"]


def test_a_count_of_a_few_pages_after_a_run_of_zeros_by_day_and_not_by_night(rng):
    t = np.arange(0, 12 * DAY, 600)
    usual = 0.3 + 9 * np.exp(-(((t % DAY / HOUR - 14) / 4.5) ** 2))
    timeline = after(rng.poisson(usual * (abs(t - 10 * DAY - 14 * HOUR) > 3 * HOUR)), 600)
    assert 11 < 24 * (min(day for day in gap_days(timeline) if day > 2) - 10) < 12.5
    assert len(timeline.pages) == 1


def test_events_that_are_rare_and_random_are_no_cycle_at_the_wrong_rate(rng):
    events = (rng.random(6 * 1440) < 0.003) * rng.choice([1, 1, 1, 2, 3], 6 * 1440)
    assert "volatility" not in after(events, 60).kinds


def test_an_office_s_second_morning_is_no_gap(rng):
    t = np.arange(0, 4 * DAY, 300)
    is_open = abs(t % DAY / HOUR - 13) < 5
    assert max(gap_days(after(rng.normal(20 + 60 * is_open, 2), 300))) < 1


@pytest.mark.parametrize("readings", [2, 3, 5])
def test_a_counter_may_wrap_in_its_first_readings(readings, rng):
    risen = 10 * np.arange(3000) + rng.uniform(0, 1, 3000)
    assert not after((risen - 10 * readings) % 2**20, 10).gaps


@pytest.mark.parametrize(("left", "recovers"), [(1.2, True), (5.0, False)])
def test_a_series_is_back_if_what_is_left_would_be_no_gap(left, recovers, rng):
    wandering = np.convolve(rng.normal(0, 0.1, 6129), np.ones(30), "valid")
    timeline = after(rng.normal(50 + wandering + np.r_[[0] * 6000, [12] * 3, [left] * 97]), 60)
    assert timeline.gaps
    assert any(each.get("status") == "recovered" for each in timeline.events[-4:]) == recovers


def page_days(timeline):
    paged = (datetime.fromisoformat(each["paged"]).timestamp() for each in timeline.pages)
    return [(time - START) / DAY for time in paged]


def test_a_job_on_the_hour_is_missed_by_the_daily_profile_alone(rng):
    days, minutes = divmod(np.arange(0, 16 * 1440, 10), 1440)
    is_on = (minutes // 60 == 2) & (days != 14)
    timeline = Timeline(learner={"refit": False})
    timeline.readings(rng.normal(5, 0.7, len(days)) + is_on * rng.normal(90, 5, len(days)), 600)
    assert [int(24 * day) for day in gap_days(timeline) if day > 8] == [14 * 24 + 2]


def test_a_fan_that_is_mended_and_shakes_half_as_much_is_not_told_as_standing(rng):
    days = np.arange(36 * 144) / 144
    wear = np.where((days > 20) & (days < 30), days / 10 - 1, 1)
    is_on = abs(days % 1 - 0.5) < 0.25
    values = (0.05 + is_on * 2.5 * wear) * rng.normal(1, 0.05, len(days))
    assert 20 < max(gap_days(after(values, 600))) < 31


def test_a_sump_that_is_not_pumped_down_pages_before_it_has_overflowed_for_an_hour(rng):
    levels, is_pumping = [30.0], False
    for at in range(4 * 720 + 180):
        is_pumping = at < 4 * 720 and levels[-1] > (25 if is_pumping else 80)
        levels.append(min(levels[-1] + rng.uniform(0.4, 1.2) - 12 * is_pumping, 130))
    timeline = Timeline(learner={"refit": False})
    timeline.readings(rng.normal(levels, 0.3), 120)
    (paged,) = (day for day in page_days(timeline) if day > 2)
    assert 4 < paged < (levels.index(130) + 30) / 720
    assert "drift" not in timeline.kinds


def test_daily_sales_with_a_weekly_pattern_recover_from_three_bad_days(rng):
    days = np.arange(150)
    usual = np.array([1000, 950, 1000, 1050, 1300, 1700, 600])[days % 7]
    timeline = after(rng.normal(usual / np.where(abs(days - 121) <= 1, 3, 1), 30), DAY)
    assert page_days(timeline)[-1] == 120
    assert timeline.incidents[-1]["outcome"] == "recovered"


def test_the_end_of_a_leak_that_had_settled_is_no_gap():
    rng = np.random.default_rng(1)
    hours = np.arange(28 * 96) / 4
    is_open = (hours // 24 % 7 < 5) & (abs(hours % 24 - 13) < 6)
    leak = (hours >= 22 * 24 + 21) & (hours < 24 * 24 + 21)
    used = 6 * rng.poisson(np.where(is_open, 10, 0.05)) + 20 * leak
    assert 22.8 < max(gap_days(after(81_000 + used.cumsum(), 900))) < 24.8


def evening_use(rng, days, scatter):
    hours = np.arange(days * 24) % 24
    return (0.4 + 1.2 * np.exp(-(((hours - 19) / 2) ** 2))) * rng.lognormal(0, scatter, len(hours))


@pytest.mark.parametrize(("hours", "is_gap"), [(1, False), (6, True)])
def test_a_meter_may_be_read_once_before_it_is_updated(hours, is_gap, rng):
    used = evening_use(rng, 31, 0.1)
    used[30 * 24 + 3 :][:hours] = 0
    assert (max(gap_days(after(5000 + used.cumsum(), HOUR)), default=0) > 30) == is_gap


def test_a_night_of_heavy_use_leaves_no_echo_in_the_next():
    used = evening_use(np.random.default_rng(1), 103, 0.15)
    used[100 * 24 :][:6] += 8
    assert max(gap_days(after(5000 + used.cumsum(), HOUR))) == 100


@pytest.mark.parametrize(("share", "is_missing"), [(0.0, True), (0.42, False)])
def test_a_peak_that_is_half_way_up_its_slope_has_not_failed_to_come(share, is_missing, rng):
    cycle = np.r_[[0.0] * 17, 42, 100, 42, [0.0] * 4]
    values = np.r_[np.tile(cycle, 12), cycle[:18], 100 * share]
    ts, forecasts = (
        START + HOUR * np.arange(len(values), dtype=float),
        np.zeros(len(values), FORECAST),
    )
    model = learned_model(template=cycle, period_seconds=DAY, origin=START)
    rows, states = np.zeros(len(values), np.int64), np.zeros(1, FORECASTER)
    forecast_readings(states, rows, model, rows, ts, ts, rng.normal(values, 1), forecasts)
    assert forecasts["missing"][-1] == is_missing


def test_a_template_s_slack_does_not_make_a_noisy_hour_pass_for_a_steady_one():
    timeline, used = Timeline(), evening_use(np.random.default_rng(34), 98, 0.15)
    for two_days in (5000 + used.cumsum()).round(3).reshape(-1, 48):
        timeline.readings(two_days, HOUR)
    assert timeline.models[-1]["family"] == "job"
    assert not [day for day in gap_days(timeline) if day > 7]
