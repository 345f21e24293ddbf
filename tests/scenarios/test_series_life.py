"""A series' life: shifts, model versions, retirement and eviction."""

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.predictor.core import Predictor
from tests.harness.timeline import SERIES, START, Timeline, name_of


def of_type(timeline, kind):
    return [event for event in timeline.events if event["type"] == kind]


def endings(timeline):
    return [
        each["status"] for each in of_type(timeline, "departure") if each["status"] != "ongoing"
    ]


@pytest.fixture
def shifted(rng):
    timeline = Timeline()
    timeline.readings(np.r_[rng.normal(60, 1, 1000), rng.normal(95, 1, 10)])
    return timeline


def test_a_shift_settles_and_its_way_back_is_not_a_new_problem(shifted, rng):
    shifted.readings(np.r_[rng.normal(95, 1, 2000), 130, rng.normal(95, 1, 100)])
    assert endings(shifted) == ["settled", "recovered"]
    shifted.readings(rng.normal(60, 1, 100))
    assert "returned" in endings(shifted)
    assert len([gap for gap in of_type(shifted, "gap") if not gap["returning"]]) == 2


def test_an_accepted_level_is_normal_at_once(shifted, rng):
    shifted.command({"command": "accept_level", "until": START})
    assert endings(shifted) == []
    for _ in range(2):
        shifted.command({"command": "accept_level", "until": shifted.now})
    shifted.readings(rng.normal(95, 1, 500))
    assert (endings(shifted), len(shifted.gaps)) == (["settled"], 1)


def test_an_accepted_state_is_usual():
    timeline = Timeline()
    timeline.readings(["idle", "running"] * 30 + ["manual"])
    timeline.command({"command": "accept_level", "until": timeline.now})
    timeline.readings(["manual", "idle", "manual", "fault"])
    assert [gap["actual"] for gap in timeline.gaps] == ["manual", "fault"]
    assert timeline.gaps[-1]["predicted"] == ["idle", "running", "manual"]


def test_a_stale_series_is_not_waited_for_and_keeps_what_it_learned(rng):
    timeline = Timeline()
    timeline.readings(rng.normal(50, 1, 300))
    timeline.stale()
    timeline.wait(3600)
    assert timeline.gaps == []
    assert [event["by"] for event in of_type(timeline, "retired")] == ["source"]
    timeline.readings([50.0, 90.0])
    assert timeline.kinds == ["deviation"]


def test_a_fault_that_outlasts_a_stale_marker_is_told_again():
    timeline = Timeline(rooms={"plant": {"upper_limit": 1}})
    timeline.readings([2.0] * 20)
    timeline.stale()
    timeline.readings([2.0])
    assert timeline.kinds == ["limit", "limit"]


def test_the_latest_word_on_retirement_decides(rng):
    timeline = Timeline()
    retire, unretire = (
        {"command": "retire", "issued_at": 1},
        {"command": "unretire", "issued_at": 2},
    )
    timeline.readings({SERIES: rng.normal(50, 1, 300), "plant/pumps/x": rng.normal(50, 1, 300)})
    timeline.command(retire, room="plant/pump")
    timeline.restart()
    timeline.readings([90.0, np.nan, 50.0])
    timeline.wait(600)
    assert [gap["room"] for gap in timeline.gaps] == ["plant/pumps"]
    for command in (unretire, retire):
        timeline.command(command, room="plant/pump")
    timeline.readings([50.0, np.nan])
    assert timeline.kinds[-1] == "invalid"


SHAPE = np.random.default_rng(0).normal(0, 10, 37)


def offer(version, error=1.0, **model):
    model = {"template": SHAPE.tolist(), "period_seconds": 370.0, "origin": START - 5} | model
    backtest = {"error": error, "incumbent_error": 2.0}
    return {
        "command": "propose_model",
        "version": version,
        "family": "x",
        "model": model,
    } | backtest


def error_over_cycles(timeline, rng):
    timeline.readings(np.tile(SHAPE, 10) + rng.normal(0, 0.1, 370))
    forecasts = timeline.forecasts()[-37:]
    return np.abs(forecasts["observed"] - forecasts["predicted"]).mean()


def test_a_better_model_is_used_until_it_is_rolled_back(rng):
    timeline = Timeline(learner={"refit": False})
    online_error = error_over_cycles(timeline, rng)
    timeline.command(offer(1))
    assert error_over_cycles(timeline, rng) < online_error / 5
    timeline.command(offer(2, template=[0.0]))
    timeline.restart()
    timeline.command({"command": "roll_back", "version": 2})
    assert error_over_cycles(timeline, rng) < online_error / 5
    timeline.command({"command": "roll_back", "version": 1})
    assert error_over_cycles(timeline, rng) > online_error / 2


def test_each_decision_on_a_model_is_told_once():
    timeline = Timeline()
    timeline.readings([1.0])
    roll_back = {"command": "roll_back", "version": 3}
    commands = offer(1, 2.0), offer(2, slack_bins=-1), offer(3), offer(2), roll_back, offer(3)
    for command in commands:
        timeline.command(command)
        timeline.command(command)
    notices = [event["notice"] for event in of_type(timeline, "notice")]
    assert [(each["decision"], each["version"], each["active_version"]) for each in notices] == [
        ("rejected", 1, 0),
        ("rejected", 2, 0),
        ("adopted", 3, 3),
        ("rolled_back", 3, 0),
    ]


def test_a_flood_of_one_off_series_is_bounded_named_and_harmless(rng):
    settings = {"partitions": 1, "limits": {"series_per_partition": 2000}}
    timeline = Timeline(**settings, rooms={"plant.*.x": {"upper_limit": 1000}})
    steady = [f"plant/{number}/x" for number in range(100)]
    for wave in range(20):
        timeline.readings({name: rng.normal(50, 1, 10) for name in steady})
        names = [series_name(f"shop/orders/{wave}-{number}", "x") for number in range(3000)]
        timeline.feed(Frame.of(names, np.arange(3000), timeline.now, np.ones(3000)))
        timeline.wait()
    progress = of_type(timeline, "progress")
    assert max(each["series"] for each in progress) == 2000
    assert {each["flooding_room"] for each in progress} - {None} == {"shop/orders"}
    assert progress[-1]["totals"]["evicted"] > 10_000
    assert progress[-1]["readings"] + progress[-1]["totals"]["refused"] == 20 * 4000
    timeline.reading(2000.0, steady[-1])
    assert [gap["kind"] for gap in timeline.gaps if gap["actual"] == 2000] == ["limit", "deviation"]


def test_an_evicted_series_takes_its_trouble_with_it():
    timeline = Timeline()
    timeline.readings([np.nan])
    timeline.wait(40 * 86400)
    assert [event["by"] for event in of_type(timeline, "retired")] == ["eviction"]


def test_readings_are_counted_by_room_even_if_their_series_are_evicted():
    settings = Settings()
    predictor, comparator = Predictor(settings), Comparator(settings, room_label=str.upper)
    names = [series_name("a", "x"), series_name("a", "y"), series_name("b", "x")]
    late = START + 40 * 86400
    for frame in (
        Frame.of(names, [0, 1, 2], START, [1, 2, 3]),
        Frame.tick(late),
        Frame.of(names, 2, late, 1),
    ):
        comparator.step(predictor.step(frame))
    assert comparator.take_room_counts() == {"A": 2, "B": 2}
    assert comparator.take_room_counts() == {}


def test_forecasts_are_offered_ahead_and_for_the_rooms_that_ask(rng):
    predictor = Predictor(Settings(rooms={"plant.pump": {"forecasts": True}}))
    names, times = [name_of(SERIES), name_of("plant/fan/x")], START + 10 * np.arange(200)
    stepped = predictor.step(Frame.of(names, np.arange(200) % 2, times, rng.normal(50, 1, 200)))
    assert [each["room"] for each in predictor.forecasts_to_publish(stepped)] == [
        "plant/pump"
    ] * 100
    ahead = predictor.forecast(names[1], 10)
    assert ahead["ts"] == "2026-01-05T00:33:20Z"
    assert 40 < ahead["lower"] < 50 < ahead["upper"] < 60
    assert predictor.forecast(name_of("plant/none/x"), 10) is None


@pytest.mark.parametrize("noise", [0, 0.02, 0.1])
@pytest.mark.parametrize("readings_modelled", [300, 6000])
def test_a_change_of_model_is_no_change_in_the_series(noise, readings_modelled, rng):
    timeline, cycle = Timeline(learner={"refit": False}), 20 + np.arange(10) * 7 % 10 / 10

    def run(count):
        timeline.readings(np.resize(cycle, count) + rng.normal(0, noise, count))

    run(300)
    timeline.command(offer(1, template=cycle.tolist(), period_seconds=100.0, origin=START - 5))
    run(readings_modelled)
    timeline.command({"command": "roll_back", "version": 1})
    run(1000)
    forecasts = timeline.forecasts()
    errors = abs(forecasts["observed"] - forecasts["predicted"])
    assert errors[-1100:-1000].mean() < errors[-100:].mean() / 2
    timeline.readings([90.0])
    assert [gap["actual"] for gap in timeline.gaps] == [90]
