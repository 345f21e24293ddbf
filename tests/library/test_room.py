"""A room and its focus queue."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from collective_ai import (
    FocusQueue,
    GapSeverity,
    GapSignal,
    RoomAddress,
    RoomKind,
    SimulationRoom,
    TMinusEvent,
)
from collective_ai.core.focus import GAPS_MAX
from collective_ai.core.room import OBSERVATIONS_MAX, PREDICTIONS_MAX


@pytest.fixture
def room():
    return SimulationRoom(RoomAddress("plant", ["pump"]))


def test_gaps_are_ranked_and_small_differences_are_not_gaps(room):
    for event_type, predicted, actual in [
        ("a", 80, 92),
        ("b", 45, 46),
        ("c", 12, 15.5),
    ]:
        room.predict(event_type, predicted, 0.9)
        room.observe(event_type, actual)
    assert [gap.prediction.event_type for gap in room.gaps.top()] == ["c", "a"]
    assert room.focus_report().splitlines()[:2] == ["plant/pump", "Focus Queue"]
    summary = room.summary()
    assert (
        summary["lamport"],
        summary["observations"],
        summary["gaps"]["total_gaps"],
    ) == (3, 3, 2)


def test_a_delta_equal_to_the_tolerance_is_no_gap(room):
    room.predict("flow", 45, 1)
    assert room.observe("flow", 50) is None
    assert room.focus_report() == "plant/pump\nNo gaps"


def test_the_newest_prediction_stands_until_it_expires(room):
    for horizon in (300, 100, 200):
        room.predict("flow", horizon, 1, horizon_seconds=horizon)
    now = time.time()
    for at in (0, now, now + 150, now + 250):
        room.observe("flow", 1, at)
    compared = [note.get("predicted_value") for note in room.observations]
    assert compared == [200, 200, 200, None]
    assert room.observations[0]["timestamp"] == 0
    assert room.observations[-1]["predicted"] is False


def test_one_who_is_always_right_gets_no_gap(room):
    for value in range(10):
        room.predict("flow", 2**value, 0.9)
        assert room.observe("flow", 2**value) is None
    assert [outcome["hit"] for outcome in room.outcomes] == [True] * 10


def test_each_predictor_is_judged_and_the_worst_gap_is_returned(room):
    for predictor, value in {"a": 20, "b": 10, "c": 90, "d": 20}.items():
        room.predict("flow", value, 0.9, context={"by": predictor}, predictor=predictor)
    assert room.observe("flow", 10).prediction.predictor == "c"
    assert len({gap.gap_id for gap in room.gaps.gaps}) == 3
    assert [each["context"]["by"] for each in room.outcomes if each["hit"]] == ["b"]


def test_a_curve_an_interval_and_a_probability_settle_once(room):
    now = time.time()
    for step in (1, 2, 3, 4):
        room.predict("flow", step, 0.9, due=now + 100 * step, prediction_id=f"p{step}")
    room.predict("flow", confidence=0.8, lower=0, upper=3, predictor="wide", prediction_id="i")
    room.predict("trip", probability=0.1, prediction_id="t")
    assert [each.predicted_value for each in room.withdraw("flow", "p2")] == [2]
    for at, value in [(0, 3), (1, 9), (100, 1), (101, 9), (200, 9), (400, 9)]:
        room.observe("flow", value, now + at)
    assert room.observe("trip", True).delta == 0.9
    told = " ".join(f"{each['prediction_id']}:{each['outcome']}" for each in room.outcomes)
    assert told == "i:hit p1:hit p3:unanswered p4:miss t:miss"
    assert (room.predictions, room.summary()["predictions"]) == ([], 0)


def test_children_inherit_the_tolerance():
    root = SimulationRoom(RoomAddress("plant", ["line"]), tolerance=0.3)
    seal = root.add_child("pump").add_child("seal", RoomKind.SENSOR)
    assert (str(seal.address), seal.tolerance) == ("plant/line/pump/seal", 0.3)
    assert [root.get_child(path) for path in (["pump", "seal"], [], ["fan"])] == [
        seal,
        root,
        None,
    ]
    assert root.add_child("pump").child_rooms == {"seal": seal}


def test_the_queue_filters_by_whole_segments_and_keeps_ties_in_order(room):
    prediction, queue = room.predict("flow", 1, 1), FocusQueue()
    for name, delta in [("a/bc", 0.6), ("a/b/c", 0.6), ("a/b", 0.9), ("a", 0.2)]:
        queue.add(GapSignal.create(name, prediction, 2, delta))
    assert [gap.room for gap in queue.by_severity()] == ["a/b", "a/bc", "a/b/c"]
    assert [gap.room for gap in queue.by_room("a/b")] == ["a/b", "a/b/c"]
    queue.clear_resolved(gap.gap_id for gap in queue.by_severity(GapSeverity.HIGH))
    assert (len(queue), queue.summary()["high"]) == (3, 0)


@pytest.mark.parametrize(
    ("argument", "call"),
    [
        ("horizon", lambda room: room.predict("flow", 1, 1, horizon_seconds=0)),
        ("horizon", lambda room: room.predict("flow", 1, 1, horizon_seconds="soon")),
        ("confidence", lambda room: room.predict("flow", 1)),
        ("lower", lambda room: room.predict("flow", 1, 1, lower=2, upper=1)),
        ("probability", lambda room: room.predict("flow", probability=2)),
        ("event_type", lambda room: room.observe("", 1)),
        ("timestamp", lambda room: room.observe("flow", 1, math.nan)),
        ("name", lambda room: room.add_child("")),
        ("path", lambda room: room.get_child("pump")),
        ("n must", lambda room: room.gaps.top(-1)),
        ("gap_ids", lambda room: room.gaps.clear_resolved("one-id")),
        ("tolerance", lambda room: SimulationRoom(room.address, tolerance=-1)),
    ],
)
def test_a_bad_argument_is_named(room, argument, call):
    with pytest.raises(ValueError, match=argument):
        call(room)


def test_a_flood_stays_bounded_and_spares_other_event_types(room):
    room.predict("rare", 1, 1, horizon_seconds=3600)
    for step in range(2 * PREDICTIONS_MAX):
        room.predict("busy", 1, 0.5, due=time.time() + 3600 + step)
        room.predict("busy", 1, 0.5)
        room.observe("busy", 2)
    assert len(room.predictions) == room.summary()["predictions"] <= PREDICTIONS_MAX
    assert (len(room.observations), len(room.gaps)) == (OBSERVATIONS_MAX, GAPS_MAX)
    assert room.observe("rare", 5) is room.gaps.top(1)[0]


def test_endless_new_event_types_push_out_the_oldest(room):
    for index in range(PREDICTIONS_MAX + 1):
        room.predict(f"type{index}", 1, 1)
    assert room.observe("type0", 5) is None
    assert room.observe(f"type{PREDICTIONS_MAX - 1}", 5) is not None


def test_threads_lose_nothing(room):
    def work(name):
        for _ in range(500):
            room.predict(name, 1, 1)
            room.observe(name, 2)
        room.summary()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, "abcdefgh"))
    assert room.lamport == len(room.observations) == len(room.gaps) == 4000


def test_a_prediction_keeps_all_that_it_states_and_can_be_withdrawn_by_its_id(room):
    due = time.time() + 100
    first = room.predict("flow", lower=1, upper=3, confidence=0.8, due=due, page=False)
    second = room.predict("flow", probability=0.2, due=due + 1)
    stored = TMinusEvent.from_dict(first.to_dict())
    assert stored == first and stored.options.items() >= {"lower": 1, "due": due}.items()
    assert room.withdraw("flow", second.prediction_id) == [second]
    room.observe("flow", 2, due)
    assert [each["prediction_id"] for each in room.outcomes] == [first.prediction_id] != [None]
