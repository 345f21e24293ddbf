"""Readings that are late, repeated, on a schedule or absent."""

import json
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.protocol.messages import Messages
from collective_services.sensor.core import Sensor
from tests.harness.timeline import SERIES, START, Timeline, name_of

HOUR, DAY = 3600, 86400


def deliver(timeline, times, values):
    """One message, a second after the last."""
    timeline.now += 1
    timeline.feed(Frame.of([name_of(SERIES)], 0, times, values, arrival=timeline.now))


def progress(timeline):
    timeline.wait()
    return timeline.events[-1]


def times_of(gaps):
    return np.array([datetime.fromisoformat(gap["ts"]).timestamp() for gap in gaps])


def test_a_batch_delivered_twice_counts_as_repeats_and_changes_nothing(rng):
    times, values = START - 1000 + 10 * (np.arange(100) // 2), rng.normal(50, 1, 100)
    once, twice = Timeline(), Timeline()
    for timeline in (once, twice, twice):
        deliver(timeline, times, values)
    assert progress(twice)["totals"]["repeated"] == 100
    assert progress(twice)["readings"] == 200
    for timeline in (once, twice):
        deliver(timeline, START, 51.0)
    assert once.forecasts()[-1] == twice.forecasts()[-1]


def test_other_values_at_the_same_time_are_taken_in_order():
    timeline = Timeline()
    for value in (1.0, 2.0, 1.0, 1.0):
        deliver(timeline, START, value)
    assert timeline.forecasts()["status"].tolist() == [RowStatus.JUDGED] * 3 + [RowStatus.REPEATED]


def test_late_readings_are_counted_and_harm_nothing():
    timeline, orderly = Timeline(start=START + 60), Timeline(start=START + 60)
    for offset, value in [(0, 1), (10, 2), (30, 1), (20, 900), (40, 2), (-7 * DAY, 900), (50, 1)]:
        deliver(timeline, START + offset, value)
        if value != 900:
            deliver(orderly, START + offset, value)
    assert progress(timeline)["totals"]["late"] == 2
    assert timeline.gaps == []
    assert timeline.forecasts()[-1] == orderly.forecasts()[-1]


def test_readings_from_ten_years_ahead_or_1970_are_refused_and_the_next_is_judged(rng):
    timeline = Timeline()
    timeline.readings({SERIES: rng.normal(50, 1, 300), "plant/fan/x": rng.normal(50, 1, 300)})
    now = timeline.now
    sent = [(now + 3650 * DAY, 50), ("1970-01-01T00:00:00Z", 50), (now, 90)]
    payloads = [json.dumps({"value": value, "ts": ts}).encode() for ts, value in sent]
    subjects = ["readings.plant.pump.temperature"] * 3
    messages = Messages(subjects, payloads, np.arange(1, 4), np.full(3, now))
    decoded = Sensor(timeline.loop.settings).decode(messages)
    timeline.feed(decoded.frame)
    assert len({reject.reason for reject in decoded.rejects}) == 2
    assert [(gap["room"], gap["actual"]) for gap in timeline.gaps] == [("plant/pump", 90)]


def test_office_hours_follow_the_local_clock(rng):
    start = datetime(2026, 2, 23, tzinfo=UTC).timestamp()  # The clocks change on 29 March.
    times = start + 600 * np.arange(47 * 144)
    local = [datetime.fromtimestamp(ts, ZoneInfo("Europe/Berlin")) for ts in times]
    busy = np.array([at.weekday() < 5 and 8 <= at.hour < 18 for at in local])
    holiday = times >= start + 46 * DAY  # a Friday
    timeline = Timeline(start, rooms={"plant": {"timezone": "Europe/Berlin"}})
    timeline.readings(rng.normal(10, 1, len(times)) + 60 * (busy & ~holiday), every=600)
    days = (times_of(timeline.gaps) - start) // DAY
    assert set(days[days >= 21]) == {46}


@pytest.mark.parametrize("period_seconds", [6 * HOUR, 47 * 60])
def test_a_regular_job_is_learned_and_then_missed(period_seconds, rng):
    period = period_seconds // 10
    values = rng.normal(10, 0.5, 15 * period)
    values[period // 2 : 14 * period : period] += 40
    timeline = Timeline()
    timeline.readings(values)
    cycles = (times_of(timeline.gaps) - START) // period_seconds
    assert set(cycles[cycles >= 8]) == {14}


def nightly_job(rng, sizes, minutes_late=0):
    """Half an hour from 02:00, read each minute. Returns the days that have a gap."""
    days, minutes = np.divmod(np.arange(1440 * len(sizes)), 1440)
    starts = (120 + np.zeros(len(sizes)) + minutes_late)[days]
    is_running = (starts <= minutes) & (minutes < starts + 30)
    timeline = Timeline()
    timeline.readings(rng.normal(200 + is_running * np.array(sizes)[days], 3), every=60)
    return set((times_of(timeline.gaps) - START) // DAY)


def test_a_job_may_vary_in_size_but_not_halve_or_double(rng):
    sizes = rng.uniform(510, 690, 20)
    sizes[[12, 16]] = 250, 1300
    assert nightly_job(rng, sizes) - set(range(5)) == {12, 16}


def test_one_skipped_run_does_not_make_the_next_a_surprise(rng):
    assert nightly_job(rng, [150] * 14 + [0, 150, 150]) - set(range(5)) == {14}


def test_a_job_that_was_late_once_may_be_late_again(rng):
    minutes_late = np.array([0] * 8 + [2, 0, 0, 2, 0, -2, 2])
    assert nightly_job(rng, [150] * 15, minutes_late) - set(range(5)) == {8}


def test_a_short_hourly_series_is_soon_useful(rng):
    values = rng.normal(100, 2, 200)
    values[35] = 140
    timeline = Timeline()
    timeline.readings(values, every=HOUR)
    assert [gap["actual"] for gap in timeline.gaps] == [140]


def test_a_count_that_comes_now_and_then_is_never_silent(rng):
    timeline = Timeline()
    for pause in rng.exponential(6 * HOUR, 100):
        timeline.reading(float(rng.poisson(5)))
        timeline.wait(pause)
    timeline.wait(10 * DAY)
    assert "silent" not in timeline.kinds


@pytest.mark.parametrize("positions", [["open", "shut"], [0, 1]])
def test_a_valve_that_reports_on_change_is_never_silent(positions):
    timeline = Timeline()
    timeline.readings(positions * 100, every=60)
    timeline.wait(DAY)
    assert "silent" not in timeline.kinds


def steady(rng, **settings):
    timeline = Timeline(**settings)
    timeline.readings(rng.normal(50, 1, 100))
    return timeline


def test_a_steady_series_that_stops_is_one_gap_each_time(rng):
    timeline = steady(rng)
    for stops in (1, 2, 3):
        last_ts = timeline.now - 10
        timeline.wait(600)
        assert timeline.kinds == ["silent"] * stops
        assert times_of(timeline.gaps)[-1] == last_ts + 50
        timeline.readings(rng.normal(50, 1, 100))
        news = [event for event in timeline.events if event["type"] == "departure"]
        assert [event["status"] for event in news[-2:]] == ["ongoing", "recovered"]


def test_every_wait_starts_again_after_an_outage(rng):
    timeline = Timeline()
    timeline.readings({"a/stopped/x": rng.normal(0, 1, 99), "a/alive/x": rng.normal(0, 1, 99)})
    timeline.restart()
    timeline.wait(HOUR, outage=True)
    assert timeline.gaps == []
    timeline.readings(rng.normal(0, 1, 50), series="a/alive/x")
    timeline.wait()
    assert [(gap["room"], gap["kind"]) for gap in timeline.gaps] == [("a/stopped", "silent")]


def test_history_that_arrives_in_a_rush_is_not_silence(rng):
    timeline = Timeline(start=START + 30 * DAY)
    for day in range(5):
        deliver(timeline, START + day * DAY + HOUR * np.arange(24), rng.normal(50, 1, 24))
        timeline.wait(60)
    assert "silent" not in timeline.kinds


def test_a_sender_that_batches_is_waited_for(rng):
    timeline = Timeline()
    for _ in range(30):
        deliver(timeline, timeline.now - 10 * np.arange(10)[::-1], rng.normal(50, 1, 10))
        timeline.wait(99)
    assert "silent" not in timeline.kinds
    timeline.wait(600)
    assert timeline.kinds[-1] == "silent"


def test_a_break_that_comes_every_night_is_learned(rng):
    timeline = Timeline()
    for _ in range(6):
        timeline.readings(rng.normal(50, 1, 60), every=600)
        timeline.wait(14 * HOUR)
    assert timeline.kinds.count("silent") == 2


def test_a_silence_between_two_ticks_is_told_when_it_ends(rng):
    timeline, values = Timeline(), rng.normal(0, 1, 20_000).tolist()
    values[19_000:19_020] = [None] * 20
    timeline.readings({"a/flaky/x": values, "a/sound/x": rng.normal(0, 1, 20_000).tolist()})
    assert [gap["room"] for gap in timeline.gaps if gap["kind"] == "silent"] == ["a/flaky"]


@pytest.mark.parametrize("wait, gaps", [("never", 0), (300, 1), (3000, 0)])
def test_a_room_can_set_its_own_wait(wait, gaps, rng):
    timeline = steady(rng, rooms={"plant": {"silent_after_seconds": wait}})
    timeline.wait(1000)
    assert timeline.kinds == ["silent"] * gaps
