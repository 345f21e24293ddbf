"""From readings to incidents and pages."""

import numpy as np
import pytest

from tests.harness.focus.entries import action, undo
from tests.harness.simulations import healthy_fleet
from tests.harness.timeline import SERIES, Timeline


@pytest.fixture
def around():
    random = np.random.default_rng(7)
    return lambda level, count: random.normal(level, 0.5, count)


def act(timeline, verb, incident):
    done = action(verb, timeline.now, incident_id=incident["incident_id"])
    timeline.tell_focus(done)
    return done


def failed_bearing(around, **settings):
    timeline = Timeline(**settings)
    timeline.readings([*around(60, 2000), *around(95, 5000)])
    return timeline


def test_a_failing_machine_does_not_close_its_own_alarm(around):
    timeline = failed_bearing(around)
    timeline.readings(around(95, 20_000))
    [failure] = timeline.pages
    assert failure["state"] == "open"

    known = len(timeline.incidents)
    timeline.readings([130, *around(95, 500)])
    [spike] = timeline.incidents[known:]
    assert (spike["members"][0]["actual"], spike["outcome"]) == (130, "recovered")
    assert timeline.pages[0]["state"] == "open"

    pages = len(timeline.pages)
    timeline.readings(around(60, 2000))
    assert (timeline.pages[0]["outcome"], len(timeline.pages)) == ("recovered", pages)


def test_a_failure_that_begins_gently_still_pages(around):
    timeline = Timeline(focus={"false_pages_per_week": 0.01})  # as strict as in a fleet
    timeline.readings([*around(60, 20_000), 64.2, *around(73, 500)])
    [failure] = timeline.pages
    assert (failure["state"], failure["gap_count"]) == ("open", 1)
    assert "because it had lasted so long" in failure["story"]


def test_a_person_can_accept_the_new_level(around):
    timeline = failed_bearing(around)
    act(timeline, "accept", timeline.pages[0])
    timeline.readings(around(95, 1000))
    assert [each["outcome"] for each in timeline.pages] == ["new_normal"]


def test_an_acceptance_that_is_undone_holds_until_the_old_level_is_back(around):
    timeline = failed_bearing(around)
    timeline.tell_focus(undo(act(timeline, "accept", timeline.pages[0]), timeline.now))
    timeline.readings(around(95, 1000))
    assert [each["state"] for each in timeline.pages] == ["open"]
    timeline.readings(around(60, 3000))
    assert [each["outcome"] for each in timeline.pages] == ["recovered"]


@pytest.mark.parametrize(
    "settings", [{"rooms": {"plant": {"on_shift": "adapt"}}}, {"focus": {"page_bar": 100}}]
)
def test_a_shift_that_holds_no_alarm_closes_as_the_new_normal(around, settings):
    timeline = failed_bearing(around, **settings)
    shift = max(timeline.incidents, key=lambda each: each["focus_score"])
    assert shift["outcome"] == "new_normal"


def test_a_healthy_fleet_pages_at_most_weekly():
    _, pages = healthy_fleet.run(series=24, days=35, every=60, seed=1)
    assert len(pages) <= 5


def test_a_creep_is_not_quietly_learned(around):
    timeline = Timeline()
    timeline.readings(around(60, 7 * 8640))
    known = len(timeline.gaps)
    timeline.readings(around(60, 2 * 8640) + 0.1 * np.arange(2 * 8640) / 360)
    assert "drift" in timeline.kinds[known:]
    assert [each["state"] for each in timeline.pages] == ["open"]


@pytest.mark.parametrize("days", [1, 14])
def test_a_creep_pages_once_however_long_it_lasts(days, around):
    minutes = np.arange(28 * 1440)
    creep = 0.1 * np.clip(minutes - 7 * 1440, 0, days * 1440) / 60
    timeline = Timeline()
    timeline.readings(around(60, len(minutes)) + creep, every=60)
    assert [each["state"] for each in timeline.pages] == ["open"]


def test_a_gateway_that_stops_is_one_incident_and_a_spike_is_another(around):
    behind = [f"plant/gateway/device{n // 5}/sensor{n % 5}" for n in range(500)]
    timeline = Timeline()
    timeline.readings({series: around(60, 300) for series in [*behind, SERIES]})
    known = len(timeline.incidents)
    timeline.readings([*around(60, 5), 95, *around(60, 100)])
    timeline.wait()

    gateway, spike = sorted(timeline.incidents[known:], key=lambda each: each["room"])
    assert (gateway["room"], len(gateway["members"])) == ("plant/gateway", 500)
    assert gateway["paged"]
    assert (spike["room"], len(spike["members"])) == ("plant/pump", 1)


def test_an_expected_shape_pages_only_when_much_larger_or_no_longer_expected(around):
    timeline, pauses = Timeline(), iter([1777, 2903, 1201, 2300])  # no period to learn

    def pages_for(height):
        known = len(timeline.pages)
        timeline.readings([*around(60 + height, 20), *around(60, next(pauses))])
        return len(timeline.pages) - known

    timeline.readings(around(60, 2000))
    assert pages_for(20) == 1
    verdict = act(timeline, "expect", timeline.pages[0])
    timeline.restart()
    assert [pages_for(20), pages_for(60)] == [0, 1]
    timeline.tell_focus(undo(verdict, timeline.now))
    assert pages_for(20) == 1


def test_a_restart_with_an_incident_open_changes_nothing(around):
    timeline = Timeline()
    timeline.readings([*around(60, 2000), *around(95, 30)])
    [before] = timeline.pages
    timeline.restart()
    timeline.readings([*around(95, 30), *around(60, 500)])

    [after] = timeline.pages
    kept = ("incident_id", "opened", "paged")
    assert [after[key] for key in kept] == [before[key] for key in kept]
    changes = [m["change"] for m in timeline.changes if m["incident_id"] == after["incident_id"]]
    assert (changes.count("paged"), changes.count("closed")) == (1, 1)


def test_a_series_that_stays_silent_pages_and_recovers(around):
    timeline = Timeline()
    timeline.readings(around(60, 500))
    timeline.wait(1800)
    timeline.readings(around(60, 10))
    assert [each["outcome"] for each in timeline.pages] == ["recovered"]


def test_a_run_of_invalid_readings_pages_and_one_does_not(around):
    timeline = Timeline()
    timeline.readings([*around(60, 500), np.nan, *around(60, 500)])
    assert not timeline.pages
    timeline.readings([np.nan] * 200)
    assert len(timeline.pages) == 1


def test_a_series_retired_by_its_source_never_pages(around):
    timeline = Timeline()
    timeline.readings(around(60, 500))
    timeline.stale()
    timeline.wait(86_400)
    assert not timeline.pages


def test_a_series_retired_by_an_operator_never_pages_until_that_is_undone(around):
    timeline = Timeline()
    timeline.readings(around(60, 500))
    retirement = action("retire", timeline.now, room="plant/pump", event_type="temperature")
    timeline.tell_focus(retirement)
    timeline.readings([*around(95, 30), *around(60, 500)])
    timeline.wait(86_400)
    assert not timeline.pages

    timeline.tell_focus(undo(retirement, timeline.now))
    timeline.readings([*around(60, 2000), *around(195, 60)])
    assert len(timeline.pages) == 1


@pytest.mark.parametrize(
    ("every", "swing", "hour"), [(2, 40, 18), (10, 200, 18), (60, 200, 18), (300, 200, 15)]
)
def test_a_smooth_daily_curve_is_no_drift_on_its_first_day(every, swing, hour, around):
    days = np.arange(0, 1.2, every / 86_400)
    curve = swing / 2 * np.sin(2 * np.pi * (days + hour / 24))
    timeline = Timeline(learner={"refit": False})
    timeline.readings(around(curve, len(days)), every=every)
    assert timeline.gaps == []


EARLIER_TROUBLES = {
    "drift": lambda around: around(np.linspace(60, 70, 6000), 6000),
    "open shift": lambda around: around(80, 60),
    "small settled shift": lambda around: around(66, 600),
    "noise": lambda around: 60 + 2.6 * around(0, 80),
    "way back": lambda around: [*around(80, 600), *around(60, 6)],
    "return": lambda around: [*around(80, 600), *around(60, 30)],
}


@pytest.mark.parametrize(
    ("trouble", "failure"),
    [
        *((trouble, "drop") for trouble in EARLIER_TROUBLES),
        *((trouble, failure) for trouble in ("drift", "noise") for failure in ("spike", "stuck")),
        ("way back", "slide"),
        ("return", "slide"),
    ],
)
def test_an_earlier_trouble_does_not_hide_a_new_failure(trouble, failure, around):
    timeline = Timeline(learner={"refit": False})
    earlier = EARLIER_TROUBLES[trouble](around)
    timeline.readings([*around(60, 6000), *earlier], every=60)
    gaps, known = len(timeline.gaps), len(timeline.incidents)
    pages = len(timeline.pages)
    assert gaps
    failures = {
        "drop": around(21, 40),
        "slide": [*np.linspace(60, 21, 12), *around(21, 40)],
        "spike": [130],
        "stuck": [np.mean(earlier[-20:])] * 200,  # not at an outlier, which is a drift first
    }
    timeline.readings(failures[failure], every=60)
    assert timeline.kinds[gaps] == ("stuck" if failure == "stuck" else "deviation")
    # An earlier trouble that had not paged may take the failure in, and page for it.
    new = timeline.incidents[known:]
    assert [bool(each["paged"]) for each in new] == [True] if new else len(timeline.pages) > pages


def test_a_fall_that_takes_the_level_through_its_old_one_is_no_way_back(around):
    timeline = Timeline()
    timeline.readings([*around(60, 6000), *around(66, 600), *around(50, 5)], every=60)
    assert [round(gap["actual"], -1) for gap in timeline.gaps] == [70, 50]


def test_a_larger_fall_just_after_a_rise_is_a_gap_in_the_same_page(around):
    timeline = Timeline()
    timeline.readings([*around(60, 6000), *around(80, 5), *around(21, 40)], every=60)
    assert ([round(gap["actual"], -1) for gap in timeline.gaps], len(timeline.pages)) == (
        [80, 20],
        1,
    )
