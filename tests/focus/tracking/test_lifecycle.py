import pytest

from collective_ai.runtime.times import iso
from tests.harness.focus.entries import PUMP, START, FocusDriver, about, fault, gap, news, progress

DAY = 86_400


def test_a_small_short_departure_closes_as_recovered_and_never_pages():
    driver = FocusDriver()
    driver.feed(progress(START, 1000), gap(delta=0.3), news("recovered", at=START + 40))
    [incident] = driver.incidents
    assert (incident["state"], incident["outcome"]) == ("closed", "recovered")
    assert (incident["opened"], incident["closed"]) == (iso(START), iso(START + 40))
    assert incident["paged"] is None


def test_duration_and_breadth_each_earn_a_page_and_raise_the_score():
    long, broad = FocusDriver(), FocusDriver()
    long.feed(gap(delta=0.5), *(news("ongoing", at=START + 10 * 2**n) for n in range(12)))
    broad.feed(*(gap(f"plant/pump/{n}", delta=0.5) for n in range(40)), progress(START))
    for driver in (long, broad):
        scores = [message["focus_score"] for message in driver.messages]
        assert scores[0] == 0.9 * 0.5
        assert scores == sorted(scores)
        assert scores[-1] > 0.7
        assert [message["change"] for message in driver.messages].count("paged") == 1


def test_a_second_shift_and_its_return_leave_the_first_alarm_open():
    driver = FocusDriver()
    driver.feed(*fault(), news("settled", at=START + 900, actual=95))
    second = fault(at=START + DAY, actual=130)
    second[0]["gap"] |= {"predicted": 95, "lower": 93, "upper": 97}
    driver.feed(*second, news("settled", at=START + DAY + 900, actual=130))
    driver.feed(news("settled", at=START + 2 * DAY, actual=95))  # Only 60 would be `returned`.
    assert [each["outcome"] for each in driver.incidents] == [None, "recovered"]

    driver.feed(news("settled", at=START + 3 * DAY, actual=60.2))
    assert driver.incidents[0]["outcome"] == "recovered"


def test_the_way_back_is_never_the_headline():
    driver = FocusDriver()
    driver.feed(gap(delta=0.4), gap(at=START + 80, delta=0.9, actual=60.1, returning=True))
    assert "read 70 °C" in driver.incidents[0]["headline"]


def test_without_news_only_a_page_about_the_present_stays_open():
    driver = FocusDriver()
    driver.feed(progress(START, 1000), gap("a/x", delta=0.2))
    driver.feed(*fault("b/x"), gap("c/x", kind="mismatch", requested=True))
    driver.feed(progress(START + 2 * DAY))
    assert [each["outcome"] for each in driver.incidents] == ["expired", None, "expired"]


def test_a_lagging_partition_holds_back_expiry():
    driver = FocusDriver()
    driver.feed(progress(START, partition=0, partitions=2), gap(delta=0.2))
    driver.feed(progress(START + 2 * DAY, partition=1, partitions=2))
    assert driver.incidents[0]["state"] == "open"


def test_an_incident_whose_series_is_evicted_expires():
    driver = FocusDriver()
    driver.feed(gap(), {"type": "retired", "by": "eviction", **about(PUMP, START)})
    assert driver.incidents[0]["outcome"] == "expired"


def test_limits_crowd_out_the_least_deserving():
    driver = FocusDriver(focus={"open_incidents_max": 50, "closed_incidents_max": 20})
    driver.feed(*fault())
    driver.feed(*(gap(f"site{n}/x", delta=0.1 + n % 7 / 10) for n in range(500)))
    store = driver.focus.store
    assert len(store.open) <= 50
    assert len(store.closed) == 20
    assert driver.incidents[0]["state"] == "open"
    assert {each["outcome"] for each in driver.incidents} == {None, "expired"}


def test_an_incident_past_the_limit_on_members_stays_one_incident():
    driver = FocusDriver(focus={"members_max": 100})
    driver.feed(*(gap(f"plant/x{n}") for n in range(400)), progress(START))
    assert [each["member_count"] for each in driver.pages] == [400]
    assert driver.focus.store.member_count == 50


def test_the_story_tells_what_happened_in_the_rooms_units_and_time():
    driver = FocusDriver(rooms={"plant": {"timezone": "Europe/Berlin"}})
    driver.feed(*fault(), gap("plant/pump/flow", START + 10, 0.2))
    decision = {"notice": "model", "decision": "adopted", "active_version": 2, "family": "cycle"}
    errors = {"error": 0.4, "incumbent_error": 1.1, "details": {"summary": "a cycle of 47 min"}}
    driver.feed({"type": "notice", "notice": decision | errors, **about(PUMP, START)})
    fact = {"name": "council", "data": {"cause": "sensor"}, "sentence": "Probably the sensor."}
    driver.feed({"type": "fact", "incident_id": driver.incidents[0]["incident_id"], **fact})
    driver.restart()
    driver.feed(*(news("recovered", series, START + 600) for series in (PUMP, "plant/pump/flow")))

    [incident] = driver.incidents
    for part in (
        "At 2026-01-05 01:00:00 CET, temperature in plant/pump read 95 °C",
        "where 60 °C (58.5 to 61.5 °C) was expected",
        "flow departed",
        "a cycle of 47 min",
        "Probably the sensor.",
        "back to normal after 10 minutes",
    ):
        assert part in incident["story"]
    assert incident["facts"] == {"council": {"cause": "sensor"}}
    assert "models.plant.pump.temperature" in [each.subject for each in driver.publications]


def test_old_history_pages_but_sends_no_alert():
    driver = FocusDriver(focus={"webhook_url": "http://127.0.0.1/hook"})
    old = [*fault("old/x"), news("recovered", "old/x", START + 400)]
    driver.feed(*(each | {"arrival": START + 30 * DAY} for each in old))
    assert (len(driver.pages), driver.notifications("webhook")) == (1, [])

    driver.feed(*fault("live/x"), news("recovered", "live/x", START + 400))
    assert [each["incident"]["state"] for each in driver.notifications("webhook")] == [
        "open",
        "closed",
    ]


@pytest.mark.parametrize(("stuck_at", "incidents"), [(0.0, 1), (30.0, 2)])
def test_a_series_that_is_stuck_where_it_failed_is_no_new_trouble(stuck_at, incidents):
    driver = FocusDriver()
    driver.feed(*fault(actual=0.0), news("settled", at=START + 400, actual=0.0))
    driver.feed(gap(at=START + 7200, kind="stuck", actual=stuck_at))
    assert len(driver.incidents) == incidents


def test_a_gap_on_the_way_down_from_a_rise_does_not_become_the_headline():
    driver = FocusDriver()
    easing = gap(at=START + 100, delta=0.7, actual=110.0)
    easing["gap"] |= {"predicted": 120.0, "lower": 119.0, "upper": 121.0}
    driver.feed(gap(delta=0.6, actual=120.0), easing)
    assert "read 120 °C, where 60" in driver.incidents[-1]["headline"]
