"""The threshold: the budget, priorities, and what a deployment learns from its near misses."""

import math
from datetime import datetime

import numpy as np
import pytest
from pydantic import ValidationError

from collective_ai.runtime.settings import Settings
from tests.harness.focus.entries import START, FocusDriver, departure, progress, together
from tests.harness.timeline import Timeline

HOUR, DAY, WEEK = 3600, 86_400, 604_800
MARKED = {name: {"priority": name} for name in ("high", "low", "never")}


def threshold(priority="normal", budget=1, **counts):
    driver = FocusDriver(focus={"false_pages_per_week": budget})
    driver.feed(progress(START, sum(counts.values()), priorities=counts))
    return driver.focus.pager.threshold(priority, START)


def test_a_tenth_of_the_budget_asks_as_much_as_ten_times_the_fleet():
    assert threshold(budget=1 / 16, normal=1024) == pytest.approx(threshold(normal=16 * 1024))


def test_marked_series_in_a_large_fleet_are_judged_as_if_alone_until_there_are_many():
    assert threshold("high", normal=100_000, high=15) == threshold(normal=1)
    assert threshold("high", normal=100_000, high=1600) > threshold(normal=100)


def test_rooms_that_are_low_or_never_leave_their_part_of_the_budget_to_the_rest():
    crowded, spared = threshold(normal=1024), threshold(normal=24, low=1000)
    assert threshold(normal=24, never=1000) < spared < crowded
    assert threshold("low", normal=24, low=1000) == pytest.approx(spared + math.log(10))


def test_priority_reaches_from_the_settings_to_the_page():
    random, timeline = np.random.default_rng(3), Timeline(rooms=MARKED, learner={"refit": False})
    names = [f"{room}/pump/flow" for room in (*MARKED, "normal")]
    columns = {
        name: random.normal(60, 0.5, 900) for name in (*names, *(f"x/y{n}/z" for n in range(99)))
    }
    for name in names:
        columns[name][600], columns[name][700:] = 70, 200
    timeline.readings(columns, every=60)
    seen = {name: [] for name in (*MARKED, "normal")}
    for incident in timeline.incidents:
        assert incident["priority"] == incident["room"].partition("/")[0]
        seen[incident["priority"]].append(bool(incident["paged"]))
    assert seen == {
        "high": [True, True],
        "normal": [False, True],
        "low": [False, True],
        "never": [False, False],
    }
    assert any("priority is never" in each["why"] for each in timeline.incidents)


def noisy_weeks(driver, weeks, per_day, seed=0):
    """Healthy machines on which several series blip at once, with a heavy tail of how many."""
    random = np.random.default_rng(seed)
    for at in START + np.sort(random.uniform(0, weeks * WEEK, round(7 * weeks * per_day))):
        machine, breadth = random.integers(50), min(int(random.pareto(2.2) + 1), 40)
        names = (f"site{machine}/server/{n}" for n in random.choice(40, breadth, replace=False))
        driver.feed(*together(*(departure(n, float(at), random.uniform(0.1, 0.6)) for n in names)))


def test_a_noisy_deployment_learns_a_higher_threshold_and_keeps_near_its_budget():
    driver = FocusDriver()
    driver.feed(progress(START, 2048))
    noisy_weeks(driver, weeks=3, per_day=160)
    driver.restart()
    later = [each for each in driver.focus.store.closed.values() if each.opened > START + WEEK]
    unlearned = threshold(normal=2048) + math.log(5)  # as if every series had departed
    assert sum(each.evidence.value >= unlearned for each in later) >= 10
    assert sum(each.paged is not None for each in later) <= 4


def test_a_gross_fault_pages_in_the_noisiest_deployment():
    driver = FocusDriver()
    driver.feed(progress(START, 2048))
    noisy_weeks(driver, weeks=0.05, per_day=5000)
    driver.feed(*departure(at=START + 0.05 * WEEK, delta=0.9, readings=64))
    assert driver.incidents[-1]["paged"]


def test_real_faults_page_however_many_there_are():
    driver = FocusDriver()
    driver.feed(progress(START, 1024))
    for number in range(200):  # Each of twenty pumps fails ten times.
        at = START + 0.37 * HOUR * number
        driver.feed(*departure(f"plant{number % 20}/pump/flow", at, delta=0.9, readings=64))
    assert len(driver.pages) == 200


def test_one_disturbance_of_many_rooms_teaches_no_more_than_one_near_miss():
    def threshold_after(rooms):
        driver = FocusDriver()
        driver.feed(progress(START, 64), *together(*(departure(f"h{n}/x") for n in range(64))))
        driver.feed(
            *together(*(departure(f"h{n}/x", START + DAY, 0.7, 4, actual=90) for n in range(rooms)))
        )
        assert not driver.pages
        return driver.focus.pager.threshold("normal", START + DAY + HOUR)

    assert threshold_after(0) < threshold_after(1) == pytest.approx(threshold_after(64))


@pytest.mark.parametrize(
    ("off", "more"),
    [(95.0, {"upper_limit": 90}), (95.0, {}), (np.nan, {}), (None, {}), ("fault", {})],
)
def test_page_after_seconds_waits_out_a_blip_and_no_longer(off, more):
    random = np.random.default_rng(5)
    timeline = Timeline(rooms={"plant": {"page_after_seconds": 700, **more}})

    def usual(count):
        return (
            ["idle", "running"] * (count // 2) if off == "fault" else random.normal(60, 0.5, count)
        )

    def be_off(readings):
        if off is None:
            timeline.wait(10 * readings)
        else:
            timeline.readings([off + n % 3 / 4 if off == 95 else off for n in range(readings)])

    timeline.readings(usual(3000))
    be_off(60)
    timeline.readings(usual(1500))
    assert not timeline.pages
    assert "must last 12 minutes first" in timeline.incidents[0]["why"]
    timeline.restart()
    be_off(130)
    [page] = timeline.pages
    waited = datetime.fromisoformat(page["paged"]) - datetime.fromisoformat(page["opened"])
    assert 700 <= waited.total_seconds() <= 770


@pytest.mark.parametrize(
    "settings",
    [
        {"focus": {"false_pages_per_week": 0}},
        {"rooms": {"plant": {"priority": "urgent"}}},
        {"rooms": {"plant": {"page_after_seconds": -1}}},
    ],
)
def test_a_senseless_setting_is_refused(settings):
    with pytest.raises(ValidationError):
        Settings(**settings)


def blips(driver, count, **more):
    """One series departs every five hours, and the pages are counted."""
    before = len(driver.pages)
    for _ in range(count):
        driver.feed(*departure(at=START + 5 * HOUR * len(driver.incidents), **more))
        driver.restart()
    return len(driver.pages) - before


@pytest.mark.parametrize("budget", [0.25, 1, 7])
def test_doubtful_pages_keep_to_the_budget_and_clear_ones_are_outside_it(budget):
    driver = FocusDriver(focus={"false_pages_per_week": budget})
    driver.feed(progress(START))
    burst, weeks = max(3, budget), 100 * 5 * HOUR / WEEK
    assert 0 < blips(driver, 100, delta=0.45) <= burst + budget * weeks
    assert any("used up the budget" in each["why"] for each in driver.incidents)
    assert blips(driver, 20, delta=0.7, readings=64) == 20


def test_a_doubtful_page_that_is_judged_real_is_not_charged():
    driver = FocusDriver()
    driver.feed(progress(START))
    for _ in range(10):
        assert blips(driver, 1, delta=0.45)
        incident = driver.focus.store.get(driver.incidents[-1]["incident_id"])
        driver.focus.pager.verdicts.add(incident.incident_id, incident, "real")


def test_a_noisy_marked_series_does_not_use_up_the_budget_of_another():
    driver = FocusDriver(rooms={"plant": {"priority": "high"}})
    driver.feed(progress(START, 2, priorities={"high": 2}))
    assert blips(driver, 10, delta=0.45) == 3
    assert blips(driver, 1, delta=0.45, series="plant/fan/speed") == 1


def spent():
    driver = FocusDriver()
    driver.feed(progress(START))
    assert blips(driver, 4, delta=0.45) == 3
    assert "used up the budget" in driver.incidents[-1]["why"]
    return driver


def test_what_the_budget_held_back_pages_next_time_if_it_is_judged_real():
    driver = spent()
    incident = driver.focus.store.get(driver.incidents[-1]["incident_id"])
    driver.focus.pager.verdicts.add("verdict", incident, "real")
    assert blips(driver, 1, delta=0.45) == 1
    driver.focus.pager.verdicts.undo("verdict")
    assert blips(driver, 1, delta=0.45) == 0


def test_what_the_budget_held_back_until_it_lasted_says_that_it_lasted():
    driver = spent()
    assert blips(driver, 1, delta=0.45, readings=64) == 1
    assert driver.pages[-1]["why"].endswith("because it had lasted so long.")
