"""What a series is taken for, and what follows from that."""

import numpy as np
import pytest

from collective_ai.runtime.forecasting.status import AT_BOUND, RATE, nature_name
from collective_ai.runtime.frames.frame import Frame, RowKind
from tests.harness.timeline import SERIES, START, Timeline, name_of

COUNT = 2000


def smooth(rng, count=COUNT, memory=20):
    """Noise of unit variance that lingers for some readings."""
    weights = np.exp(-np.arange(8 * memory) / memory)
    return np.convolve(
        rng.normal(size=count + len(weights) - 1), weights, "valid"
    ) / np.hypot.reduce(weights)


def after(values, every=60, series=SERIES, row_kind=RowKind.NUMBER, **room):
    timeline = Timeline(rooms={"plant": room}, learner={"refit": False})
    timeline.readings(values, every, series, row_kind)
    return timeline


def shown(timeline, series=SERIES):
    forecast = timeline.loop.predictor.forecast(name_of(series), 60)
    return forecast["nature"], forecast["cadence_seconds"]


SIGNALS = {
    "room temperature": ("gauge", lambda rng: (21 + smooth(rng)).round(1)),
    "shaft speed": ("gauge", lambda rng: rng.normal(1480, 3, COUNT).round()),
    "memory in bytes": ("gauge", lambda rng: (4e9 + 1e8 * smooth(rng)).round()),
    "subscribers": ("gauge", lambda rng: np.arange(COUNT) / 3 + rng.normal(900, 5, COUNT)),
    "latency": ("gauge", lambda rng: rng.lognormal(3, 0.8, COUNT).round(2)),
    "heap": ("gauge", lambda rng: 300 + rng.gamma(4, 4, COUNT).cumsum() % 900),
    "odometer": ("counter", lambda rng: 81_000 + rng.gamma(2, 0.4, COUNT).cumsum()),
    "calls": ("count", lambda rng: rng.poisson(40, COUNT)),
    "rejects": ("count", lambda rng: rng.poisson(0.02, COUNT)),
    "valve position": ("bounded", lambda rng: (85 + 15 * smooth(rng)).clip(0, 100)),
    "vane": ("angle", lambda rng: (5 + 10 * smooth(rng)) % 360),
    "phase": ("angle", lambda rng: (0.2 * smooth(rng)) % (2 * np.pi) - np.pi),
    "sump pump": ("cycle", lambda rng: (np.arange(COUNT) % 50 < 8) * rng.normal(7.5, 0.1, COUNT)),
}


@pytest.mark.parametrize("signal", SIGNALS)
def test_a_nature_is_inferred_from_the_numbers_alone(signal, rng):
    nature, make = SIGNALS[signal]
    assert shown(after(make(rng))) == (nature, 60)


@pytest.mark.parametrize("rises", [7, 16, 23, 30])
def test_a_counter_that_starts_again_in_its_first_readings_gives_no_gap(rises, rng):
    timeline = after((np.arange(400) - rises - 1) % 10_000 * 60 + rng.uniform(0, 1, 400))
    assert (shown(timeline)[0], timeline.incidents) == ("counter", [])


@pytest.mark.parametrize(
    "nature", ["gauge", "counter", "count", "bounded", "angle", "cycle", "on_change"]
)
def test_the_settings_beat_the_source_and_any_guess(nature):
    timeline = after(np.arange(100), row_kind=RowKind.COUNTER, type=nature, cadence_seconds=90)
    assert shown(timeline) == (nature, 90)


def test_a_sender_with_a_deadband_reports_on_change_and_is_never_missed(rng):
    times = START + rng.exponential(300, 400).cumsum()
    timeline = Timeline(start=times[-1])
    timeline.feed(
        Frame.of([name_of(SERIES)], 0, times, 20.25 + rng.choice([-0.5, 0.5], 400).cumsum())
    )
    timeline.wait(86_400)
    nature, cadence = shown(timeline)
    assert (nature, "silent" in timeline.kinds) == ("on_change", False)
    assert 200 < cadence < 450


@pytest.mark.parametrize(
    "values, least",
    [
        (np.zeros(500), 2),
        (np.r_[np.tile([4.0, 4.5], 20), np.full(3000, 4.0)], 0.5),
        (np.full(500, 20.0), 1e-6),
        (np.full(500, -0.125), 1e-8),
        (np.r_[np.tile([20.0, 20.5, 21.0, 21.5, 21.0, 20.5], 50), np.full(3000, 21.0)], 0.5),
    ],
)
def test_a_band_is_never_narrower_than_the_resolution(values, least):
    forecasts = after(values).forecasts()[100:]
    assert (forecasts["upper"] - forecasts["predicted"]).min() > least


@pytest.mark.parametrize("row_kind", [RowKind.NUMBER, RowKind.COUNTER])
def test_a_count_has_a_poisson_band_by_day_and_by_night(row_kind, rng):
    rates = np.tile(np.r_[np.full(200, 0.01), np.linspace(0, 60, 200), np.linspace(60, 0, 200)], 4)
    counts = rng.poisson(rates)
    forecasts = after(counts.cumsum() if row_kind else counts, row_kind=row_kind).forecasts()[1:]
    per_event = 1 / 60 if row_kind else 1
    assert (forecasts["upper"] - forecasts["predicted"]).min() > 2.5 * per_event
    assert forecasts["floor"][-200] == pytest.approx(np.sqrt(50) * per_event, rel=0.25)


def test_resting_at_a_bound_is_told_from_freezing_elsewhere(rng):
    rising = np.linspace(60, 99, 300) + rng.normal(0, 0.2, 300)
    for rest, is_bound in ((100.0, True), (97.3, False)):
        forecasts = after(np.r_[rising, np.full(200, rest)]).forecasts()
        assert set(forecasts["flags"][-200:] & AT_BOUND > 0) == {is_bound}


@pytest.mark.parametrize(
    "turn, start, centre",
    [(360, 0, 340), (360, 0, 0), (360, -180, 165), (2 * np.pi, 0, 0.3), (2 * np.pi, -np.pi, 3)],
)
def test_a_wrap_is_no_gap_and_a_turn_is_told_as_it_was_sent(turn, start, centre, rng):
    values = centre + turn / 36 * smooth(rng, 4000)
    values[3900:] -= turn / 3
    values = (values - start) % turn + start
    timeline = after(values, 300)
    late = [gap for gap in timeline.gaps if gap["ts"] > "2026-01-08"]
    assert late[0]["actual"] == values[3900]


def test_a_gusty_wind_is_known_by_its_name_at_the_first_wrap(rng):
    values = rng.normal(70, 12, 3000)
    values[2500] = 358
    timeline = after(values, 600, "plant/mast/WindDirection")
    assert nature_name(timeline.forecasts("plant/mast/WindDirection")["nature"][2500]) == "angle"
    assert nature_name(after(values, 600).forecasts()["nature"][2500]) == "gauge"


def test_an_angle_that_goes_round_and_round_is_forecast_across_every_wrap(rng):
    forecasts = after((np.arange(COUNT) * -1.5 + rng.normal(0, 0.5, COUNT)) % 360).forecasts()[50:]
    assert np.abs(forecasts["observed"] - forecasts["predicted"]).max() < 36


def meter(rng, count=COUNT):
    return (9000 + rng.uniform(0.5, 1.5, count).cumsum()).round(2)


@pytest.mark.parametrize("step_back", [0.01, 5])
@pytest.mark.parametrize("is_kept", [True, False])
def test_a_guessed_counter_survives_corrections(step_back, is_kept, rng):
    values = meter(rng)
    for at in (15, 700, 715, 1400):
        values[at : None if is_kept else at + 1] -= values[at] - values[at - 1] + step_back
    timeline = after(values, 900)
    assert (timeline.forecasts()["flags"][100:] & RATE).all()
    assert not timeline.gaps


def test_a_drop_in_what_had_only_risen_is_a_gap(rng):
    values = meter(rng)
    values[1500:] -= 2000
    timeline = after(values, 900)
    assert [(gap["kind"], gap["actual"] < 0) for gap in timeline.gaps] == [("deviation", True)]


def test_a_sawtooth_is_a_gauge_from_its_second_tooth(rng):
    timeline = after(600 + np.tile(rng.uniform(0.5, 1.5, 300).cumsum(), 5))
    assert not (timeline.forecasts()["flags"][601:] & RATE).any()


@pytest.mark.parametrize(
    ("after_fall", "nature"), [(0.3, "counter"), (0.0, "gauge"), (900, "gauge")]
)
def test_a_young_fractional_counter_is_known_by_its_wrap(after_fall, nature, rng):
    timeline = after(np.r_[meter(rng, 60), after_fall], 60)
    assert nature_name(timeline.forecasts()["nature"][-1]) == nature
