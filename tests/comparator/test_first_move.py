"""The first move of a series that has never varied."""

import pytest

from tests.harness.timeline import Timeline


def after(values):
    timeline = Timeline()
    timeline.readings([float(value) for value in values], 15)
    return timeline


@pytest.mark.parametrize(
    "failure",
    [[1 / 60] * 4 + [0] * 100, [1 / 300] * 20 + [0] * 100, [1] * 300],
    ids=["a rate over a minute", "a rate over five", "a total"],
)
def test_one_failed_request_after_a_quiet_hour_is_not_critical(failure):
    timeline = after([0] * 260 + failure)
    assert timeline.gaps[0]["predicted"] == 0
    assert not [gap for gap in timeline.gaps if 0 < gap["upper"] < 1e-6]
    assert "critical" not in {each["severity"] for each in [*timeline.gaps, *timeline.incidents]}


@pytest.mark.parametrize("usual", [0, 1])
def test_a_flag_that_flips_and_stays_pages(usual):
    assert len(after([usual] * 260 + [1 - usual] * 20).pages) == 1


def test_a_first_move_that_grows_is_critical():
    (page,) = after([0] * 260 + [1 / 60] * 6 + [40.5] * 20).pages
    assert page["severity"] == "critical"
