"""The forecasts and their band."""

import numpy as np
import pytest

from collective_ai.runtime.forecasting.learned import BINS_MAX, learned_model
from tests.harness.kernels import DAY, DAY_SECONDS, Series, daily_wave, times
from tests.harness.timeline import START

NOISES = {
    "gaussian": lambda rng, count: rng.normal(0, 1, count),
    "heavy-tailed": lambda rng, count: rng.standard_t(2, count),
    "skewed": lambda rng, count: rng.lognormal(0, 1, count),
    "random walk": lambda rng, count: rng.normal(0, 1, count).cumsum(),
    "changing size": lambda rng, count: rng.normal(0, 2 + 1.5 * daily_wave(count)),
}


@pytest.mark.parametrize("noise", NOISES)
def test_the_band_holds_99_percent(noise, rng):
    series = Series(NOISES[noise](rng, 20_000))
    assert np.mean(series.errors <= series.widths / 2) == pytest.approx(0.99, abs=0.003)


@pytest.mark.parametrize(
    "shape, every",
    [
        (lambda rng: rng.normal(0, 1, 5000), 10),
        (lambda rng: rng.normal(0, 1, 5000).cumsum(), 10),
        (lambda rng: rng.normal(0, 1, 5000) + 30 * daily_wave(5000, 3600), 3600),
        (lambda rng: rng.normal(0, 1, 5000) + 30 * daily_wave(5000, 900), 900),
    ],
)
def test_the_error_is_near_the_noise_that_nothing_could_foresee(shape, every, rng):
    mean_absolute_noise = np.sqrt(2 / np.pi)
    assert Series(shape(rng), every).errors[1000:].mean() < 1.15 * mean_absolute_noise


def test_a_constant_is_predicted_exactly():
    assert Series([20.1] * 1000, every=600).errors.max() == 0


def test_confidence_is_earned_and_falls_with_misses(rng):
    confidence = Series(np.r_[rng.normal(0, 1, 500), 50, -50, 80, -80]).forecasts["confidence"]
    assert confidence[0] == 0
    assert confidence[30] < 0.55 < 0.85 < confidence[499]
    assert confidence[-1] < confidence[499] - 0.1


def test_a_forecast_ahead_follows_the_season_and_changes_nothing(rng):
    wave = 10 * daily_wave(22 * 96, 900)
    series = Series(rng.normal(wave[:-96], 0.5), every=900)
    before, ts = series.forecaster.tobytes(), times(len(wave), 900)[-96:]
    ahead = series.ahead(ts)
    assert ahead["predicted"] == pytest.approx(wave[-96:], abs=1)
    assert series.forecaster.tobytes() == before


@pytest.mark.parametrize("values", [[], [5.0], [5.0] * 50, [5.0, 6.0, 4.0]])
def test_a_series_with_next_to_no_past_has_a_finite_forecast_ahead(values):
    series, ts = Series(values), np.array([START + DAY_SECONDS])
    (ahead,) = series.ahead(ts)
    assert ahead["lower"] <= ahead["predicted"] == (5 if values else 0) <= ahead["upper"]


def test_the_band_ahead_widens_for_a_series_that_wanders(rng):
    series = Series(rng.normal(0, 1, 3 * 288).cumsum(), every=300)
    ts = START + 3 * DAY_SECONDS + np.array([0.0, 3600, 6 * 3600])
    ahead = series.ahead(ts)
    widths = ahead["upper"] - ahead["lower"]
    assert 3 * widths[0] < widths[1] < widths[2]


JOB_READINGS = 282
JOB = np.where(np.arange(JOB_READINGS) == 100, 1.0, 0.0)


def job_model(height, **more):
    return {
        "template": 50 + height * JOB,
        "period_seconds": 10 * JOB_READINGS,
        "origin": START - 5,
    } | more


@pytest.mark.parametrize("height, noise", [(30, 1), (9, 1), (-30, 1), (30, 0)])
@pytest.mark.parametrize("calm_cycles", [0, 170])
def test_a_job_that_was_a_gap_before_its_template_is_missed_after(height, noise, calm_cycles, rng):
    def cycles(count, runs=True):
        return rng.normal(50 + runs * height * np.tile(JOB, count), noise)

    series = Series(np.r_[cycles(calm_cycles, runs=False), cycles(4)])
    series.model, adopted = learned_model(**job_model(height)), len(series.forecasts)
    series.read(np.r_[cycles(6), cycles(1, runs=False), cycles(2)])
    assert [at - adopted for at in series.gaps_at if at >= adopted] == [6 * JOB_READINGS + 100]


def test_a_job_may_be_early_or_late_within_its_slack_but_not_absent(rng):
    values = rng.normal(50, 1, 12 * JOB_READINGS)
    for cycle in (*range(10), 11):
        values[cycle * JOB_READINGS + 100 + rng.integers(-3, 4)] += 30
    series = Series(values, model=job_model(30, slack_bins=3))
    assert series.gaps_at == [10 * JOB_READINGS + 104]
    assert series.gaps["predicted"] == pytest.approx(80, abs=2)


def test_a_job_s_template_rides_on_the_daily_wave(rng):
    count = 8 * DAY
    values = rng.normal(50 + 30 * np.resize(JOB, count) + 20 * daily_wave(count), 0.5)
    series = Series(values, model=job_model(30))
    assert np.abs(values - series.forecasts["usual"])[-DAY:].mean() < 0.5
    assert not [at for at in series.gaps_at if at > 2 * DAY]


def test_a_wrong_template_is_benched(rng):
    wrong = {"template": 50 + 20 * np.sin(np.arange(100) / 16), "period_seconds": 1000}
    values = rng.normal(50, 1, 2000)
    ours, online = (Series(values, model=model).errors[1000:].mean() for model in (wrong, None))
    assert ours < 1.02 * online


def test_weights_lower_the_error_of_a_series_that_swings_back(rng):
    values = rng.normal(0, 1, 3000)
    for at in range(1, len(values)):
        values[at] -= 0.8 * values[at - 1]
    ours, online = (Series(values, model=m).errors.mean() for m in ({"weights": [-0.8]}, None))
    assert ours < 0.7 * online


@pytest.mark.parametrize(
    "parts, cause",
    [
        ({"template": []}, "bins"),
        ({"template": [0] * (BINS_MAX + 1)}, "bins"),
        ({"template": [np.nan]}, "finite"),
        ({"weights": [0.1] * 9}, "weights"),
        ({"weights": [1e20]}, "weights"),
        ({"period_seconds": 0}, "period_seconds"),
        ({"slack_bins": 17}, "slack_bins"),
    ],
)
def test_a_malformed_model_is_refused_with_its_cause(parts, cause):
    with pytest.raises(ValueError, match=cause):
        learned_model(**parts)
