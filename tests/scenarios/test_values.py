"""Readings whose values trip up detectors."""

import json

import numpy as np
import pytest

from collective_ai.runtime.forecasting.status import RATE
from collective_ai.runtime.frames.frame import RowKind
from tests.harness.timeline import Timeline

DAY = 8640  # readings, at one every ten seconds


def after(values, **options):
    timeline = Timeline(rooms={"plant": options.pop("room", {})})
    timeline.readings(values, **options)
    return timeline


def statuses(timeline):
    return [event["status"] for event in timeline.events if event["type"] == "departure"]


def is_rate(timeline):
    return (timeline.forecasts()["flags"] & RATE) > 0


FLAT_THEN_A_JUMP = np.array([20.0] * 500 + [20.0000001, 35.0])


def test_a_flat_series_gives_one_gap_for_a_jump_and_none_for_a_wobble():
    timeline = after(FLAT_THEN_A_JUMP)
    (gap,) = timeline.gaps
    assert (gap["kind"], gap["actual"]) == ("deviation", 35.0)
    assert np.isfinite([gap[key] for key in ("predicted", "lower", "upper", "delta")]).all()
    assert gap["focus_score"] == gap["confidence"] * gap["delta"]
    for field in ("predicted", "lower", "upper"):
        assert np.isfinite(timeline.forecasts()[field]).all()


@pytest.mark.parametrize("scale, offset", [(1e-6, 0), (1e9, 0), (1, 273.15), (-1, 0)])
@pytest.mark.parametrize("noise", [0, 0.5])
def test_the_unit_does_not_change_the_gaps(scale, offset, noise, rng):
    values = FLAT_THEN_A_JUMP + rng.normal(0, noise, len(FLAT_THEN_A_JUMP))
    plain, converted = after(values).gaps, after(values * scale + offset).gaps
    assert [(gap["ts"], gap["kind"], gap["severity"]) for gap in converted] == [
        (gap["ts"], gap["kind"], gap["severity"]) for gap in plain
    ]
    assert converted[-1]["delta"] == pytest.approx(plain[-1]["delta"], abs=1e-3)


NOISES = {
    "gaussian": lambda rng, count: rng.normal(50, 2, count),
    "heavy-tailed": lambda rng, count: 50 + rng.standard_t(3, count),
    "without a variance": lambda rng, count: 50 + rng.standard_t(2, count),
    "poisson": lambda rng, count: rng.poisson(4, count),
    "mostly zero": lambda rng, count: rng.poisson(3, count) * (rng.random(count) < 0.03),
}


@pytest.mark.parametrize("noise", NOISES)
def test_steady_noise_gives_few_gaps(noise, rng):
    timeline = after(NOISES[noise](rng, 100_000))
    assert len(timeline.gaps) <= 10
    assert noise != "gaussian" or not timeline.pages


def test_a_sensor_that_freezes_is_stuck_and_a_set_point_is_not(rng):
    assert after(np.r_[rng.normal(50, 1, 1000), [50.1] * 200]).kinds == ["stuck"]
    assert after([50.1] * 1200).kinds == []


def test_invalid_values_give_one_gap_a_run_and_teach_nothing(rng):
    values = rng.normal(50, 1, 1000)
    values[900] = 90
    values[[0, 5, 6, 7, 300, 301, 600]] = np.nan, np.inf, -np.inf, np.nan, 1e308, -1e308, np.nan
    timeline = after(values)
    assert timeline.kinds == ["invalid"] * 4 + ["deviation"]
    assert [gap["actual"] for gap in timeline.gaps] == [None, None, 1e308, None, 90]
    json.dumps(timeline.events, allow_nan=False)

    valid = np.abs(values) < 1e3
    without = after([value if ok else None for value, ok in zip(values, valid, strict=True)])
    assert (timeline.forecasts()["predicted"][valid] == without.forecasts()["predicted"]).all()


def test_a_reading_that_its_source_flags_is_invalid_until_a_good_one(rng):
    timeline = after(rng.normal(50, 1, 100))
    timeline.readings([50.0] * 3, row_kind=RowKind.INVALID)
    timeline.readings([50.0])
    assert timeline.kinds == ["invalid"]
    assert statuses(timeline) == ["ongoing", "recovered"]


def counted(start, count):
    return start + 10.0 * np.arange(count)


COUNTERS = {
    "reset": np.r_[counted(10, 100), counted(3, 100), counted(3, 100)],
    "wrap": counted(2**32 - 2005, 400) % 2**32,
    "zero for a moment": np.where(np.arange(400) == 200, 0, counted(5000, 400)),
}


@pytest.mark.parametrize("row_kind", [RowKind.NUMBER, RowKind.COUNTER])
@pytest.mark.parametrize("shape", COUNTERS)
def test_a_counter_is_judged_by_its_rate(shape, row_kind):
    timeline = after(COUNTERS[shape], row_kind=row_kind)
    assert timeline.gaps == []
    assert timeline.forecasts()["predicted"][-1] == pytest.approx(1.0)


@pytest.mark.parametrize("step, rate", [(0, 0.0), (100, 10.0)])
def test_a_counter_that_stalls_or_races_is_a_gap(step, rate):
    timeline = after(np.cumsum([10] * 500 + [step] * 20))
    assert [(gap["kind"], gap["actual"]) for gap in timeline.gaps] == [("deviation", rate)]
    assert next(event for event in timeline.events if event["type"] == "gap")["is_rate"]


def test_a_fractional_counter_is_recognised_after_some_hours(rng):
    assert is_rate(after(np.cumsum(rng.uniform(1, 2, 1200))))[-100:].all()


TANK = np.tile(np.r_[np.arange(360), np.arange(360, 0, -1)], 6)


def test_a_tank_stays_a_gauge():
    assert not is_rate(after(20 + 0.1 * TANK)).any()


def test_a_tank_in_whole_numbers_is_a_gauge_once_it_goes_on_falling():
    timeline = after(200 + TANK)
    assert not is_rate(timeline)[362:].any()
    assert not any(event["is_rate"] for event in timeline.events if event["type"] == "gap")


def test_a_declared_type_beats_a_guess():
    rising = counted(0, 100)
    assert not is_rate(after(rising, row_kind=RowKind.GAUGE)).any()
    assert not is_rate(after(rising, row_kind=RowKind.COUNTER, room={"type": "gauge"})).any()
    assert is_rate(after(rising, room={"type": "counter"})).all()


def test_one_spike_does_not_hide_the_next(rng):
    values, spikes = rng.normal(50, 1, 2 * DAY), [2000, 2060, 2000 + DAY]
    values[spikes] = 70
    timeline = after(values)
    assert [gap["actual"] for gap in timeline.gaps].count(70) == 3
    widths = timeline.forecasts()["upper"] - timeline.forecasts()["lower"]
    assert widths[2070:2100].mean() < 1.25 * widths[1900:2000].mean()


def working_days(rng, days):
    lengths = rng.integers(30, 3000, 100)
    return np.repeat(["idle", "running"] * 50, lengths)[: days * DAY].tolist()


def test_an_unseen_state_is_one_gap(rng):
    timeline = after(working_days(rng, 2) + ["fault"] * 20 + ["idle"])
    (gap,) = timeline.gaps
    assert (gap["predicted"], gap["actual"], gap["delta"]) == (["idle", "running"], "fault", 1)
    assert statuses(timeline)[-1] == "recovered"


def test_an_unusual_state_is_a_gap_again_until_it_has_become_a_habit():
    usual = [True, False] * 30
    assert len(after([*usual, "fault"] * 8).gaps) == 4


def test_an_unusual_state_that_lasts_settles_and_can_still_return():
    timeline = after(["idle", "running"] * 30 + ["manual"] * 600 + ["idle"])
    assert len(timeline.gaps) == 1
    assert statuses(timeline)[-2:] == ["settled", "returned"]


def test_a_field_that_differs_every_time_gives_no_gap():
    assert after([f"order-{number}" for number in range(500)], every=600).gaps == []
