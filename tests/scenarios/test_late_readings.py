"""Buffers, backfills, second publishers and stragglers."""

import itertools

import numpy as np
import pytest

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, Origin
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.learner.offline import OfflineLearner
from collective_services.predictor.core import Predictor
from collective_services.sensor.retained import RETAINED_HEADER
from tests.harness.devices import Device
from tests.harness.timeline import START, name_of

HOUR, DAY = 3600, 86400
BREACH = [500] * 20
BOTH = ["firing", "resolved"]


def known(rng, **room):
    device = Device(rng, **room)
    device.live(device.calm(300))
    return device


def buffer_of(device, fault=BREACH, hours=1):
    """The device is offline for so long, and the fault is in the middle of that time."""
    device.wait(hours * HOUR)
    calm = 180 * hours - 20
    return [*device.calm(calm), *fault, *device.calm(calm)]


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("live_first", [False, True])
@pytest.mark.parametrize("hours", [1, 6])
def test_a_breach_in_a_buffer_alerts_as_offline_and_resolves(newest_first, live_first, hours, rng):
    device = known(rng)
    values = buffer_of(device, hours=hours)
    device.restart()
    if live_first:
        device.live([50])
    device.batch(values, until=20, newest_first=newest_first)
    assert device.alert_states("limit") == BOTH
    firing, resolved = (body["incident"] for body in device.alerts("limit"))
    assert "while offline" in firing["headline"]
    assert firing["timeliness"] == "buffered"
    assert ("back to normal after 3 minutes" if live_first else "back to") in resolved["story"]


def test_a_buffer_sent_newest_first_in_single_messages_is_one_alert(rng):
    device = known(rng)
    for age, value in enumerate(buffer_of(device)[::-1]):
        device.post({"value": value, "ts": device.now - 10 * age})
    assert device.alert_states("limit") == BOTH


def test_a_buffer_that_ends_in_its_breach_resolves_since_the_series_is_back(rng):
    device = known(rng)
    device.wait(HOUR)
    device.live([50])
    device.batch(BREACH, until=1200)
    assert device.alert_states("limit") == ["firing"]
    device.live(device.calm(10))
    assert device.alert_states("limit") == BOTH


def test_a_recent_breach_is_news_once_a_series_has_sent_its_history(rng):
    device = Device(rng)
    device.batch(device.calm(300), until=1500)
    device.wait(2)
    device.batch([*device.calm(10), *BREACH, *device.calm(118)])
    assert device.alert_states("limit") == BOTH


def test_a_new_series_history_alerts_nobody_and_says_so(rng):
    device = Device(rng)
    for day, values in enumerate([device.calm(300), BREACH, device.calm(300), BREACH]):
        device.batch(values, until=(3 - day) * DAY + 1200)
    device.wait(HOUR)
    assert device.alerts() == []
    assert {page["timeliness"] for page in device.pages} == {"backfill"}
    assert all("no alert was sent" in page["story"] for page in device.pages)


def test_a_backfill_of_a_known_series_alerts_nobody(rng):
    device = known(rng)
    device.batch(BREACH, until=DAY)
    device.batch(buffer_of(device), until=20, backfill=True)
    assert (device.kinds.count("limit"), device.alerts("limit")) == (2, [])


def test_a_backfill_does_not_page_a_live_incident(rng):
    device = known(rng)
    device.live([*device.calm(5), 56])
    device.batch(BREACH, until=DAY)
    assert "limit" in device.kinds
    assert device.alerts("limit") == []


def test_a_series_that_was_only_backfilled_is_not_missed(rng):
    device = Device(rng)
    device.batch(device.calm(300), backfill=True)
    device.wait(HOUR)
    assert (device.kinds, device.alerts()) == (["silent"], [])


def test_a_streams_history_alerts_nobody_until_its_breach_goes_on_live(rng):
    device = Device(rng)
    device.sensor.history_until = np.inf
    device.live([*device.calm(100), *BREACH, *device.calm(100), *[500] * 300])
    assert (device.kinds.count("limit"), device.alerts()) == (2, [])
    device.sensor.history_until = 0
    device.live([500])
    assert device.alert_states() == ["firing"]


@pytest.mark.parametrize(
    ("value", "kind"), [(500, "limit"), (float("nan"), "invalid"), (80, "deviation")]
)
def test_a_second_publisher_three_seconds_behind_gives_one_gap(value, kind, rng):
    device = Device(rng, every=1)
    for second in [*device.calm(300), *[value] * 20, *device.calm(20)]:
        device.post({"value": second, "ts": device.now - 3})
        device.live(device.calm(1))
    assert device.kinds == [kind]
    assert device.alert_states() == BOTH


def test_a_second_publisher_at_another_level_does_not_hold_its_series_open(rng):
    device = known(rng, every=1)
    for second in rng.normal(80, 1, 200).tolist():
        device.post({"value": second, "ts": device.now - 3})
        device.live(device.calm(1))
    assert device.kinds == ["deviation"]
    assert [incident["state"] for incident in device.incidents] == ["closed"]


def test_a_slow_second_publishers_breach_is_one_alert_once_its_step_is_known(rng):
    device = known(rng)
    for value in [50, 50, *[500] * 5]:
        device.post({"value": value, "ts": device.now - 15})
        device.live(device.calm(20))
    assert device.alert_states() == ["firing"]


def test_late_breaches_that_were_far_apart_each_alert_however_slowly_they_come(rng):
    device = known(rng)
    for value, age in [(50, 15), (50, 15), (500, 2015), (500, 15)]:
        device.post({"value": value, "ts": device.now - age})
        device.live(device.calm(20))
    assert device.alert_states().count("firing") == 2


def test_a_spike_out_of_order_is_a_gap_and_leaves_the_model_alone(rng):
    device, orderly = (known(np.random.default_rng(1), every=1) for _ in range(2))
    device.post({"value": 80, "ts": device.now - 2})
    orderly.now = device.now
    for each in (device, orderly):
        each.live(each.calm(30))
    assert [(gap["kind"], gap["actual"]) for gap in device.gaps] == [("deviation", 80)]
    assert device.gaps[0]["predicted"] == pytest.approx(50, abs=1)
    assert device.incidents[0]["outcome"] == "recovered"
    assert device.forecasts()[-1] == orderly.forecasts()[-1]


@pytest.mark.parametrize("room", [{"direction": "down"}, {"min_deviation": 40}])
def test_a_late_reading_keeps_to_its_rooms_settings(room, rng):
    device = known(rng, **room)
    device.post({"value": 80, "ts": device.now - 15})
    assert device.gaps == []


def test_a_late_reading_is_compared_with_its_own_time_of_day(rng):
    device = Device(rng, every=300, upper_limit=None)
    device.readings(rng.normal(50 + 30 * np.sin(np.arange(10 * 288 + 72) * np.pi / 144), 1), 300)
    before, trough = len(device.gaps), device.now - 12 * HOUR
    device.post({"value": 20.5, "ts": trough})
    assert len(device.gaps) == before
    device.post({"value": 80, "ts": trough + 100})
    assert device.gaps[before]["predicted"] == pytest.approx(20, abs=3)


def test_a_sender_that_repeats_its_last_readings_alerts_once(rng):
    device = known(rng)
    values = [*device.calm(30), *BREACH, *device.calm(30), 500, *device.calm(200)]
    for end in range(1, len(values)):
        device.batch(values[max(end - 100, 0) : end])
        device.now += 9.999
    assert device.kinds.count("limit") == 2


def test_a_buffer_between_two_breaching_readings_is_checked(rng):
    device = known(rng)
    device.live([500])
    values = buffer_of(device)
    device.live([500])
    device.batch(values, until=20)
    assert device.kinds.count("limit") == 2


def test_a_counters_late_readings_are_limited_by_their_rate(rng):
    device = Device(rng, type="counter", upper_limit=20)
    totals = np.cumsum([100] * 400 + [900] * 20 + [100] * 241).tolist()
    device.live(totals[:300])
    device.wait(HOUR)
    device.live(totals[-1:])
    device.batch(totals[300:-1], until=20)
    assert [gap["actual"] for gap in device.gaps if gap["kind"] == "limit"] == [pytest.approx(90)]


def test_a_late_reading_from_when_its_machine_was_off_is_no_breach(rng):
    device = Device(rng, lower_limit=10, off_when={"field": "power", "equals": False})

    def post(*moments):
        rows = [{"ts": device.now - age, "temperature": x, "power": on} for age, x, on in moments]
        device.post(rows, "readings.plant.pump")

    post((4000, 50, True), (0, 50, True))
    post((3000, 0, False), (2000, 0, False))
    assert device.gaps == []
    post((1000, 5, True))
    assert device.kinds == ["limit"]


def test_a_retained_value_is_not_a_new_reading_unless_it_has_changed(rng):
    device = Device(rng)
    device.post(50)
    device.restart()
    for value in (50, 51):
        device.post(value, headers={RETAINED_HEADER: "true"})
    assert device.totals["repeated"] == 1


def unruly_log(rng, steps=1500):
    """Three series whose clocks jump, with stragglers, faults and changing units."""
    builder, behind = FrameBuilder(), np.zeros(3)
    for step, series in itertools.product(range(steps), range(3)):
        arrival = START + 10 * step + series
        if rng.random() < 0.01:
            behind[series] = rng.choice([0, 0, -420, -40, 300, HOUR])
        ts = arrival - behind[series] - rng.choice([0, 25, 2000], p=[0.8, 0.1, 0.1])
        value = rng.choice([rng.normal(50, 1), 80, 500, np.nan], p=[0.97, 0.01, 0.01, 0.01])
        unit = rng.choice(["", "C", "温" * 32], p=[0.98, 0.01, 0.01])
        builder.add(name_of(f"plant/pump/{series}"), ts, value, arrival=arrival, unit=str(unit))
    frame = builder.build()
    frame.origin = np.where(rng.random(len(frame)) < 0.2, Origin.BACKFILL, 0).astype(np.uint8)
    return frame


def test_the_result_is_the_same_however_the_log_is_cut(rng):
    settings, log = Settings(rooms={"plant": {"upper_limit": 100}}), unruly_log(rng)

    def run(cuts):
        predictor, comparator = Predictor(settings), Comparator(settings)
        learner, events, frames = OfflineLearner(settings), [], []
        for start, end in itertools.pairwise([0, *cuts, len(log)]):
            frames.append(predictor.step(log.select(slice(start, end))))
            events += comparator.step(frames[-1])
            learner.step(frames[-1])
            predictor = Predictor(settings, predictor.save())
            comparator = Comparator(settings, comparator.save())
        return events, Frame.concat(frames).ts.tolist(), learner.core.stats["unit"][:3].tolist()

    whole = run([])
    assert run(np.unique(rng.integers(1, len(log), 150)).tolist()) == whole
    assert {event.get("unit") for event in whole[0]} >= {"C", "温" * 32}
    assert {unit.decode() for unit in whole[2]} <= {"C", "温" * 32}
    reports = [event for event in whole[0] if event["type"] != "company"]
    assert {event["timeliness"] for event in reports} == {"live", "buffered", "backfill"}
