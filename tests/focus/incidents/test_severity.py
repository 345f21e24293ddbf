import pytest

from tests.harness.focus.entries import START, FocusDriver, gap, news, progress

NEVER = {"plant": {"priority": "never"}}
STILL_OFF = news("ongoing", at=START + 600) | {"delta": 0.99}


@pytest.mark.parametrize(
    ("entries", "rooms", "severity"),
    [
        ([gap(delta=1.0), news("recovered", at=START + 50)], NEVER, "medium"),
        ([gap(delta=1.0), news("recovered", at=START + 50)], {}, "high"),
        ([gap(delta=1.0), STILL_OFF], NEVER, "high"),
        ([gap(delta=1.0), STILL_OFF], {}, "critical"),
        ([gap(delta=0.1, kind="silent"), STILL_OFF], {}, "critical"),
        ([gap(delta=0.1, kind="silent", requested=True)], {}, "medium"),
        ([gap(delta=1.0, kind="limit", requested=True)], {}, "critical"),
        ([gap(delta=0.116, kind="mismatch", requested=True)], {}, "low"),
    ],
)
def test_critical_takes_a_page_and_a_second_reading_or_the_users_own_rule(entries, rooms, severity):
    driver = FocusDriver(rooms=rooms)
    driver.feed(progress(START), *entries)
    assert driver.incidents[0]["severity"] == severity
