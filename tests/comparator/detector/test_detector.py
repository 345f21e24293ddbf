"""Departures of each kind, from their first gap to their end."""

import numpy as np
import pytest

from collective_services.comparator.detector import Stage, accept_level
from tests.harness.kernels import DAY, DAY_SECONDS, Series, daily_wave, times
from tests.harness.timeline import START


@pytest.fixture
def around(rng):
    return lambda level, count, noise=0.5: rng.normal(level, noise, count)


def test_a_gap_is_outside_its_band_by_what_its_delta_says(around):
    (gap,) = Series(np.r_[around(60, 1000), 75]).gaps
    assert gap["predicted"] == pytest.approx(60, abs=0.5)
    share = (gap["upper"] - gap["predicted"]) / (75 - gap["predicted"])
    assert gap["delta"] == pytest.approx(1 - share)


def test_a_fault_reports_that_it_lasts_and_its_end_is_no_gap(around):
    series = Series(np.r_[around(60, 1000), around(95, 40), around(60, 200)])
    assert series.life == ["deviation", "recovered"]
    ongoing = series.findings[series.findings["stage"] == Stage.ONGOING]
    assert ongoing["readings"].tolist() == [2, 4, 8, 16, 32]
    assert (ongoing["delta"] > 0.8).all()


@pytest.mark.parametrize("second_level, gaps", [(70, 1), (120, 2)])
def test_only_a_clearly_worse_fault_is_a_second_gap(second_level, gaps, around):
    series = Series(np.r_[around(60, 1000), around(66, 5), around(second_level, 5)])
    assert len(series.gaps) == gaps
    assert len(set(series.gaps["since"])) == 1


@pytest.mark.parametrize("swing", [0, 5])
@pytest.mark.parametrize("days", [0.1, 3])
def test_a_shift_settles_is_watched_at_its_level_and_can_return(swing, days, around):
    shifted = around(95, int(days * DAY))
    shifted[-300] = 130
    values = np.r_[around(60, 8 * DAY), shifted, around(60, 4 * DAY)]
    series = Series(values + swing * daily_wave(len(values)))
    assert series.life == ["deviation", "settled", "deviation", "recovered", "recovered"]
    assert series.findings["since"][-1] == series.findings["since"][0]
    assert series.findings["index"][-1] > 8 * DAY + len(shifted)


def test_a_jump_to_a_level_that_was_left_weeks_ago_is_one_gap_and_no_drift(around):
    series = Series(np.r_[around(60, 3000, 1), around(95, 25_000, 1), around(60, 5000, 1)], 60)
    assert series.life == ["deviation", "settled", "deviation", "recovered"]
    assert series.findings["since"][-1] == series.findings["since"][0]


def test_a_shift_on_the_first_day_has_no_echo_on_the_second(around):
    assert Series(np.r_[around(60, 2000), around(95, 3 * DAY)]).life == ["deviation", "settled"]


@pytest.mark.parametrize("readings_in", [5, 60, 500])
def test_after_a_level_is_accepted_the_way_back_is_a_gap(readings_in, around):
    series = Series(np.r_[around(60, 1000), around(95, readings_in)])
    accept_level(series.detector, 0)
    series.read(np.r_[around(95, 1000), 60])
    assert series.gaps_at == [1000, 2000 + readings_in]


@pytest.mark.parametrize("every", [10, 300])
def test_a_creep_stays_open_and_is_told_again_as_it_grows(every, around):
    day = DAY_SECONDS // every
    creep = np.arange(8 * day) * every / 3600 * 0.1
    series = Series(np.r_[around(60, 7 * day), around(60, 8 * day) + creep], every)
    assert set(series.life) == {"drift"}
    assert 7 * day < series.gaps_at[0] < 8 * day
    assert series.gaps["delta"][-1] > 0.5


def test_a_noisy_spell_settles_and_recovers_when_it_is_over(around):
    series = Series(np.r_[around(0, 3 * DAY, 1), around(0, 3000, 2.5), around(0, 3000, 1)])
    assert series.life == ["volatility", "settled", "recovered"]
    assert series.findings["index"][-1] > 3 * DAY + 3000


def test_after_a_noisy_shift_has_returned_the_old_noise_is_normal_again(around):
    values = np.r_[around(60, 3 * DAY), around(200, 1000, 3), around(60, 500), 68]
    series = Series(values)
    assert series.life[-3:] == ["settled", "recovered", "deviation"]
    assert series.gaps_at[-1] == len(values) - 1


def test_a_frozen_sensor_is_stuck_until_it_moves_and_again_next_time(around):
    frozen = np.r_[around(50, 1000), [50.1] * 300]
    assert Series(np.r_[frozen, frozen, 50]).life == ["stuck", "recovered"] * 2


@pytest.mark.parametrize("noise", [0, 1])
def test_three_like_spikes_are_all_found(noise, around):
    values, spikes = around(20, 2 * DAY, noise), [500, 560, 500 + DAY]
    values[spikes] = 35
    assert Series(values).gaps_at == spikes


@pytest.mark.parametrize("at, wild", [(0, 0), (5, 1e6), (12, 1e6), (200, 1e25)])
def test_one_wild_value_does_not_blind_a_series(at, wild, around):
    values = np.r_[around(60, 500), 68]
    values[at] = wild
    assert Series(values).gaps_at[-1:] == [500]


@pytest.mark.parametrize("share", [0.005, 0.02, 0.05])
def test_a_series_that_is_mostly_zero_is_soon_left_alone(share, rng):
    series = Series((rng.random(100_000) < share) * rng.exponential(5, 100_000))
    assert len(series.gaps) <= 10
    assert "settled" not in series.life


@pytest.mark.parametrize("every, starts", [(10, 8), (60, 8.002), (300, 8.5), (3600, 8)])
def test_weekday_load_is_learned_and_a_day_without_it_is_a_gap(every, starts, rng):
    days, hours = np.divmod((times(32 * DAY_SECONDS // every, every) - START) / 3600, 24)
    is_working = (days % 7 < 5) & (hours >= starts) & (hours < 18) & (days != 30)
    gap_days = days[Series(rng.normal(20 + 60 * is_working, 2), every).gaps_at]
    assert set(gap_days[gap_days >= 14]) == {30}


@pytest.mark.parametrize(
    "config, gaps_at",
    [
        ({}, [2000, 3000]),
        ({"sensitivity": 1.6}, [1000, 2000, 3000]),
        ({"sensitivity": 0.25}, [3000]),
        ({"direction": 1}, [2000]),
        ({"direction": -1}, [3000]),
        ({"min_deviation": 20}, [3000]),
    ],
)
def test_tuning(config, gaps_at, rng):
    values = rng.uniform(-1, 1, 4000)
    values[[1000, 2000, 3000]] = 2.4, 7, -40
    assert Series(values, **config).gaps_at == gaps_at


def test_a_sensor_that_freezes_on_a_daily_swing_has_no_gap_after_it_is_stuck(around):
    values = around(60, 9 * 720) + 30 * daily_wave(9 * 720, 120)
    values[8 * 720 :] = values[8 * 720]
    life = Series(values, 120).life
    assert life[life.index("stuck") :] == ["stuck"]
