"""Refits and warm starts, through the whole loop."""

from datetime import datetime

import numpy as np
import pytest

from collective_ai.runtime.forecasting.learned import BINS_MAX
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.learner.offline import OfflineLearner
from tests.harness.timeline import SERIES, START, Timeline, name_of

NAME = name_of(SERIES)
DAY = 86_400


@pytest.fixture
def rng():
    return np.random.default_rng(7)


def job(rng, period, cycles, jitter=0):
    """Noise with a spike in the middle of each cycle."""
    values = rng.normal(50, 1, period * cycles)
    values[
        np.arange(cycles) * period + period // 2 + rng.integers(-jitter, jitter + 1, cycles)
    ] += 30
    return values


def saw(rng, period, count):
    return 20 * (np.arange(count) % period / period) + rng.normal(0, 0.3, count)


def office_load(times):
    hours, is_weekday = (times - START) / 3600 % 24, (times - START) // DAY % 7 < 5
    peak = 25 * np.exp(-(((hours - 10) / 1.2) ** 2)) + 12 * ((hours > 8) & (hours < 18))
    return 20 + 8 * np.sin((hours - 9) / 24 * 2 * np.pi) + is_weekday * peak


def errors(timeline, series=SERIES):
    forecasts = timeline.forecasts(series)
    return np.abs(forecasts["predicted"] - forecasts["observed"])


def seconds(gap):
    return datetime.fromisoformat(gap["ts"]).timestamp() - START


def periods(timeline):
    return [model["details"]["period_seconds"] for model in timeline.models]


def versions(timeline):
    return timeline.loop.learner.core.versions


def test_a_new_version_lowers_the_error(rng):
    values = saw(rng, 37, 3000)
    refitted, fixed = Timeline(), Timeline(learner={"refit": False})
    for timeline in (refitted, fixed):
        timeline.readings(values)
    assert (refitted.models[0]["decision"], refitted.models[0]["version"]) == ("adopted", 1)
    assert periods(refitted)[-1] == 370
    assert errors(refitted)[-1000:].mean() < 0.5 * errors(fixed)[-1000:].mean()
    assert not fixed.models


def test_a_job_with_jitter_is_learned_and_then_missed(rng):
    values = job(rng, 282, 20, jitter=2)
    values[18 * 282 : 19 * 282] = rng.normal(50, 1, 282)
    timeline = Timeline()
    timeline.readings(values)
    assert {seconds(gap) // 2820 for gap in timeline.gaps if seconds(gap) > 8 * 2820} == {18}


@pytest.mark.parametrize("readings", [24, 1])
def test_a_nightly_job_is_learned_and_then_missed(readings, rng):
    values = rng.normal(50, 1, 9 * 2880) + 30 * ((np.arange(9 * 2880) - 260) % 2880 < readings)
    values[7 * 2880 : 8 * 2880] = rng.normal(50, 1, 2880)
    timeline = Timeline()
    timeline.readings(values, every=30)
    forecasts = timeline.forecasts()[4 * 2880 : 7 * 2880]
    assert (forecasts["observed"] < forecasts["upper"] + 3).all()
    late = [gap for gap in timeline.gaps if seconds(gap) > 4 * DAY and gap["kind"] == "deviation"]
    assert {seconds(gap) // DAY for gap in late} == {7}


@pytest.mark.parametrize(("period", "wander"), [(60, 3), (282, 6), (1440, 30)])
def test_a_job_of_one_reading_is_learned_though_its_start_wanders(period, wander, rng):
    timeline = Timeline()
    timeline.readings(job(rng, period, 24, wander), every=60)
    assert periods(timeline)[-1] == pytest.approx(60 * period, rel=0.01)
    assert len([gap for gap in timeline.gaps if seconds(gap) > 10 * 60 * period]) <= 2


def test_a_job_that_begins_after_a_long_calm_is_soon_learned(rng):
    timeline = Timeline()
    timeline.readings(np.r_[rng.normal(50, 1, 50_000), job(rng, 282, 30)])
    assert periods(timeline) == [2820]


def test_one_missed_run_keeps_the_model_and_a_job_that_has_ended_loses_it(rng):
    timeline = Timeline()
    timeline.readings(np.r_[job(rng, 282, 8), rng.normal(50, 1, 282), job(rng, 282, 1)])
    assert timeline.forecasts()["predicted"][-282:].max() > 75
    timeline.readings(rng.normal(50, 1, 282 * 8))
    assert timeline.forecasts()["predicted"][-282 * 3 :].max() < 55


def test_a_model_that_no_longer_helps_is_retired(rng):
    timeline = Timeline()
    timeline.readings(np.r_[saw(rng, 37, 1000), rng.normal(0, 1, 20_000).cumsum()])
    assert (periods(timeline)[0], timeline.models[-1]["family"]) == (370, "online")


def test_a_new_period_is_learned_after_a_change_of_regime(rng):
    timeline = Timeline()
    timeline.readings(np.r_[saw(rng, 37, 2000), saw(rng, 53, 3000)])
    assert (periods(timeline)[0], periods(timeline)[-1]) == (370, 530)
    assert errors(timeline)[-500:].mean() < 0.4


@pytest.mark.parametrize("noise", ["normal", "standard_cauchy", "exponential"])
def test_nothing_is_learned_from_noise(noise, rng):
    timeline = Timeline()
    timeline.readings(getattr(rng, noise)(size=30_000))
    assert timeline.loop.learner.core.table.totals["refits"] > 10
    assert not timeline.models


def test_refits_do_not_depend_on_frames_or_on_later_readings(rng):
    values = np.r_[job(rng, 100, 12), saw(rng, 37, 1500)]
    whole, cut, shorter = Timeline(), Timeline(), Timeline()
    whole.readings(values)
    for piece in np.array_split(values, 23):
        cut.readings(piece)
    shorter.readings(values[:1200])
    assert len(whole.models) > len(shorter.models) > 0
    assert (cut.models, cut.gaps) == (whole.models, whole.gaps)
    assert shorter.models == whole.models[: len(shorter.models)]


def test_late_history_joins_the_fit(rng):
    values = saw(rng, 37, 1400)
    timeline = Timeline()
    timeline.reading(values[1000])
    times = START + 10.0 * np.arange(-1000, 0)
    timeline.feed(Frame.of([NAME], 0, times, values[:1000], arrival=START))
    learner = timeline.loop.learner
    points = learner.run(learner.core.history_of(NAME))
    assert points["value"].tolist() == values[:1001].tolist()
    assert np.isnan(points["error"][:1000]).all()
    timeline.now += 10
    timeline.readings(values[1001:])
    assert periods(timeline)[-1:] == [370]


def test_a_counter_is_fitted_by_its_rate(rng):
    timeline = Timeline()
    timeline.readings((5 + saw(rng, 37, 2000)).cumsum(), row_kind=RowKind.COUNTER)
    assert periods(timeline)[-1] == 370


def test_the_focus_queue_goes_first(rng):
    timeline = Timeline(learner={"refit": False})
    timeline.readings({f"plant/{n}/x": rng.normal(size=30) for n in range(5)})
    learner = OfflineLearner(Settings())
    learner.step(Frame.concat(timeline._frames))
    queue = [
        series_name("plant/3", "x"),
        series_name("elsewhere", "x"),
        series_name("plant/1", "x"),
    ]
    assert learner.core.due(queue, 3) == [queue[0], queue[2], series_name("plant/0", "x")]


def test_a_rollback_survives_a_restart_and_holds_off_refits_for_a_week(rng):
    values = saw(rng, 37, 12_000)
    timeline = Timeline()
    timeline.readings(values[:1000], every=120)
    active = versions(timeline).active(NAME)["version"]
    timeline.command({"command": "roll_back", "version": active})
    timeline.restart()
    timeline.readings(values[1000:6000], every=120)
    latest = versions(timeline).of(NAME)[0]
    assert (latest["version"], latest["state"]) == (active, "rolled_back")
    timeline.readings(values[6000:], every=120)
    assert versions(timeline).active(NAME)["version"] > active


def with_sibling(rng, own_load, **settings):
    """One series for 16 days, and then a second beside it for a week."""
    times = START + 900.0 * np.arange(23 * 96)
    sibling = office_load(times) + rng.normal(0, 1, len(times))
    timeline = Timeline(**settings)
    timeline.readings(sibling[: 16 * 96], 900, "site/old/load")
    own = own_load(times[16 * 96 :]) + rng.normal(0, 1, 7 * 96)
    timeline.readings({"site/old/load": sibling[16 * 96 :], "site/new/load": own}, 900)
    return timeline, [model for model in timeline.models if model["room"] == "site/new"]


def test_a_new_series_borrows_its_siblings_week_and_misses_its_first_monday_peak():
    def own_load(times):
        monday_morning = ((times - START) // DAY == 21) & ((times - START) % DAY < DAY / 2)
        return 5 + 2 * office_load(times - monday_morning * DAY)

    warm, models = with_sibling(np.random.default_rng(0), own_load)
    cold, _ = with_sibling(np.random.default_rng(0), own_load, learner={"warm_start": False})
    assert models[0]["details"]["origin"] == {
        "kind": "sibling",
        "room": "site/old",
        "event_type": "load",
    }
    first_days = slice(96, 5 * 96)
    assert (
        errors(warm, "site/new/load")[first_days].mean()
        < 0.85 * errors(cold, "site/new/load")[first_days].mean()
    )
    assert 21 in {seconds(gap) // DAY for gap in warm.gaps if gap["room"] == "site/new"}


def test_a_series_unlike_its_sibling_borrows_nothing(rng):
    _, models = with_sibling(rng, lambda times: 10 * np.sin(times / 9000))
    assert not [model for model in models if model["details"]["origin"]]


@pytest.fixture
def young(rng):
    """Two days of a series with no model, and the true shape of its week."""
    timeline = Timeline()
    times = START + 900.0 * np.arange(7 * 96)
    timeline.readings(office_load(times[:192]) + rng.normal(0, 1, 192), 900)
    shape = {
        "template": (3 * office_load(times)).tolist(),
        "period_seconds": 7 * DAY,
        "origin": START - 450,
    }
    return timeline, shape


def test_a_foreign_model_is_proposed_with_its_origin_and_can_be_withdrawn(young):
    timeline, shape = young
    learner = timeline.loop.learner
    trial, command = learner.run(learner.core.try_foreign(NAME, shape, {"offer": "abc"}))
    assert trial.outcome == "PASS"
    timeline.command(command)
    assert versions(timeline).active(NAME)["origin"] == {"offer": "abc"}
    assert not versions(timeline).withdraw(lambda origin: origin["offer"] == "other")
    for _, withdrawal in versions(timeline).withdraw(lambda origin: origin["offer"] == "abc"):
        timeline.command(withdrawal)
    assert timeline.models[-1]["decision"] == "rolled_back"
    assert versions(timeline).of(NAME)[0]["state"] == "withdrawn"


@pytest.mark.parametrize(
    "change",
    [
        {"template": [float("nan"), 1.0]},
        {"template": [1.0] * (BINS_MAX + 1)},
        {"template": "text"},
        {"template": [0.0, 1e20] * 336, "slack_bins": 16},
        {"origin": START + DAY / 2},
        {"period_seconds": "7"},
        {"slack_bins": 16},
        {"band": 1e9},
    ],
)
def test_a_foreign_model_that_is_malformed_or_would_hide_faults_fails(young, change):
    timeline, shape = young
    learner = timeline.loop.learner
    trial, command = learner.run(learner.core.try_foreign(NAME, shape | change, {}))
    assert (trial.outcome, command) == ("FAIL", None)


@pytest.mark.parametrize("seed", range(12))
def test_no_strange_series_stops_the_learner(seed):
    random = np.random.default_rng(seed)
    count = 700
    steps = [
        np.full(count, 10.0),
        random.exponential(1, count) ** 6,
        random.integers(0, 2, count),
        np.full(count, 1e-5),
    ]
    shapes = [job(random, 50, 14), np.zeros(count), np.arange(count) % 2, saw(random, 7, count)]
    times = START + steps[seed % 4].cumsum()
    values = shapes[(seed + seed // 4) % 4] * [1e28, 1e-300, 1.0][seed % 3]
    timeline = Timeline()
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        timeline.feed(Frame.of([NAME], 0, times, values, row_kind=RowKind.GAUGE))
    totals = timeline.loop.learner.core.table.totals
    assert totals["refits"]
    assert not totals["family_failed"]
