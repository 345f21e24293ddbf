"""How long a series is waited for."""

import pytest

from tests.harness.timeline import Timeline

DAY = 86_400


def seconds_until_silent(timeline):
    known, start = len(timeline.gaps), timeline.now
    while "silent" not in timeline.kinds[known:] and timeline.now < start + DAY:
        timeline.wait(max(60, (timeline.now - start) / 2))
    return timeline.now - start


def steady(count):
    return [20 + step % 7 for step in range(count)]


@pytest.mark.parametrize(
    "pauses", [[7 * DAY], [3 * DAY, 4 * DAY], [5, 5, DAY, 20, 9 * DAY], [600] * 3 + [DAY]]
)
def test_test_readings_long_before_the_real_start_do_not_lengthen_the_wait(pauses):
    timeline = Timeline()
    for pause in pauses:
        timeline.readings([21.5], every=pause)
    timeline.readings(steady(120), every=60)
    assert seconds_until_silent(timeline) < 600


def test_a_sender_of_short_bursts_is_not_missed_between_them():
    timeline = Timeline()
    for _ in range(30):
        timeline.readings(steady(10), every=1)
        timeline.wait(600)
    assert "silent" not in timeline.kinds
    assert seconds_until_silent(timeline) < 3600


def test_a_cadence_in_the_settings_is_waited_for_from_the_first_reading():
    timeline = Timeline(rooms={"plant": {"cadence_seconds": 60}})
    timeline.reading(1.0)
    assert 300 <= seconds_until_silent(timeline) < 600


def test_a_series_that_is_declared_to_report_on_change_is_not_waited_for():
    timeline = Timeline(rooms={"plant": {"type": "on_change"}})
    timeline.readings(steady(100))
    assert seconds_until_silent(timeline) >= DAY


def test_a_replay_finds_a_hole_after_longer_ones():
    timeline = Timeline()
    for pause in (300, 3 * DAY, 11 * DAY):
        timeline.readings([21.5], every=pause)
    for hole in (2 * DAY, DAY / 3):
        timeline.readings(steady(300), every=300)
        timeline.now += hole
    timeline.readings(steady(2), every=300)
    assert timeline.kinds.count("silent") == 2
