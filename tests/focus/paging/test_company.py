"""Series that stray with a gap, from readings to the page."""

import numpy as np
import pytest

from tests.harness.focus.entries import START, FocusDriver, about, gap
from tests.harness.timeline import Timeline

READINGS, SPIKE = 1500, 1400


def paged(others, place="server", *, first=True, restless=False, restart=False, swing=0):
    """One series spikes. Twelve others move with it by `others` standard deviations."""
    random = np.random.default_rng(1)
    timeline = Timeline(
        learner={"refit": False}, focus={"false_pages_per_week": 1 if restless else 0.1}
    )
    columns = {f"{place}/s{n}": random.normal(60, 1, READINGS) for n in range(12)}
    for values in columns.values():
        values[SPIKE] = 60 + others
        values += swing * np.sin(np.arange(READINGS) * 2 * np.pi / 1440)
    if restless:
        columns |= {f"server/r{n}": 60 + random.standard_t(2, READINGS) for n in range(300)}
    spiking = {"server/load": random.normal(60, 1, READINGS)}
    spiking["server/load"][SPIKE] = 80
    columns = spiking | columns if first else columns | spiking
    timeline.readings({name: values[:SPIKE] for name, values in columns.items()}, every=60)
    if restart:
        timeline.restart()
    timeline.readings({name: values[SPIKE:] for name, values in columns.items()}, every=60)
    [incident] = (each for each in timeline.incidents if "load" in each["headline"])
    assert restless or incident["member_count"] == 1
    assert not incident["paged"] or "of its room moved with it" in incident["why"]
    return bool(incident["paged"])


@pytest.mark.parametrize("how", [{"first": True}, {"first": False}, {"restart": True}])
def test_a_spike_pages_if_its_room_strays_with_it(how):
    assert [paged(others, **how) for others in (0, 6.5)] == [False, True]


def test_strays_that_are_small_beside_their_daily_swing_count_for_little():
    assert not paged(6.5, swing=30)


def test_strays_of_another_room_are_no_company():
    assert not paged(6.5, place="elsewhere")


def test_the_usual_strays_of_a_restless_room_are_no_company():
    assert not paged(0, restless=True)


@pytest.mark.parametrize(("strays", "incidents"), [(8.0, 1), (0.0, 2)])
def test_latecomers_to_a_room_that_moved_as_a_whole_do_not_page_again(strays, incidents):
    driver = FocusDriver()
    for name, at in (("server/load", START), ("server/heat", START + 300)):
        company = {"type": "company", "series": strays, **about(name, at)}
        driver.feed(gap(name, at, 0.9, readings_seen=250_000), company)
    assert len(driver.pages) == len(driver.incidents) == incidents
