"""An operator sets a room's priority or sensitivity, over the rules of the settings file."""

import pytest

from collective_ai.runtime.live_rooms import encode_rooms, rooms_digest
from collective_ai.runtime.settings import Settings
from collective_services.focus.actions.handoff import export_rules
from collective_services.focus.tracking.tunings import TUNED_ROOMS_MAX
from tests.harness.focus.entries import START, FocusDriver, action, fault, gap, undo

ROOMS = {"plant.pump.t": {"priority": "high", "sensitivity": 3}, "plant": {"upper_limit": 90}}


def tune(room="plant/pump", **change):
    return action("tune", room=room, **change)


def in_force(driver, room="plant/pump", event_type="t"):
    rules = driver.focus.settings.rooms_for(room, event_type)
    return rules.priority, rules.sensitivity


def test_a_tuning_wins_over_the_file_through_a_restart_and_each_undo_goes_one_back():
    driver = FocusDriver(rooms=ROOMS)
    first, second = tune(priority="low"), tune(priority="never", sensitivity=0.5)
    driver.feed(first, second)
    driver.restart()
    assert in_force(driver) == ("never", 0.5)
    assert driver.focus.settings.rooms_for("plant/pump", "t").upper_limit == 90
    driver.feed(undo(second))
    assert in_force(driver) == ("low", 3)
    driver.feed(undo(first))
    assert in_force(driver) == ("high", 3)
    sent = [each["command"] for each in driver.notifications("comparator")]
    assert [each["priority"] for each in sent] == ["low", "never", "low", None]


@pytest.mark.parametrize("room", ["plant/pump", "a.b/*", 'x{job="y"}', "%2F/>"])
def test_a_tuning_holds_in_its_subtree_alone_and_the_deeper_wins(room):
    driver, (parent, _, name) = FocusDriver(), room.rpartition("/")
    driver.feed(tune(f"{room}/motor", priority="high"), tune(room, priority="low", sensitivity=2))
    assert in_force(driver, room) == in_force(driver, f"{room}/fan") == ("low", 2)
    assert in_force(driver, f"{room}/motor") == ("high", 2)
    assert in_force(driver, f"{room}2") == in_force(driver, parent, name) == ("normal", 1)


def test_a_repeat_leaves_nothing_after_an_undo():
    driver, first = FocusDriver(), tune(priority="low")
    driver.feed(first, tune(priority="low"), undo(first))
    assert in_force(driver) == ("normal", 1)


def test_going_back_to_an_earlier_value_is_no_repeat():
    driver = FocusDriver()
    driver.feed(tune(priority="low"), tune(priority="high"), tune(priority="low"))
    assert in_force(driver) == ("low", 1)


def test_an_edit_of_the_file_keeps_the_tunings_and_they_are_not_taken_for_one():
    driver, edited = FocusDriver(rooms=ROOMS), Settings(rooms={"plant": {"sensitivity": 4}}).rooms
    command = {"command": "set_rooms", "issued_at": START, "rooms": encode_rooms(edited)}
    notice = {"type": "notice", "notice": {"notice": "rooms", "set_rooms": command}}
    driver.feed(tune(priority="low"), notice)
    assert in_force(driver) == ("low", 4)
    assert rooms_digest(driver.focus.settings.rooms) == rooms_digest(edited)


def test_never_stops_pages_but_a_limit_still_reaches_those_who_heard_of_it():
    receivers = [{"name": "pager", "url": "json://127.0.0.1/x", "priority": "high"}]
    driver = FocusDriver(rooms=ROOMS, receivers=receivers)
    driver.feed(tune(priority="never"), *fault("plant/pump/t"))
    assert not driver.pages
    driver.feed(gap("plant/pump/t", START + 9000, 1.0, "limit", requested=True))
    assert [each["room"] for each in driver.notifications("pager")] == ["plant/pump"]


def test_tuned_rooms_are_bounded_and_stay_behind_in_a_handoff():
    driver = FocusDriver()
    driver.feed(*(tune(f"plant/{n}", priority="low") for n in range(TUNED_ROOMS_MAX + 1)))
    *taken, last = driver.focus.rules.actions.values()
    assert "rooms are tuned" in last.refused
    assert not any(each.refused for each in taken)
    assert export_rules(driver.focus.rules, "plant", START) == []
