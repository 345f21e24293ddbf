"""A story does not pass a forecast that followed the fault for what is normal."""

import pytest

from tests.harness.focus.entries import START, FocusDriver, gap, progress


@pytest.mark.parametrize(("predicted", "is_told"), [(80.0, True), (60.5, False)])
def test_the_first_gaps_range_is_told_if_the_strongest_was_judged_by_another(predicted, is_told):
    driver, worse = FocusDriver(), gap(at=START + 10, delta=0.7, actual=95.0)
    worse["gap"] |= {"predicted": predicted, "lower": predicted - 1, "upper": predicted + 1}
    driver.feed(gap(actual=82.0), worse, progress(START + 100))
    [incident] = driver.incidents
    assert "read 95 °C" in incident["story"]
    assert ("at its first gap, 58.5 to 61.5 °C was expected" in incident["story"]) == is_told
