"""Forecasts follow a lasting trend, and nothing else that looks like one for a while."""

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import RowKind
from tests.harness.timeline import SERIES, Timeline, name_of

DAY = 86_400


def days(count, every=600):
    return np.arange(0, count * DAY, every) / DAY


def after(values, every=600):
    timeline = Timeline()
    timeline.readings(values, every, row_kind=RowKind.GAUGE)
    return timeline


def ahead(timeline, days):
    return timeline.loop.predictor.forecast(name_of(SERIES), days * DAY)


SHAPES = {
    "line": lambda t: 0 * t,
    "daily swing": lambda t: 8 * np.sin(2 * np.pi * t),
    "large daily swing": lambda t: 60 * np.sin(2 * np.pi * t),
    "nightly step": lambda t: -5 * (t % 1),
    "quiet weekends": lambda t: 20 * np.sin(np.pi * t) ** 2 * (t % 7 < 5),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_week_ahead_follows_growth_under_a_season(shape, rng):
    t = days(30.5)
    truth = lambda t: 500 + 5 * t + SHAPES[shape](t)  # noqa: E731
    forecast = ahead(after(truth(t) + rng.normal(0, 0.3, len(t))), 7)
    assert forecast["predicted"] == pytest.approx(truth(t[-1] + 7), abs=6)
    assert forecast["lower"] < truth(t[-1] + 7) < forecast["upper"]


@pytest.mark.parametrize("every, length", [(60, 2), (3600, 4), (DAY, 20)])
def test_a_trend_is_soon_found_at_any_cadence(every, length, rng):
    t = days(length, every)
    forecast = ahead(after(200 - 5 * t + rng.normal(0, 0.1, len(t)), every), 7)
    assert forecast["predicted"] == pytest.approx(200 - 5 * (t[-1] + 7), abs=5)


@pytest.mark.parametrize("shape", ["line", "daily swing", "large daily swing"])
@pytest.mark.parametrize("per_day", [-0.3, 5])
def test_steady_growth_is_no_gap_and_a_drop_in_it_is(shape, per_day, rng):
    t = days(40)
    values = 500 + per_day * t + SHAPES[shape](t) + rng.normal(0, 0.3, len(t)) - 25 * (t >= 30)
    timeline = after(values)
    late = [
        gap for gap in timeline.gaps if gap["ts"] > "2026-01-07" and gap["kind"] != "volatility"
    ]
    assert (late[0]["kind"], late[0]["ts"]) == ("deviation", "2026-02-04T00:00:00Z")
    assert (timeline.forecasts()["trend"][7 * 144 :] * per_day > 0).all()


@pytest.mark.parametrize(
    "change",
    [
        lambda t: 10.0 * (t > 9),
        lambda t: 5 * np.minimum(t, 7),
        lambda t: 10 * np.sin(2 * np.pi * t),
    ],
    ids=["a shift", "growth that has ended", "a swing"],
)
def test_no_trend_is_read_into(change, rng):
    t = days(10)
    values = 50 + change(t) + rng.normal(0, 0.3, len(t))
    assert ahead(after(values), 28)["predicted"] == pytest.approx(values[-1], abs=3)


@pytest.mark.parametrize("every, noise", [(DAY, 25), (3600, 12)])
def test_growth_is_followed_though_one_day_cannot_show_it(every, noise, rng):
    t = days(200, every)
    steps = after(1000 + 5 * t + rng.normal(0, noise, len(t)), every).forecasts()["trend"]
    assert steps[t >= 60].sum() == pytest.approx(5 * 140, rel=0.15)
