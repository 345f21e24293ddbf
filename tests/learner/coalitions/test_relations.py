"""From readings to coalitions, `relation` gaps and incidents, on the real cores."""

from itertools import pairwise

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.relations.changes import changes, identify
from collective_services.comparator.core import Comparator
from collective_services.peers.hooks.comparator import PeerComparatorHook
from tests.harness.focus.entries import START, FocusDriver, action, gap, news
from tests.harness.simulations import plants
from tests.harness.simulations.pump import FLOW, SPEED, Pump
from tests.harness.timeline import Timeline


def test_a_flow_that_does_not_fit_its_speed_is_named():
    pump = Pump(coalitions={"pages": True})
    assert pump.steps == [("form", ["flow", "power", "speed"])]
    assert not pump.gaps
    pump.run(10, flow_off=-2.0)
    [found] = pump.gaps
    assert (found["kind"], found["event_type"]) == ("relation", "flow")
    assert found["actual"] < found["lower"] < found["predicted"]
    assert found["predicted"] - found["actual"] == pytest.approx(2, abs=0.5)
    pump.run(30, flow_off=-2.0)
    pump.run(40)
    [incident] = pump.pages
    assert incident["outcome"] == "recovered"
    assert "the series that it moves with" in incident["story"]


@pytest.mark.parametrize(
    "settings",
    [
        {"learner": {"refit": False}},
        {"coalitions": {"enabled": False}},
        {"rooms": {"plant": {"direction": "up"}}},
        {"rooms": {"plant": {"min_deviation": 4}}},
        {"rooms": {"plant": {"sensitivity": 0.1}}},
    ],
)
def test_settings_that_keep_a_break_quiet(settings):
    pump = Pump(**settings)
    pump.run(30, flow_off=-2.0)
    assert not pump.gaps
    assert bool(pump.steps) == ("rooms" in settings)


def test_one_odd_reading_is_no_broken_relation():
    pump = Pump()
    pump.run(1, flow_off=500.0)
    pump.run(50)
    assert pump.kinds == ["deviation"]


def test_members_that_move_together_are_one_incident_and_no_broken_relation():
    pump = Pump()
    pump.run(20, load_off=15.0)
    assert {gap["event_type"] for gap in pump.gaps} == {"speed", "flow", "power"}
    assert "relation" not in pump.kinds
    assert len(pump.incidents) == 1
    assert len({e["coalition_id"] for e in pump.events if e["type"] == "gap"}) == 1


@pytest.mark.parametrize(("coalition", "incidents"), [({}, 2), ({"coalition_id": "ab"}, 1)])
def test_a_coalition_groups_its_members_where_a_busy_room_would_not(coalition, incidents):
    driver = FocusDriver()
    for turn in range(1500):
        at, series = START + 61 * turn, f"plant/pump/other{turn % 50}"
        driver.feed(gap(series, at), news("recovered", series, at + 1))
    before = len(driver.incidents)
    driver.feed(gap(SPEED, at + 61, **coalition), gap(FLOW, at + 62, **coalition))
    assert len(driver.incidents) - before == incidents


def test_an_old_break_does_not_hide_a_departure_of_the_whole_machine():
    pump = Pump()
    pump.run(30, flow_off=-2.0)
    pump.run(5, flow_off=-2.0, load_off=15.0)
    assert [len(each["members"]) for each in pump.incidents] == [1, 3]


def test_a_lasting_break_is_not_learned_away_and_its_return_is_seen():
    pump = Pump()
    pump.run(900, flow_off=-2.0)  # The room is reviewed in this time.
    pump.run(40)
    assert (pump.kinds, pump.statuses) == (["relation"], ["settled", "returned"])
    assert len(pump.steps) == 1
    assert not pump.pages


def test_a_past_fault_does_not_hide_the_next():
    pump = Pump()
    pump.run(600)
    for _ in range(2):
        pump.run(100, flow_off=-4.0)
        pump.run(500)  # The room is reviewed in this time.
    assert [each["members"][0]["kind"] for each in pump.incidents] == ["relation"] * 2
    assert len(pump.steps) == 1


def test_an_accepted_break_gives_way_to_a_new_relation():
    pump = Pump()
    pump.run(800)  # so that the next review has seen little of the new relation
    pump.run(30, flow_off=-2.0)
    pump.command({"command": "accept_level", "until": pump.now}, FLOW)
    assert pump.statuses == ["settled"]
    pump.run(9500, flow_off=-2.0)
    assert pump.kinds.count("relation") == 1
    pump.run(30, flow_off=-4.0)
    assert pump.kinds.count("relation") == 2


def test_dismissed_gaps_take_their_series_out_of_the_coalition():
    pump = Pump()
    for _ in range(4):
        pump.run(20, flow_off=-3.0)
        incident_id = pump.incidents[-1]["incident_id"]
        pump.tell_focus(action("dismiss", pump.now, incident_id=incident_id))
        pump.run(60)
    pump.run(1000)
    assert pump.steps[-1] == ("leave", ["power", "speed"])


def test_a_coalition_ends_when_a_member_is_evicted():
    pump = Pump()
    for _ in range(2):
        pump.wait(20 * 86_400)
        pump.run(1, series=(SPEED, FLOW))
    assert pump.steps[-1] == ("dissolve", [])
    assert not pump.loop.comparator.table.sparse["member"].slots.any()


def test_a_coalition_ends_when_its_room_is_handed_over():
    pump = Pump()
    pump.loop.comparator = PeerComparatorHook(pump.loop.comparator, 0)
    pump.command({"command": "handoff", "step": "cut", "id": "h", "order": 1}, room="plant")
    assert pump.steps[-1] == ("dissolve", [])


def test_faults_are_caught_and_named_in_simulated_plants():
    outcomes = [plants.judge(plants.plant(seed, calm_readings=1000), seed) for seed in range(10)]
    assert sum(each.caught for each in outcomes) >= 9
    assert sum(each.named for each in outcomes) >= 8
    assert not any(each.false for each in outcomes)


def test_independent_series_form_no_coalition():
    assert not any(plants.judge(plants.strangers(seed), seed).formed for seed in range(3))


def test_members_may_report_at_different_times_and_beside_other_cadences():
    frame = plants.plant(3, sizes=[3], bystanders=1, calm_readings=1000).frame()
    frame.ts += np.array([0, 12, -12, 0])[frame.series]
    frame.arrival[:] = frame.ts
    is_sent = np.random.default_rng(0).random(len(frame)) > 0.02
    frame = frame.select(is_sent & ((frame.series < 3) | (frame.ts % 300 == 0)))
    timeline = Timeline()
    timeline.feed(frame.select(frame.ts.argsort(kind="stable")))
    first = next(
        e for e in timeline.events if e["type"] == "gap" and e["gap"]["kind"] == "relation"
    )
    assert 0 <= first["time"] - (plants.START + 1000 * 60) < 20 * 60


def test_events_do_not_depend_on_frames_restarts_or_row_numbers():
    rng = np.random.default_rng(0)
    timeline = Timeline()
    timeline.feed(plants.plant(5, sizes=[2, 4], calm_readings=700).frame(rng))
    assert timeline.kinds.count("relation") >= 2
    log, comparator, events = Frame.concat(timeline._frames), Comparator(Settings()), []
    cuts = np.unique([0, *rng.integers(len(log), size=150), len(log)])
    for start, stop in pairwise(cuts):
        events += comparator.step(log.select(slice(start, stop)))
        table, shuffled = comparator.table, SeriesTable.like(comparator.save())
        chosen = rng.random(table.size) < 0.5
        shuffled.absorb(table.export(chosen, with_totals=True))
        shuffled.absorb(table.export(~chosen))
        comparator = Comparator(Settings(), shuffled.save())
    assert events == timeline.events


def test_changes_lead_from_each_division_to_the_next():
    rng, live, seen = np.random.default_rng(0), {}, set()
    for time in range(300):
        homes = rng.integers(rng.integers(1, 5), size=7)
        blocks = [[f"s{each}" for each in (homes == home).nonzero()[0]] for home in set(homes)]
        relations = [
            {"members": [{"event_type": each} for each in block], "readings": 9, "explained": 0.9}
            for block in blocks
            if len(block) > 1
        ]
        new = identify("room", live, relations, time)
        for change in list(changes(dict(live), new, {"time": time, "policy": "prune"})):
            assert (change["coalition_id"] in live) == (change["change"] != "form")
            live[change["coalition_id"]] = change["members"]
            live = {
                key: each for key, each in live.items() if each and key not in change["absorbed"]
            }
            grouped = [member for members in live.values() for member in members]
            assert len(grouped) == len(set(grouped))
            seen.add(change["change"])
        assert live == {
            k: [member["event_type"] for member in r["members"]] for k, r in new.items()
        }
    assert seen == {"form", "join", "leave", "merge", "dissolve"}
