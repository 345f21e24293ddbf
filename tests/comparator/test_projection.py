"""Series that are heading for a limit."""

from datetime import datetime

import numpy as np
import pytest

from collective_ai.runtime.names import series_name
from collective_services.comparator.checks.projection.check import (
    EMPTY_AT_ZERO,
    FULL_AT_100,
    NO_LIMIT,
    implied_limit,
)
from tests.harness.timeline import SERIES, START, Timeline

DAY, HOUR = 86_400, 3600
DISK = "db1/disk/free_gb"


@pytest.fixture(params=range(2))
def rng(request):
    return np.random.default_rng(request.param)


def days(count, every=600):
    return np.arange(0, count * DAY, every) / DAY


def after(values, every=600, series=DISK, **room):
    timeline = Timeline(rooms={"plant": room})
    timeline.readings(values, every, series)
    return timeline


def day_of(text):
    return (datetime.fromisoformat(text).timestamp() - START) / DAY


def projected(timeline):
    return [gap for gap in timeline.gaps if gap["kind"] == "projected"]


def projections(timeline):
    return [each for each in timeline.incidents if "at that trend" in each["headline"]]


@pytest.mark.parametrize("swing", [0, 4])
def test_a_filling_disk_pages_once_a_week_ahead_and_says_how_long_is_left(swing, rng):
    t = days(22)
    free = 100 - 5 * t + swing * np.sin(2 * np.pi * t) + rng.normal(0, 0.1, len(t))
    timeline = after(free.clip(0))
    first, *later = projected(timeline)
    assert 12 < day_of(first["ts"]) < 14.5
    assert day_of(first["ts"]) + first["seconds_left"] / DAY == pytest.approx(20, abs=1)
    assert (first["lower"], later[-1]["severity"]) == (0, "critical")
    (incident,) = projections(timeline)
    assert (incident["paged"], incident["closed"]) == (first["ts"], None)
    found_by = 3 if swing else 0  # Under a swing, it takes until then to tell the trend.
    assert not [page for page in timeline.pages if found_by < day_of(page["paged"]) < 12]


def test_a_cleanup_ends_it_at_once_and_is_no_new_page(rng):
    t = days(24)
    timeline = after(100 - 5 * t + 300 * (t >= 16) + rng.normal(0, 0.1, len(t)))
    (page,) = timeline.pages
    assert (page["outcome"], day_of(page["closed"])) == ("recovered", pytest.approx(16, abs=0.02))


def test_it_ends_when_the_loss_stops(rng):
    t = days(20)
    (incident,) = projections(after(100 - 5 * t.clip(max=15) + rng.normal(0, 0.1, len(t))))
    assert 15 < day_of(incident["closed"]) < 17.5


@pytest.mark.parametrize("hours", [1, 6, 48])
def test_a_runaway_is_projected_while_a_third_of_the_time_is_left(hours, rng):
    t = days(3 + hours / 24, 60)
    free = 400 * (1 - (t - 3).clip(0) * 24 / hours) + rng.normal(0, 0.2, len(t))
    first = projected(after(free, 60))[0]
    left = (3 - day_of(first["ts"])) * DAY + hours * HOUR
    assert left > hours * HOUR / 3
    assert first["seconds_left"] == pytest.approx(left, rel=0.25)


def test_a_disk_that_fills_in_office_hours_is_projected_days_ahead(rng):
    t = days(40)
    used = (rng.exponential(1, len(t)) * (t % 7 < 5) * (abs(t % 1 - 0.5) < 0.2)).cumsum()
    assert 31 < day_of(projected(after(1.001 * used[-1] - used))[0]["ts"]) < 37


@pytest.mark.parametrize("noise", [0, 0.3], ids=["taken for a counter", "a gauge"])
def test_a_hard_limit_is_projected_before_it_is_passed(noise, rng):
    t = days(32)
    timeline = after(60 + t + rng.normal(0, noise, len(t)), series=SERIES, upper_limit=90)
    assert [each["upper"] for each in projected(timeline)][:1] == [90]
    assert 22 < day_of(timeline.pages[0]["paged"]) < 24.5
    assert len(projections(timeline)) == 1


CALM = {
    "far from full": lambda t, rng: 2000 - 5 * t,
    "gaining": lambda t, rng: 10 + 5 * t,
    "a daily swing": lambda t, rng: 30 + 25 * np.sin(2 * np.pi * t),
    "cleaned each night": lambda t, rng: 100 - 80 * (t % 1),
    "cleaned each hour": lambda t, rng: 100 - 80 * (t * 24 % 1),
    "one large file": lambda t, rng: 100 - 80 * (t > 10),
    "a lone zero": lambda t, rng: (500 - 5 * t) * (t != 10),
    "low and level": lambda t, rng: 3 + 0 * t,
}


@pytest.mark.parametrize("signal", CALM)
def test_nothing_is_projected_for_a_disk_that_is(signal, rng):
    t = days(20, 120)
    timeline = after(CALM[signal](t, rng) + rng.normal(0, 0.1, len(t)), 120)
    assert not [gap for gap in projected(timeline) if day_of(gap["ts"]) > 2]


def test_a_cleanup_that_fails_to_run_is_projected(rng):
    t = days(10.24, 120)
    free = 100 - 80 * np.where(t < 10, t % 1, t - 9) + rng.normal(0, 0.1, len(t))
    late = [day_of(gap["ts"]) for gap in projected(after(free, 120)) if day_of(gap["ts"]) > 2]
    assert 10 < late[0] < 10.1


@pytest.mark.parametrize("period, full, loss", [(1, 40, 25), (7, 100, 10)])
def test_each_regular_cleanup_ends_it_and_a_failed_one_pages_anew(period, full, loss, rng):
    t = days(4 * period + full / loss - period)
    free = full - loss * np.where(t < 4 * period, t % period, t - 3 * period)
    *early, failed = projections(after(free + rng.normal(0, 0.05, len(t))))
    closed = [day_of(each["closed"]) for each in early]
    assert closed == pytest.approx([period, 2 * period], abs=0.02)
    assert day_of(failed["paged"]) > 4 * period


def test_a_nightly_cleanup_pages_on_its_first_two_days_only(rng):
    t = days(8, 300)
    timeline = after(40 - 25 * (t % 1) + rng.normal(0, 0.05, len(t)), 300)
    assert [int(day_of(page["paged"])) for page in timeline.pages] == [0, 1]


@pytest.mark.parametrize("phase", [0, 0.25, 0.5, 0.75])
def test_the_first_days_of_a_swing_under_its_limit_are_not_projected(phase, rng):
    t = days(4, 300)
    level = 60 + 12 * np.sin(2 * np.pi * (t + phase)) + rng.normal(0, 0.2, len(t))
    assert not projected(after(level, 300, SERIES, upper_limit=80))


def test_events_do_not_depend_on_frames_or_restarts(rng):
    t = days(18)
    free = 100 - 5 * t + 300 * (t >= 17) + rng.normal(0, 0.1, len(t))
    whole, cut = after(free), Timeline(rooms={"plant": {}})
    for piece in np.array_split(free, 9):
        cut.readings(piece, 600, DISK)
        cut.restart()
    assert cut.gaps == whole.gaps != []


@pytest.mark.parametrize(
    "room, event_type, limit",
    [
        ("node/db1", "node_filesystem_avail_bytes", EMPTY_AT_ZERO),
        ("rds/orders", "FreeStorageSpace", EMPTY_AT_ZERO),
        ("host/disk/sda1", "free", EMPTY_AT_ZERO),
        ("node/db1", "node_memory_MemAvailable_bytes", EMPTY_AT_ZERO),
        ("host/disk/sda1", "used_percent", FULL_AT_100),
        ("node/db1", "node_memory_MemFree_bytes", NO_LIMIT),
        ("host/cpu", "usage_percent", NO_LIMIT),
        ("build", "seconds_remaining", NO_LIMIT),
        ("free/disk", "temperature", NO_LIMIT),
    ],
)
def test_a_name_can_imply_a_limit(room, event_type, limit):
    assert implied_limit(series_name(room, event_type)) == limit


@pytest.mark.parametrize("minutes", [15, 30, 60])
@pytest.mark.parametrize("heads_for, is_projected", [(190, False), (400, True)])
def test_a_warm_up_is_projected_only_if_it_would_pass_the_limit(
    heads_for, is_projected, minutes, rng
):
    since = (np.arange(0, 8 * HOUR, 15) - 3 * HOUR).clip(0) / 60
    slowness = 3 if is_projected else 1
    heat = 20 + (heads_for - 20) * (1 - np.exp(-since / (slowness * minutes)))
    timeline = after(rng.normal(heat, 0.3), 15, SERIES, upper_limit=220)
    assert bool(projected(timeline)) == is_projected
