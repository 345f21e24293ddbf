import pytest

from collective_services.tools.durations import parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("0s", 0), ("45m", 2700), ("1.5h", 5400), ("1h30m", 5400), ("2d", 172_800), ("1w", 604_800)],
)
def test_a_duration_is_the_sum_of_its_parts(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "5", "h", "-1h", "1h30", "1 h", "5ms", "2026-03-01"])
def test_anything_else_is_not_a_duration(text):
    assert parse_duration(text) is None
