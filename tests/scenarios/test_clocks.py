"""Senders whose clocks are ahead, behind, or put back."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from collective_ai.runtime.protocol.warnings import summed
from collective_services.predictor.skew import skew_warnings
from tests.harness.devices import Device

HOUR = 3600
BREACH = [500] * 20
BOTH = ["firing", "resolved"]


def warnings(device):
    return summed(skew_warnings(device.loop.predictor.table, device.now))


def age_of(gap, device):
    return device.now - datetime.fromisoformat(gap["ts"]).timestamp()


@pytest.mark.parametrize("ahead", [5, 50, 420, 9 * HOUR])
@pytest.mark.parametrize("before", [0, 300])
def test_one_reading_dated_ahead_does_not_blind_its_series(ahead, before, rng):
    device = Device(rng, every=1)
    device.live(device.calm(before))
    device.live([50], behind=-ahead)
    device.live(BREACH)
    assert device.alert_states("limit") == ["firing"]
    assert device.totals["late"] == 0
    device.live(device.calm(400))
    assert device.alert_states("limit") == BOTH
    assert not warnings(device)


def test_a_departure_after_a_reading_dated_ahead_keeps_its_own_time(rng):
    device = Device(rng, upper_limit=None)
    device.live(device.calm(300))
    device.live([50], behind=-420)
    device.live([50, 90])
    assert device.kinds == ["deviation"]
    assert age_of(device.gaps[0], device) == pytest.approx(10, abs=0.01)


@pytest.mark.parametrize(("ahead", "words"), [(300, "5 min"), (9 * HOUR, "9 hours")])
def test_a_fast_clock_is_corrected_and_named_until_it_is_set(ahead, words, rng):
    device = Device(rng)
    device.live([*device.calm(300), 500], behind=-ahead)
    assert age_of(device.gaps[0], device) == pytest.approx(10, abs=0.01)
    assert f"plant/pump/temperature are {words} ahead of" in warnings(device)[0]
    device.live(device.calm(100))
    assert (device.alert_states(), device.totals["late"], warnings(device)) == (BOTH, 0, [])


@pytest.mark.parametrize("live_first", [0, 1])
def test_a_fast_clocks_buffer_keeps_its_true_times(live_first, rng):
    """The buffer is longer than the lead, so most of its timestamps could be true as they stand."""
    device = Device(rng)
    device.live(device.calm(300), behind=-HOUR)
    device.now += 10 * 500
    device.live(device.calm(live_first), behind=-HOUR)
    device.batch([*device.calm(469), 500, *device.calm(30)], until=20 - HOUR)
    [gap] = [each for each in device.gaps if each["kind"] == "limit"]
    assert age_of(gap, device) == pytest.approx(320, abs=1)
    assert device.totals["late"] == 500 * live_first


@pytest.mark.parametrize("ahead", [0, HOUR])
def test_a_stray_time_does_not_turn_the_buffer_behind_it_into_history(ahead, rng):
    device = Device(rng)
    device.live(device.calm(300), behind=-ahead)
    device.now += 1000
    device.live([50], behind=-24 * HOUR)
    device.batch([*device.calm(40), *BREACH, *device.calm(40)], until=20 - ahead)
    assert device.alert_states("limit") == BOTH


@pytest.mark.parametrize("readings", [250, 700])
def test_a_clock_that_is_set_right_while_offline_makes_no_reading_late(readings, rng):
    device = Device(rng)
    device.live(device.calm(300))
    device.live(device.calm(50), behind=HOUR)
    device.now += 10 * readings
    device.batch([*device.calm(readings - 1), 500], until=10)
    assert device.totals["late"] == 3
    assert age_of(device.gaps[-1], device) == pytest.approx(10, abs=1)


def test_a_sender_three_hours_slow_is_live_and_named(rng):
    device = Device(rng)
    device.batch(device.calm(300), until=3 * HOUR + 10)
    assert not warnings(device)
    device.live(BREACH, behind=3 * HOUR)
    assert device.alert_states() == ["firing"]
    assert "offline" not in device.alerts()[0]["incident"]["story"]
    assert "plant/pump/temperature are 3 hours behind" in warnings(device)[0]
    device.live(device.calm(400), behind=3 * HOUR)
    device.wait(HOUR)
    assert (device.alert_states("limit"), device.alert_states("silent")) == (BOTH, ["firing"])
    assert not warnings(device)


def test_the_worst_skew_is_not_said_of_the_other_series(rng):
    device = Device(rng)
    for value in device.calm(20):
        device.post({"value": value, "ts": device.now - 300}, "readings.plant.fan.speed")
        device.live([value], behind=3 * HOUR)
    [warning] = warnings(device)
    assert "temperature are 3 hours behind the server's clock." in warning
    assert warning.endswith("The times of 1 more series are off by as much or less")


def test_all_partitions_give_one_warning_of_skew(rng):
    parts = []
    for behind in (HOUR, 3 * HOUR, 300):
        device = Device(rng)
        device.live(device.calm(20), behind=behind)
        parts += skew_warnings(device.loop.predictor.table, device.now)
    [warning] = summed(parts)
    assert "are 3 hours behind" in warning
    assert "2 more series" in warning


def test_a_sender_that_batches_has_no_skew_unless_its_newest_readings_are_old(rng):
    for behind in (0, 3 * HOUR):
        device = Device(rng)
        for values in [device.calm(30)] * 10 + [device.calm(10) + BREACH]:
            device.now += 300
            device.batch(values, until=behind)
        assert device.alert_states("limit") == ["firing"]
        assert len(warnings(device)) == (behind > 0)


@pytest.mark.parametrize("timezone", ["UTC", "Europe/London"])
@pytest.mark.parametrize("fault", [BREACH, [80] * 20])
def test_a_fault_in_the_hour_that_repeats_is_found_at_its_true_time(timezone, fault, rng):
    """The sender writes local time with no offset, whether or not the room knows its zone."""
    device = Device(rng, timezone=timezone)
    change = datetime(2026, 10, 25, 1, tzinfo=UTC).timestamp()
    device.now = change - 2 * HOUR
    zone = ZoneInfo("Europe/London" if timezone != "UTC" else "Atlantic/Azores")
    for value in [*device.calm(900), *fault, *device.calm(400)]:
        local = datetime.fromtimestamp(round(device.now), zone).replace(tzinfo=None)
        device.post({"value": value, "ts": local.isoformat()})
        device.now += 9.999
    assert device.gaps[0]["ts"].startswith("2026-10-25T01:30:00")
    assert device.alert_states() == BOTH
    assert device.totals["late"] == (0 if timezone != "UTC" else 3)


def test_a_clock_that_is_reset_by_years_costs_three_readings(rng):
    device = Device(rng)
    device.live(device.calm(300))
    device.live([*device.calm(50), 500], behind=26 * 365 * 24 * HOUR)
    assert device.totals["late"] == 3
    assert age_of(device.gaps[0], device) == pytest.approx(10, abs=2)
    device.live(device.calm(100))
    assert (device.alert_states(), device.totals["late"], warnings(device)) == (BOTH, 3, [])


@pytest.mark.parametrize("behind", [[-420], [-50], [-300] * 50, [HOUR] * 50, [-25] * 50])
def test_no_jump_of_its_clock_gives_a_counter_a_false_rate(behind, rng):
    device = Device(rng, type="counter", upper_limit=25)
    totals = iter(np.cumsum(rng.normal(100, 2, 500)).tolist())
    for seconds in [0] * 300 + behind + [0] * 100:
        device.live([next(totals)], behind=seconds)
    assert "limit" not in device.kinds


def test_a_prediction_from_the_same_wrong_clock_is_corrected_with_it(rng):
    device = Device(rng)
    device.live(device.calm(100))
    device.live(device.calm(20), behind=HOUR)
    device.predict(80.0, ts=device.now - HOUR)
    device.live([50], behind=HOUR)
    assert device.kinds == ["mismatch"]


def test_two_readings_with_one_time_each_keep_their_own_switch(rng):
    """As in a buffer that holds the hour that repeats."""
    device = Device(rng, off_when={"field": "power", "equals": False}, settling_seconds=0)
    both = [{"ts": device.now, "power": on, "temperature": 500} for on in (True, False)]
    device.post(both, "readings.plant.pump")
    assert device.alert_states("limit") == ["firing"]


@pytest.mark.parametrize("restarts_in_buffer", [False, True])
@pytest.mark.parametrize(
    "rule", [{"off_when": {"field": "state", "equals": "idle"}}, {"mode_from": "state"}], ids=str
)
def test_a_machine_settles_while_event_time_waits_for_its_clock(rule, restarts_in_buffer, rng):
    device = Device(rng, upper_limit=None, **rule)

    def item(state, value, ahead=0):
        return {"ts": device.now + ahead, "state": state, "temperature": value}

    def live(state, values):
        for value in values:
            device.post(item(state, value), "readings.plant.pump")
            device.now += 10

    live("running", device.calm(400))
    states = ["running"] * 498 + ["idle" if restarts_in_buffer else "running", "running"]
    buffer = list(map(item, states, device.calm(500), range(0, 5000, 10)))
    device.post(buffer, "readings.plant.pump")
    device.now += 10
    if not restarts_in_buffer:
        live("idle", device.calm(5))
    live("running", [90, 90, *device.calm(50)])
    assert not device.gaps
    live("running", [90] * 5)
    assert device.kinds == ["deviation"]


def test_a_late_buffer_that_lists_its_first_reading_twice_is_still_checked(rng):
    device = Device(rng)
    device.live(device.calm(300))
    device.now += 100
    device.live([50])
    ages = {90: 50, 80: 500, 70: 50}
    items = [{"value": value, "ts": device.now - age} for age, value in ages.items()]
    device.post([items[0], *items])
    assert device.alert_states("limit") == BOTH
