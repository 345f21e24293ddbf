"""Scores, trust and the consensus, from predictions that go through the whole loop."""

from statistics import fmean, median

import numpy as np
import pytest

from collective_services.focus.predictors import records
from collective_services.focus.predictors.consensus import consensus_of
from collective_services.focus.predictors.scores import full_record, ranking
from tests.harness.simulations import agents
from tests.harness.timeline import SERIES, START, Timeline, name_of


def ranked(timeline, room=""):
    return ranking(timeline.loop.focus.track_records, room, timeline.now)


def record_of(timeline, predictor, room=""):
    return full_record(timeline.loop.focus.track_records, predictor, room, timeline.now)


def consensus(timeline, due=None):
    found = timeline.loop.comparator.open_predictions(name_of(SERIES), due)
    known = timeline.loop.focus.track_records
    return consensus_of(found, known, "plant/pump", "temperature", timeline.now)


@pytest.mark.parametrize("ask", [agents.interval, agents.chance_of_positive])
def test_five_agents_are_ranked_by_their_skill_and_their_consensus_beats_the_median(ask):
    timeline, errors = Timeline(), {name: [] for name in (*agents.NOISE, "consensus")}
    for number, (value, beliefs) in enumerate(agents.questions(seed=1)):
        for name, belief in beliefs.items():
            timeline.predict(predictor=name, due=timeline.now, page=False, **ask(belief))
        pooled = consensus(timeline)
        for each in (*pooled["predictions"], pooled | {"predictor": "consensus"}):
            is_value = each["probability"] is None
            error = (
                each["predicted_value"] - value if is_value else each["probability"] - (value > 0)
            )
            errors[each["predictor"]].append(error**2)
        timeline.readings([value])
        if number == 100:
            timeline.restart()
    scores = ranked(timeline)
    assert [(s["predictor"], s["settled"]) for s in scores] == [(n, 200) for n in agents.NOISE]
    assert [s["calibration"] for s in scores] == ["calibrated"] * 4 + ["overconfident"]
    assert [s["skill"] for s in scores] == sorted((s["skill"] for s in scores), reverse=True)
    assert fmean(errors.pop("consensus")) < median(map(fmean, errors.values()))


def test_scores_are_their_formulas():
    timeline = Timeline()
    for actual in (2.0, 7.0):
        timeline.predict(lower=1, upper=5, confidence=0.8, predictor="a", context={"at": actual})
        timeline.predict(probability=0.9, lower=5, predictor="b")
        timeline.readings([actual])
    a, b = record_of(timeline, "a"), record_of(timeline, "b")
    assert (a["hit_rate"], a["bias"]) == (0.5, (1 - 4) / 2)
    assert a["brier"] == pytest.approx((0.2**2 + 0.8**2) / 2)
    assert a["interval_score"] == pytest.approx((4 + 4 + 2 / 0.2 * 2) / 2)
    assert a["skill"] == pytest.approx(1 - 4 / (7 - timeline.forecasts()["predicted"][1]))
    assert [each["context"] for each in a["worst_gaps"]] == [{"at": 7}]
    assert (b["brier"], b["bias"]) == pytest.approx(((0.9**2 + 0.1**2) / 2, 0.4))


def test_skill_is_against_what_the_built_in_model_said_as_far_ahead():
    timeline, walk = Timeline(), np.random.default_rng(0).normal(0, 1, 800).cumsum() + 500
    timeline.readings(walk[:400])
    for start in range(400, 800, 20):
        same = timeline.loop.predictor.forecast(name_of(SERIES), 200)["predicted"]
        timeline.predict(same, due=timeline.now + 190, predictor="copy")
        timeline.readings(walk[start : start + 20])
    record = record_of(timeline, "copy")
    assert (record["settled"], record["skill"]) == (20, pytest.approx(0, abs=1e-3))


def test_a_record_is_kept_by_subtree():
    timeline = Timeline()
    for series, actual in {"a/x/heat": 5.0, "a/y/z/heat": 9.0, "ab/heat": 9.0}.items():
        timeline.predict(5.0, series, predictor="p")
        timeline.reading(actual, series)
    assert [ranked(timeline, room)[0]["settled"] for room in ("", "a", "a/y")] == [3, 2, 1]
    within = record_of(timeline, "p", "a")
    assert [(s["room"], s["hit_rate"]) for s in within["subtrees"]] == [("a/x", 1), ("a/y", 0)]
    assert [each["room"] for each in within["worst_gaps"]] == ["a/y/z"]
    assert ranked(timeline, "b") == []


def test_neither_a_wide_interval_nor_low_confidence_earns_the_trust_of_being_right():
    timeline = Timeline()
    for value in np.random.default_rng(0).normal(50, 1, 60).tolist():
        timeline.predict(value, predictor="right")
        timeline.predict(lower=0, upper=1000, confidence=0.99, predictor="wide")
        timeline.predict(0.0, confidence=0, predictor="modest")
        timeline.readings([value])
    trust = {each["predictor"]: each["trust"] for each in ranked(timeline)}
    assert trust["right"] > 0.85 > 0.55 > trust["wide"] > 0.2 > trust["modest"]


def test_wild_numbers_spoil_no_score_no_checkpoint_and_no_consensus():
    timeline = Timeline()
    for value in (1.0, 2.0, 3.0):
        for predictor, said in {"a": 10.0, "b": 11.0, "c": 12.0, "wild": -1.7e308}.items():
            timeline.predict(said, predictor=predictor, lower=-1.7e308, upper=1.7e308, confidence=1)
        assert 5 < consensus(timeline)["predicted_value"] < 12
        timeline.readings([value])
        timeline.restart()
    assert record_of(timeline, "wild")["skill"] == -100


def test_the_consensus_on_a_state_is_a_vote_among_answers_for_one_time():
    timeline = Timeline()
    for predictor, state in {"a": "open", "b": "shut", "c": "shut", "d": 3.0}.items():
        timeline.predict(state, predictor=predictor, due=START + 60)
    timeline.predict("open", predictor="a", due=START + 120)
    assert consensus(timeline)["predicted_value"] == "shut"
    assert consensus(timeline, START + 120)["predicted_value"] == "open"


def test_predictors_and_their_rooms_are_bounded(monkeypatch):
    monkeypatch.setattr(records, "PREDICTORS_MAX", 2)
    monkeypatch.setattr(records, "ROOMS_MAX", 4)
    timeline = Timeline()

    def settle(predictor, series=SERIES):
        timeline.predict(lower=0, series=series, predictor=predictor)
        timeline.readings([1.0], series=series)

    for predictor in "abc":
        settle(predictor)
    for number in range(9):
        settle("a", f"quiz/q{number}/answer")
    known = timeline.loop.focus.track_records
    assert (list(known.by_predictor), known.untracked) == (["b", "a"], 1)
    assert list(known.by_predictor["a"].rooms) == ["plant/pump", "quiz/q0", "quiz"]
    assert record_of(timeline, "a", "quiz")["settled"] == 9
    timeline.wait(records.IDLE_SECONDS_MIN)
    settle("c")
    assert list(known.by_predictor) == ["a", "c"]
