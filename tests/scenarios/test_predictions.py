"""Predictions as records: each is judged on its own, and its outcome is published."""

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.state.eviction import IDLE_SECONDS_MAX
from collective_services.comparator.checks.predictions import check
from tests.harness.timeline import SERIES, START, Timeline, name_of


def told(timeline, key="prediction_id"):
    return " ".join(f"{each[key]}:{each['outcome']}" for each in timeline.outcomes)


def test_one_who_is_always_right_gets_no_gap():
    timeline = Timeline()
    for step in range(10):
        timeline.predict(10.0 + 5 * step, predictor="oracle")
        timeline.readings([10.0 + 5 * step], every=1)
    timeline.wait(3)
    assert timeline.gaps == []
    assert told(timeline, "predictor") == " ".join(["oracle:hit"] * 10)
    assert len({each["prediction_id"] for each in timeline.outcomes}) == 10


def test_each_predictor_is_judged_and_named():
    timeline = Timeline()
    for predictor, value in {"a": 50.0, "b": 10.0, "c": 90.0}.items():
        timeline.predict(value, predictor=predictor, prediction_id=predictor, context={"v": value})
    timeline.reading(10.0)
    assert told(timeline) == "a:miss b:hit c:miss"
    named = [(gap["predictor"], gap["prediction_id"], gap["context"]) for gap in timeline.gaps]
    assert named == [("a", "a", {"v": 50}), ("c", "c", {"v": 90})]
    first, second = (gap["gap_id"] for gap in timeline.gaps)
    assert [each["gap_id"] for each in timeline.outcomes] == [first, None, second]
    assert 'The prediction was made by "c".' in timeline.pages[0]["story"]


def test_a_curve_is_settled_point_by_point_through_jitter_a_hole_and_a_restart():
    timeline = Timeline()
    timeline.readings([5.0] * 20)
    start = timeline.now
    for step in range(1, 6):
        timeline.predict(5.0, due=start + 10 * step, prediction_id=str(step))
    timeline.predict(6.0, due=start + 50, prediction_id="revised")
    for seconds in (0, 9.5, 20.5, 40, 50, 60):
        timeline.now = start + seconds
        timeline.reading(5.0)
        timeline.restart()
    assert told(timeline) == "1:hit 2:hit 3:unanswered 4:hit revised:miss"
    assert timeline.kinds == ["mismatch"]
    assert timeline.loop.comparator.table.notes == {}


@pytest.mark.parametrize(
    "statement, actual, outcome, delta",
    [
        ({"lower": 1, "upper": 3}, 3.0, "hit", 0.333),
        ({"lower": 1, "upper": 3}, 4.0, "miss", 0.5),
        ({"lower": 1, "upper": 3}, "off", "miss", 1),
        ({"lower": 3}, 1.5, "miss", 0.5),
        ({"upper": 3}, -9.0, "hit", 0),
        ({"upper": 3}, 4.0, "miss", 0.25),
        ({"probability": 0.8}, True, "hit", 0.2),
        ({"probability": 0.8}, 0.0, "miss", 0.8),
        ({"probability": 0.1}, 3.0, "miss", 0.9),
        ({"probability": 0.1, "value": "failed"}, "passed", "hit", 0.1),
        ({"probability": 0.7, "lower": 80}, 81.0, "hit", 0.3),
    ],
)
def test_an_interval_or_a_probability_settles_once(statement, actual, outcome, delta):
    timeline = Timeline()
    timeline.predict(**statement)
    timeline.readings([np.nan, actual, actual])
    assert [(each["outcome"], round(each["delta"], 3)) for each in timeline.outcomes] == [
        (outcome, delta)
    ]


@pytest.mark.parametrize(
    "statement, kinds",
    [
        ({"value": 5.0, "page": False}, ["mismatch"]),
        ({"value": 5.0, "confidence": 0.3}, ["mismatch"]),
        ({"value": 5.0, "probability": 0.6, "confidence": None}, ["mismatch"]),
        ({"value": 5.0, "due": START, "in_curve": True}, ["mismatch"]),
        ({"value": 5.0, "due": START, "page": False, "in_curve": True}, []),
    ],
)
def test_a_miss_that_may_not_page_opens_no_incident(statement, kinds):
    timeline = Timeline()
    timeline.predict(**statement)
    timeline.reading(50.0)
    timeline.wait(600)
    assert (told(timeline, "predictor"), timeline.kinds) == ("anonymous:miss", kinds)
    assert timeline.incidents == []


@pytest.mark.parametrize(
    "statement, actual, words",
    [
        ({"value": 5.0, "due": START, "in_curve": True, "page": True}, 9.0, "a prediction of 5"),
        ({"probability": 0.1}, True, "read true, against a prediction of something else"),
        ({"lower": 3}, 1.0, "read 1, against a prediction of at least 3"),
        ({"upper": 3}, None, "no reading by the deadline of the prediction at most 3"),
    ],
)
def test_a_page_says_what_was_expected(statement, actual, words):
    timeline = Timeline()
    timeline.predict(**statement)
    timeline.wait(100) if actual is None else timeline.reading(actual)
    assert timeline.pages[0]["headline"].endswith(words)


def test_an_invalid_reading_is_a_gap_but_no_mark_against_the_predictor():
    timeline = Timeline()
    timeline.predict(5.0)
    timeline.readings([np.nan, 5.0])
    assert told(timeline, "predictor") == "anonymous:unanswered anonymous:hit"
    assert sorted(timeline.kinds) == ["invalid", "mismatch"]


def test_without_a_reading_each_is_unanswered_once():
    timeline = Timeline()
    timeline.predict(5.0, due=START + 100, predictor="value")
    timeline.predict(probability=0.9, due=START + 100, predictor="odds")
    timeline.wait(150)
    assert timeline.outcomes == []
    timeline.wait(20)
    timeline.reading(5.0, ts=START + 100)
    assert told(timeline, "predictor") == "odds:unanswered value:unanswered"
    assert [(gap["kind"], gap["predictor"]) for gap in timeline.gaps] == [("silent", "value")]


def test_a_sender_that_lags_is_waited_for():
    timeline = Timeline()
    for step in range(60):
        if step == 30:
            timeline.predict(5.0, due=timeline.now - 100, prediction_id="lagging")
        timeline.reading(5.0, ts=timeline.now - 300)
        timeline.wait(10)
    assert told(timeline) == "lagging:hit"


def test_a_predictor_withdraws_only_its_own():
    timeline = Timeline()
    for predictor in "ab":
        for step in (1, 2, 3):
            timeline.predict(5.0, due=START + step, predictor=predictor, prediction_id=f"p{step}")
    timeline.predict(withdraw=True, predictor="a", prediction_id="p1")
    timeline.predict(withdraw=True, predictor="a", due=START + 3)
    timeline.predict(withdraw=True, predictor="b")
    timeline.predict(withdraw=True, series="plant/unknown/series")
    timeline.readings([5.0] * 5, every=1)
    assert (told(timeline), told(timeline, "predictor")) == ("p2:hit", "a:hit")


def test_what_is_already_known_cannot_be_predicted():
    timeline = Timeline()
    timeline.readings([5.0, 6.0])
    timeline.predict(6.0, due=START + 10, prediction_id="hindsight")
    timeline.readings([6.0])
    assert told(timeline) == "hindsight:refused"
    assert timeline.loop.focus.track_records.by_predictor == {}


def test_limits_refuse_the_newcomer_and_space_comes_back(monkeypatch):
    for name, limit in {"PREDICTOR_MAX": 2, "SERIES_MAX": 3, "PARTITION_MAX": 4}.items():
        monkeypatch.setattr(check, name, limit)
    timeline = Timeline()
    for name in ("a1", "a2", "a3", "a2", "b1", "b2"):
        timeline.predict(5.0, due=START + int(name[1]), predictor=name[0], prediction_id=name)
    timeline.restart()
    timeline.predict(5.0, "plant/fan/speed", prediction_id="large", context={"a": "x" * 500})
    timeline.predict(5.0, "plant/fan/speed", prediction_id="c1")
    timeline.predict(5.0, "plant/fan/heat", prediction_id="c2")
    timeline.wait()
    assert told(timeline) == "a3:refused b2:refused large:refused c2:refused"
    assert timeline.outcomes[1]["reason"] == "a series may have 3 open predictions"
    assert timeline.events[-1]["totals"]["predictions_refused"] == 4
    timeline.reading(5.0, ts=START + 1)
    timeline.predict(5.0, "plant/fan/heat", prediction_id="c2")
    assert told(timeline).endswith("c2:refused a1:hit b1:hit")


def test_an_evicted_series_leaves_no_prediction_without_an_outcome():
    timeline = Timeline()
    timeline.predict(5.0, due=START + 3 * IDLE_SECONDS_MAX)
    timeline.wait(2 * IDLE_SECONDS_MAX)
    assert [each["reason"] for each in timeline.outcomes] == ["the series was evicted"]
    assert timeline.loop.comparator.table.notes == {}


def test_a_due_time_is_corrected_with_its_senders_clock():
    timeline = Timeline()
    for step in range(60):
        ts = timeline.now - 3600 * (step >= 30)
        timeline.reading(float(step % 7), ts=ts, row_kind=RowKind.GAUGE)
        if step == 50:
            statement = {"predicted_value": float(53 % 7), "confidence": 1.0, "due": ts + 30}
            statement |= {"ts": ts, "horizon_seconds": 60.0}
            timeline._row(name_of(SERIES), statement, RowKind.PREDICTION, ts)
        timeline.now += 10
    assert told(timeline, "predictor") == "anonymous:hit"
