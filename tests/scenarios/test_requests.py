"""What users ask for by name: predictions, hard limits and thresholds."""

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import RowKind
from collective_services.comparator.checks.predictions.check import GRACE_SECONDS
from tests.harness.timeline import START, Timeline


@pytest.mark.parametrize(
    "predicted, actual, options, delta",
    [
        (42.0, 47.5, {}, 0.116),
        (45, 46, {}, None),
        (45, 46, {"tolerance": 0.01}, 0.022),
        (0.0, 0.2, {"abs_tolerance": 0.5}, None),
        (1000, 1001, {"abs_tolerance": 0.5}, 0.001),
        (1000, 1001, {"abs_tolerance": 0.5, "tolerance": 0.01}, None),
        ("open", "shut", {}, 1),
        (True, True, {}, None),
        ([1, 2], [1, 4], {}, 0.25),
        ([0, 2], [0.1, 2], {"abs_tolerance": 0.5}, None),
        (1.0, np.nan, {}, 1),
    ],
)
def test_a_reading_is_held_to_its_prediction(predicted, actual, options, delta):
    timeline = Timeline()
    timeline.predict(predicted, **options)
    timeline.reading(actual)
    timeline.wait(600)
    deltas = [round(gap["delta"], 3) for gap in timeline.gaps if gap["kind"] != "invalid"]
    assert deltas == ([] if delta is None else [delta])


def test_a_prediction_stands_until_it_expires_or_is_replaced():
    timeline = Timeline(rooms={"plant": {"tolerance": 0.5}})
    timeline.predict(10.0, horizon_seconds=600)
    timeline.readings([100.0, 101.0])
    timeline.predict(30.0, horizon_seconds=25)
    timeline.readings([102.0, 103.0, 50.0, 104.0])
    assert [gap["predicted"] for gap in timeline.gaps] == [10, 10, 30, 30]


def test_an_unanswered_prediction_is_one_silent_gap_at_its_deadline():
    timeline = Timeline()
    timeline.predict(42.0, confidence=0.8)
    timeline.predict(42.0, confidence=0.8)
    timeline.wait(59)
    assert timeline.gaps == []
    timeline.wait(2 * GRACE_SECONDS)
    timeline.reading(1.0)
    (gap,) = timeline.gaps
    assert (gap["kind"], gap["ts"], gap["predicted"]) == ("silent", "2026-01-05T00:01:00Z", 42)
    assert timeline.loop.comparator.table.notes == {}


def test_an_outage_extends_a_deadline():
    timeline = Timeline()
    timeline.predict(42.0)
    timeline.wait(1000, outage=True)
    timeline.wait(50)
    assert timeline.gaps == []
    timeline.wait(20)
    assert timeline.kinds == ["silent"]


def test_a_delayed_reading_still_meets_its_prediction():
    timeline = Timeline()
    timeline.predict(42.0)
    timeline.wait(100)
    timeline.reading(99.0, ts=START + 30)
    assert timeline.kinds == ["silent", "mismatch"]


def test_a_limit_holds_from_the_first_reading_and_is_never_learned_away():
    timeline = Timeline(rooms={"plant": {"lower_limit": 0, "upper_limit": 80}})
    timeline.readings([90.0] * 5000)
    assert [(gap["kind"], gap["upper"], gap["delta"]) for gap in timeline.gaps] == [
        ("limit", 80, 1)
    ]
    assert {event["status"] for event in timeline.events if "status" in event} == {"ongoing"}
    timeline.readings([80.0, -1.0])
    assert timeline.kinds.count("limit") == 2


@pytest.mark.parametrize("row_kind, actual", [(RowKind.NUMBER, [1010]), (RowKind.COUNTER, [])])
def test_a_limit_is_on_the_rate_only_if_the_counter_is_declared(row_kind, actual):
    timeline = Timeline(rooms={"plant": {"upper_limit": 1000}})
    timeline.readings(10 * np.arange(200), row_kind=row_kind)
    assert [gap["actual"] for gap in timeline.gaps if gap["kind"] == "limit"] == actual


@pytest.mark.parametrize(
    "room, found",
    [
        ({}, [70, 10]),
        ({"direction": "up"}, [70]),
        ({"direction": "down"}, [10]),
        ({"min_deviation": 30}, [10]),
        ({"sensitivity": 0.05}, []),
    ],
)
def test_a_room_can_narrow_what_counts(room, found, rng):
    values = rng.normal(50, 1, 1000)
    values[[500, 800]] = 70, 10
    timeline = Timeline(rooms={"plant.*.temperature": room})
    timeline.readings(values)
    assert [gap["actual"] for gap in timeline.gaps] == found
