import random

import pytest

from tests.harness.focus.entries import START, FocusDriver, gap, news, progress


def rooms_of(*entries):
    driver = FocusDriver()
    driver.feed(*entries, progress(START + 1000))
    return [(each["room"], each["member_count"]) for each in driver.incidents]


@pytest.mark.parametrize(
    ("other", "after_seconds", "expected"),
    [
        ("plant/line1/pump/flow", 20, [("plant/line1/pump", 2)]),
        ("plant/line1/pump/flow", 900, [("plant/line1/pump", 1), ("plant/line1/pump", 1)]),
        ("plant/line1/fan/speed", 20, [("plant/line1", 2)]),
        ("plant/line1/pump/motor/current", 20, [("plant/line1/pump", 2)]),
        ("plant/line1/output", 20, [("plant/line1", 2)]),
        ("plant/line2/fan/temperature", 20, [("plant", 2)]),
        ("plant/line2/fan/speed", 20, [("plant/line1/pump", 1), ("plant/line2/fan", 1)]),
        ("office/line1/pump/temperature", 0, [("plant/line1/pump", 1), ("office/line1/pump", 1)]),
    ],
)
def test_gaps_group_by_time_and_by_the_room_tree(other, after_seconds, expected):
    first = gap("plant/line1/pump/temperature")
    assert rooms_of(first, gap(other, START + after_seconds)) == expected


def test_missing_data_and_a_spike_in_one_room_are_two_incidents():
    assert len(rooms_of(gap("plant/pump/a", kind="silent"), gap("plant/pump/b"))) == 2


def test_a_widened_incident_says_on_its_old_subject_where_it_went():
    driver = FocusDriver()
    driver.feed(gap("plant/pump/a"), gap("plant/fan/a"))
    incident_id = driver.incidents[0]["incident_id"]
    old, new = f"incidents.plant.pump.{incident_id}", f"incidents.plant.{incident_id}"
    subjects = [each.subject for each in driver.publications if each.stream == "INCIDENTS"]
    assert subjects == [old, old, new]
    assert [each["moved_to"] for each in driver.messages] == [None, new, None]


def test_chance_does_not_join_a_busy_fleet_into_one_incident_but_a_burst_does():
    driver, chance = FocusDriver(), random.Random(1)
    for step in range(3000):
        series, at = f"fleet/host{chance.randrange(100_000)}/load", START + 20 * step
        driver.feed(gap(series, at, 0.2), news("recovered", series, at + 30))
    assert max(each["member_count"] for each in driver.incidents[-1000:]) == 1

    driver.feed(*(gap(f"fleet/host{n}/load", at + 40) for n in range(200)), progress(at + 50))
    assert driver.incidents[-1]["member_count"] >= 180


def test_a_flood_of_gaps_gives_few_and_small_messages_that_name_each_gap_once():
    driver = FocusDriver()
    gaps = [gap(f"plant/{'x' * 400}{n % 100}/{n}", kind="silent") for n in range(12_000)]
    driver.feed(*gaps, progress(START + 1))

    [incident] = driver.incidents
    assert incident["member_count"] == 12_000
    assert len(driver.messages) < 60
    assert max(len(each.payload) for each in driver.publications) < 1_000_000
    named = [gap_id for message in driver.messages for gap_id in message["new_gap_ids"]]
    assert named == [each["gap"]["gap_id"] for each in gaps]


def test_watchers_see_each_change_of_grouping():
    driver, seen = FocusDriver(), []
    driver.focus.announcer.watchers.append(seen.append)
    driver.feed(
        gap("p/a"), gap("p/b"), gap("p/a"), news("recovered", "p/a"), news("recovered", "p/b")
    )
    assert [(each.change, each.series) for each in seen] == [
        ("form", ["p\x1fa"]),
        ("join", ["p\x1fb"]),
        ("dissolve", []),
    ]
