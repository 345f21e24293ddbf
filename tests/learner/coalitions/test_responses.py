"""Relations that lag or curve, and those that a user declares."""

from itertools import pairwise

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from tests.harness.simulations import machines, plants
from tests.harness.simulations.pump import Pump
from tests.harness.timeline import Timeline

CALM_READINGS = 2100


def oven_frame(seed=0):
    return machines.plant(seed, machines.oven, CALM_READINGS).frame()


def relation_gaps(timeline):
    """Each one's reading number and series."""
    return [
        ((event["time"] - plants.START) // plants.CADENCE_SECONDS, event["gap"]["event_type"])
        for event in timeline.events
        if event["type"] == "gap" and event["gap"]["kind"] == "relation"
    ]


def causes(timeline):
    notices = [event["notice"] for event in timeline.events if event["type"] == "notice"]
    return {tuple(n["members"]): n["cause"] for n in notices if n["notice"] == "coalition"}


@pytest.mark.parametrize("kinds", [machines.LAGGED, machines.CURVED], ids=["lagged", "curved"])
def test_a_break_that_stays_in_range_is_caught(kinds):
    rooms = [machines.plant(seed, each, CALM_READINGS) for seed, each in enumerate(2 * kinds)]
    assert sum(plants.judge(room).related for room in rooms) >= 8


def test_unrelated_machines_give_no_relation_gap():
    assert not any(plants.judge(machines.strangers(seed)).false for seed in range(2))


def test_a_lag_survives_lost_readings_and_an_outage():
    frame, timeline = oven_frame(), Timeline()
    step = (frame.ts - plants.START) // plants.CADENCE_SECONDS
    is_sent = np.random.default_rng(0).random(len(frame)) > 0.01
    timeline.feed(frame.select(is_sent & (np.abs(step - 1200) > 20) & (np.abs(step - 2000) > 20)))
    at, series = relation_gaps(timeline)[0]
    assert (series, 0 <= at - CALM_READINGS < plants.CAUGHT_WITHIN) == ("s1", True)


def test_a_lag_does_not_depend_on_frames_or_restarts():
    timeline = Timeline()
    timeline.feed(oven_frame())
    assert relation_gaps(timeline)
    log, comparator, events = Frame.concat(timeline._frames), Comparator(Settings()), []
    for start, stop in pairwise([*range(0, len(log), 97), len(log)]):
        events += comparator.step(log.select(slice(start, stop)))
        comparator = Comparator(Settings(), comparator.save())
    assert events == timeline.events


def test_a_declared_relation_pages_if_its_break_lasts():
    pump = Pump(rooms={"plant": {"together": ["speed", "flow"]}}, coalitions={"enabled": False})
    assert pump.steps == [("form", ["flow", "speed"])]
    assert "the settings declare them" in causes(pump)["flow", "speed"]
    pump.run(4, flow_off=-2.0)
    assert (pump.kinds, pump.pages) == (["relation"], [])
    pump.run(36, flow_off=-2.0)
    assert len(pump.pages) == 1
    pump.run(128, flow_off=-2.0)
    assert "stayed broken. It stays open until the relation holds" in pump.pages[0]["story"]


def test_a_declared_relation_may_have_a_shape_that_no_search_finds():
    """Efficiency peaks at the middle of the range, so it is not correlated with flow."""

    def efficiency(rng, steps):
        flow = np.tanh(plants.wandering(rng, steps, 10))
        return [flow, 1 - flow**2]

    room, declared = machines.plant(0, efficiency), {"plant": {"together": ["s0", "s1"]}}
    assert not plants.judge(room).formed
    outcome = plants.judge(room, rooms=declared)
    assert (outcome.named, outcome.false) == (1, 0)


def test_declared_series_that_predict_nothing_give_no_gap_and_absent_ones_are_passed_over():
    groups = [["s0", "s4", "s2", "elsewhere"], ["s1", "s5"]]
    timeline = Timeline(rooms={"plant": {"together": groups}})
    timeline.feed(plants.strangers(0).frame())
    assert set(causes(timeline)) == {("s0", "s2", "s4"), ("s1", "s5")}
    assert not relation_gaps(timeline)


@pytest.mark.parametrize(
    ("together", "message"),
    [
        (["speed", "pump2/flow"], "names another room"),
        ([["a", "b"], ["b", "c"]], "named twice"),
        (["speed"], "2 to 8 series"),
    ],
)
def test_a_group_that_cannot_be_judged_is_refused(together, message):
    with pytest.raises(ValueError, match=message):
        Settings(rooms={"plant": {"together": together}})


def test_a_slash_in_an_event_type_can_be_escaped():
    settings = Settings(rooms={"plant": {"together": ["speed", "flow m3%2Fh"]}})
    assert settings.relation_pages("plant/pump", "flow m3/h")
    assert not settings.relation_pages("plant/pump", "power")
