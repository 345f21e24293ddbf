"""What a plant engineer sets: switches, trip bits, limits while off, names, units and scales."""

import pytest

from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.display import display_of
from tests.harness.timeline import SERIES, Timeline

POWER, TRIP = "plant/pump/power", "plant/pump/trip"
OFF_WHEN = {"off_when": {"field": "power", "equals": False}}


def pump(**rule):
    return Timeline(rooms={"plant.pump": rule})


def off_warnings(timeline):
    return timeline.loop.comparator.off_rules.warnings()


@pytest.mark.parametrize("equals", [False, 0, "OFF", "off"])
@pytest.mark.parametrize(("on", "off"), [("ON", "OFF"), (1, 0), (True, False), ("True", "False")])
def test_the_spellings_of_a_switch_match_each_other(equals, on, off):
    rule = {"off_when": {"field": "power", "equals": equals}, "lower_limit": 10}
    timeline = Timeline(rooms={SERIES: rule})
    timeline.readings({POWER: [on, off, off], SERIES: [50, 0, 0]})
    assert timeline.kinds == off_warnings(timeline) == []
    timeline.readings({POWER: [on], SERIES: [0]})
    assert timeline.kinds == ["limit"]


def test_an_off_rule_that_never_matches_is_reported_until_it_does():
    timeline = pump(off_when={"field": "power", "equals": "stopped"})
    timeline.readings({POWER: ["RUN"] * 40, SERIES: [50] * 40})
    assert off_warnings(timeline) == []
    timeline.readings({POWER: ["HALT"], "plant/pump/new": [1]})
    (warning,) = off_warnings(timeline)
    assert all(part in warning for part in ("plant/pump", "'power'", "'stopped'"))
    timeline.readings({POWER: ["stopped", "RUN"]})
    assert off_warnings(timeline) == []


def test_an_off_rule_whose_field_no_room_has_is_reported():
    timeline = Timeline(rooms={"plant": OFF_WHEN})
    timeline.readings({SERIES: [50] * 40, "plant/roof/wind": [3] * 40})
    assert off_warnings(timeline) == [
        "off_when never matches in plant/pump, which has no series 'power'"
    ]
    timeline.readings({POWER: [True]})
    assert off_warnings(timeline) == []


@pytest.mark.parametrize(("clear", "tripped"), [(False, True), (0, 1), ("OFF", "ON")])
def test_a_trip_bit_pages_although_it_stops_its_machine(clear, tripped):
    timeline = Timeline(rooms={"plant.pump": OFF_WHEN, "plant.pump.trip": {"alarm_values": True}})
    timeline.readings({POWER: [True, False], TRIP: [clear, tripped]})
    (page,) = timeline.pages
    assert page["headline"].endswith("which is one of its alarm values")
    assert (timeline.gaps[0]["actual"], page["state"]) == (tripped, "open")
    timeline.readings({TRIP: [clear]})
    timeline.wait(600)
    assert [page["outcome"] for page in timeline.pages] == ["recovered"]


@pytest.mark.parametrize(("holds", "kinds"), [(True, ["limit"]), (False, [])])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_limit_holds_while_off_if_told(holds, kinds, is_late):
    timeline = pump(**OFF_WHEN, upper_limit=90, limits_while_off=holds, invalid_values=32767)
    timeline.readings({POWER: [False] * 3, SERIES: [20, 32767, 20]})
    timeline.reading(500, row_kind=RowKind.INVALID)
    assert timeline.kinds == []
    timeline.reading(95, ts=timeline.now + (-15 if is_late else 1))
    assert timeline.kinds == kinds


NAMED = {
    "plant": {"scale": 0.1},
    "plant.pump": {"name": "Feed pump"},
    "plant.*.temperature": {"name": "Bearing", "unit": "°C", "upper_limit": 900},
}


def test_an_incident_is_told_in_the_given_names_unit_and_scale():
    timeline = Timeline(rooms=NAMED)
    timeline.readings([612, 953])
    timeline.restart()
    (page,) = timeline.pages
    assert "Bearing in plant/Feed pump read 95.3 °C, past its upper limit of 90 °C" in page["story"]
    (member,) = page["members"]
    assert (member["event_type"], member["actual"], member["unit"]) == ("temperature", 95.3, "°C")
    assert timeline.gaps[0]["actual"] == 953


def test_a_name_is_not_inherited_and_a_scale_is():
    rooms = Settings(rooms=NAMED).rooms
    shown = display_of(rooms, "plant/pump/motor", "speed")
    assert shown == ("speed", "plant/Feed pump/motor", None, 0.1)
    assert [shown.scaled(each) for each in (612.0, True, "ON", None)] == [61.2, True, "ON", None]


def test_a_member_of_together_that_no_room_has_is_reported():
    rooms = {"plant": [["temperature", "flw", "l%2Fs"]], "mill": [["a", "b"]]}
    timeline = Timeline(rooms={key: {"together": groups} for key, groups in rooms.items()})
    timeline.readings({SERIES: [50], "plant/pump/flow": [3], "elsewhere/flw": [1]})
    timeline.wait(1)
    focus = timeline.loop.focus
    assert focus.progress.unmatched_rules(focus.settings.rooms) == ["mill"]
    absent = focus.progress.absent_members(focus.settings.rooms)
    assert absent == [("plant", "flw"), ("plant", "l/s")]
