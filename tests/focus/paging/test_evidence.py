"""What makes one incident page, in a fleet whose threshold stays put."""

import pytest

from collective_ai.runtime.times import iso
from tests.harness.focus.entries import (
    PUMP,
    START,
    FocusDriver,
    departure,
    gap,
    news,
    progress,
    together,
)
from tests.harness.timeline import Timeline

DAY = 86_400
HOSTS = [f"fleet/host{n}/load" for n in range(12)]


def fleet(series=1000, **settings):
    driver = FocusDriver(**settings)
    driver.feed(progress(START, series))
    return driver


def pages(events, series=1000, **settings):
    driver = fleet(series, **settings)
    driver.feed(*events)
    return len(driver.pages)


def test_a_series_that_is_alone_pages_for_a_blip_and_one_in_a_fleet_does_not():
    assert [pages(departure(delta=0.3), series) for series in (1, 100)] == [1, 0]


@pytest.mark.parametrize(
    ("events", "series", "ground"),
    [
        (departure(delta=0.99), 20, "so far from normal"),
        (departure(delta=0.8, readings=128), 100_000, "lasted so long"),
        (together(*(departure(f"plant/pump/{n}") for n in range(6))), 1000, "more than one series"),
    ],
)
def test_size_duration_and_breadth_each_earn_a_page(events, series, ground):
    driver = fleet(series)
    driver.feed(*events)
    [page] = driver.pages
    assert ground in page["why"]
    assert page["why"] in page["story"]
    assert page["nearness"] == 1


def test_an_incident_that_does_not_page_says_how_near_it_came():
    driver = fleet()
    driver.feed(*departure("a/x"), *departure("b/x", readings=16))
    blip, longer = driver.incidents
    assert 0 < blip["nearness"] < longer["nearness"] < 1
    assert f"did not page: it came {int(100 * longer['nearness'])}% of the way" in longer["why"]


@pytest.mark.parametrize("kind", ["drift", "volatility", "stuck"])
def test_a_gradual_change_or_an_outage_pages_only_by_lasting(kind):
    assert [pages(departure(kind=kind, readings=n), series=1) for n in (1, 256)] == [0, 1]


def test_a_long_hole_pages_even_if_it_is_found_only_at_its_end():
    holes = (departure(kind="silent", delta=1 - 1 / waits) for waits in (3, 8))
    assert [pages(hole, series=1) for hole in holes] == [0, 1]


def test_a_series_that_stops_in_its_first_minutes_pages():
    assert pages(departure(kind="silent", delta=1 - 1 / 16, readings_seen=25), series=2)


def test_a_pause_of_one_sender_is_one_witness_and_of_many_rooms_is_many():
    def silence(names):
        return together(*(departure(name, readings=8, kind="silent") for name in names))

    one_room = [f"plant/pump/{n}" for n in range(12)]
    assert [pages(silence(names), series=100) for names in (one_room, HOSTS)] == [0, 1]


def test_separate_rooms_are_witnesses_once_they_stay_off():
    def jump(readings):
        return together(*(departure(host, readings=readings) for host in HOSTS))

    assert [pages(jump(readings)) for readings in (2, 4)] == [0, 1]


@pytest.mark.parametrize(
    ("more", "paged"),
    [
        ({"delta": 0.95, "readings": 1}, False),
        ({"delta": 0.15, "readings": 32}, False),
        ({"delta": 0.95, "readings": 32, "kind": "drift"}, False),
        ({"delta": 0.95, "readings": 32}, True),
    ],
)
def test_a_young_series_pages_only_for_a_gross_abrupt_and_lasting_change(more, paged):
    driver = fleet(series=1)
    driver.feed(*departure(readings_seen=30, **more))
    [incident] = driver.incidents
    assert bool(incident["paged"]) == paged
    assert paged or "too young" in incident["why"]


@pytest.mark.parametrize(
    ("age_hours", "hours", "paged"),
    [(0.5, 0.4, True), (12, 6, False), (12, 24, True), (30, 6, True)],
)
def test_a_drift_on_a_first_day_waits_until_it_cannot_be_the_daily_swing(age_hours, hours, paged):
    driver, age, readings = fleet(series=1), round(360 * age_hours), round(360 * hours)
    driver.feed(*departure(kind="drift", delta=0.7, readings=readings, readings_seen=age))
    [incident] = driver.incidents
    assert bool(incident["paged"]) == paged
    assert paged or "may be its daily swing" in incident["why"]


@pytest.mark.parametrize(("span", "paged"), [(25.0, False), (4.0, True)])
def test_a_second_day_may_differ_from_the_first_by_the_whole_swing(span, paged):
    drift = departure(kind="drift", delta=0.7, readings=2000, readings_seen=360 * 36, span=span)
    assert pages(drift, series=1) == paged


def test_a_marginal_gap_pages_in_an_hourly_series_and_not_in_a_fast_one():
    marginal = (gap(delta=0.12, cadence_seconds=seconds) for seconds in (10, 3600))
    assert [pages([each], series=1) for each in marginal] == [0, 1]


def test_a_young_series_in_a_calm_fleet_needs_more_evidence():
    threshold = fleet().focus.pager.threshold
    assert threshold("normal", START, 200) > threshold("normal", START, 20_000) + 1


def test_the_way_back_from_a_shift_does_not_page():
    assert not pages(departure(delta=0.95, readings=64, returning=True), series=1)


def test_what_a_series_has_done_before_counts_for_less_unless_it_goes_further():
    driver = fleet()
    for number, actual in enumerate([70, 70, 70, 60_000]):
        driver.feed(*departure(at=START + 0.7 * DAY * number, readings=32, actual=actual))
        driver.restart()
    first, second, third, larger = (e.evidence.value for e in driver.focus.store.closed.values())
    assert first > second > third
    assert larger == pytest.approx(first, abs=0.2)
    assert "has often departed before" in driver.incidents[2]["why"]


@pytest.mark.parametrize(
    ("apart_seconds", "last_readings", "paged"),
    [(DAY, 16, [1, 1, 0]), (DAY + 1200, 16, [1, 1, 1]), (DAY, 64, [1, 1, 1])],
)
def test_a_daily_routine_stops_paging_unless_it_lasts_longer(apart_seconds, last_readings, paged):
    driver = fleet()
    for day, readings in enumerate([16, 16, last_readings]):
        at = START + day * apart_seconds
        driver.feed(*together(*(departure(host, at, readings=readings) for host in HOSTS)))
        driver.restart()
    assert [bool(each["paged"]) for each in driver.incidents] == paged


def test_page_bar_moves_the_size_that_pages():
    def smallest(page_bar):
        deltas = (percent / 100 for percent in range(10, 100))
        settings = {"focus": {"page_bar": page_bar}}
        return next(d for d in deltas if pages(departure(delta=d, readings=128), **settings))

    assert smallest(0.5) < smallest(1) < smallest(2)


@pytest.mark.parametrize("kind", ["limit", "mismatch"])
@pytest.mark.parametrize("priority", ["normal", "never"])
def test_what_the_user_asked_for_is_outside_the_budget(kind, priority):
    strict = {"false_pages_per_week": 1e-6, "page_bar": 100}
    driver = fleet(10**6, focus=strict, rooms={"plant": {"priority": priority}})
    driver.feed(gap(delta=0.11, kind=kind, requested=True, readings_seen=1))
    assert driver.pages[0]["paged"] == iso(START)


def test_marking_a_breach_as_expected_does_not_mute_the_limit():
    driver = fleet()
    driver.feed(*departure(kind="limit", requested=True))
    driver.act("expect")
    driver.feed(*departure(at=START + 5000, kind="limit", requested=True))
    assert len(driver.pages) == 2


def test_news_counts_only_for_the_latest_failure_of_a_series():
    driver = fleet(series=1)
    driver.feed(gap(delta=0.1, kind="volatility"), gap(at=START + 900, delta=0.1, kind="stuck"))
    driver.feed(*(news("ongoing", PUMP, START + 900 + 10 * 2**n, delta=0.9) for n in range(8)))
    assert [bool(each["paged"]) for each in driver.incidents] == [False, True]


@pytest.mark.parametrize(("series", "readings"), [(30, 2), (300, 4), (3000, 8), (100_000, 16)])
def test_a_gross_fault_pages_soon_in_a_calm_fleet_that_is_minutes_old(series, readings):
    assert pages(departure(delta=0.98, readings=readings, readings_seen=200), series)


def test_young_hosts_that_fall_silent_deserve_a_page_together_and_none_alone():
    driver = fleet(300)
    hosts = (f"host{n}/load" for n in range(300))
    events = together(*(departure(h, readings=4, kind="silent", readings_seen=20) for h in hosts))
    driver.feed(*(event for event in events if event.get("status") != "recovered"))
    incidents = list(driver.focus.store.open.values())
    assert driver.focus.pager.deserve_page_together(incidents)
    assert not driver.focus.pager.deserve_page_together(incidents[:1])


@pytest.mark.parametrize("readings_seen", [16, 1000])
def test_a_slow_series_that_stops_for_good_pages_in_a_large_fleet(readings_seen):
    driver, hour = fleet(10**6, rooms={"plant": {"priority": "low"}}), 3600
    driver.feed(gap(delta=0.1, kind="silent", readings_seen=readings_seen, cadence_seconds=hour))
    for waits in (2**n for n in range(1, 9)):
        at = START + 5 * hour * (waits - 1)
        driver.feed(progress(at - 1, 10**6), news("ongoing", at=at, delta=1 - 1 / waits))
    assert len(driver.pages) == 1


@pytest.mark.parametrize(
    ("name", "moved", "paged"),
    [
        ("errors", [1 / 60] * 4, False),
        ("errors", [1 / 300] * 20, False),
        ("errors_total", [1] * 300, False),
        ("errors", [1 / 300] * 200, True),
        ("errors", [0.5] * 8, True),
        ("errors_total", range(1, 300), True),
        ("alarm", [1] * 300, True),
    ],
)
def test_one_failed_request_after_a_quiet_hour_does_not_page(name, moved, paged):
    timeline = Timeline(learner={"refit": False})
    timeline.readings(
        {f"shop/{name}": [0] * 260 + list(moved) + [0] * (300 - len(moved))}, every=15
    )
    assert timeline.incidents
    assert bool(timeline.pages) == paged


@pytest.mark.parametrize(
    ("kind", "actual", "lower", "paged"),
    [
        ("deviation", 0.0, 20, 1),
        ("drift", 0.0, 20, 1),
        ("deviation", 5.0, 20, 0),
        ("drift", 0.0, 1, 0),
    ],
)
def test_a_series_that_stays_at_zero_pages_however_wide_its_band(kind, actual, lower, paged):
    driver = fleet()
    for burst in range(8):
        driver.feed(*departure(at=START + 7000 * burst, actual=200.0))
    first, *later = departure(at=START + DAY, delta=0.3, readings=32, actual=actual, kind=kind)
    first["gap"] |= {"lower": lower, "upper": 120 - lower}
    driver.feed(first, *later)
    assert [each["severity"] for each in driver.pages] == ["high"] * paged


def test_a_silence_is_not_excused_by_a_band_that_is_young():
    driver = fleet()
    driver.feed(*departure(kind="silent", readings_seen=60))
    assert driver.incidents[-1]["why"].endswith("at normal priority.")
