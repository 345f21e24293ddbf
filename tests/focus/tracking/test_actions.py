import datetime as dt

import pytest

from collective_ai.runtime.times import iso
from tests.harness.focus.entries import (
    PUMP,
    START,
    FocusDriver,
    action,
    fault,
    gap,
    news,
    progress,
    silence,
    undo,
)

HOUR, DAY = 3600, 86_400
WEBHOOK = {"webhook_url": "http://127.0.0.1/hook"}


def passing_fault(at, series=PUMP, **more):
    return [*fault(series, at, **more), news("recovered", series, at + 400)]


def test_an_acknowledged_incident_sinks_in_the_queue_until_that_is_undone():
    driver = FocusDriver()
    driver.feed(*fault("a/x"), *fault("b/x"), gap("c/x", kind="invalid", delta=1.0))
    done = driver.act("acknowledge", which=0)
    driver.restart()
    assert driver.focus.ranked_series() == ["b\x1fx", "a\x1fx", "c\x1fx"]
    assert "the night shift acknowledged it" in driver.incidents[0]["story"]

    driver.feed(undo(done))
    assert driver.focus.ranked_series() == ["a\x1fx", "b\x1fx", "c\x1fx"]
    assert "acknowledged" not in driver.incidents[0]["story"]


@pytest.mark.parametrize(("verb", "outcome"), [("dismiss", "dismissed"), ("accept", "new_normal")])
def test_closing_by_hand_can_be_undone_without_a_second_page(verb, outcome):
    driver = FocusDriver()
    driver.feed(*fault())
    done = driver.act(verb, START + 400)
    assert driver.incidents[0]["outcome"] == outcome
    assert len(driver.notifications("comparator")) == (verb == "accept")

    driver.restart()
    driver.feed(undo(done, START + 500))
    assert (driver.incidents[0]["state"], driver.incidents[0]["closed"]) == ("open", None)
    assert [message["change"] for message in driver.messages].count("paged") == 1


def test_undoing_a_dismissal_after_recovery_does_not_reopen():
    driver = FocusDriver()
    driver.feed(*fault())
    done = driver.act("dismiss", START + 400)
    driver.feed(news("recovered", at=START + 450), undo(done, START + 500))
    assert driver.incidents[0]["outcome"] == "recovered"


def test_what_cannot_be_done_is_recorded_with_its_reason():
    driver = FocusDriver()
    driver.feed(gap("a/x", kind="silent"), *passing_fault(START))
    done = [
        driver.act("accept", which=0),
        driver.act("dismiss"),
        action("expect", incident_id="none"),
    ]
    driver.feed(done[-1])
    reasons = [driver.focus.rules.actions[each["action_id"]].refused for each in done]
    assert ["no level" in reasons[0], "closed" in reasons[1], "no incident" in reasons[2]] == [
        1
    ] * 3
    assert [each["outcome"] for each in driver.incidents] == [None, "recovered"]


@pytest.mark.parametrize(
    ("repeat", "pages"),
    [
        (passing_fault(START + DAY), False),
        (passing_fault(START + DAY, actual=165.0), True),
        (passing_fault(START + DAY, actual=25.0), True),
        (passing_fault(START + DAY, "plant/pump/flow"), True),
        ([*fault(at=START + DAY), news("ongoing", at=START + DAY + HOUR, actual=95.0)], True),
    ],
    ids=["same", "larger", "opposite", "other series", "longer"],
)
def test_expected_covers_only_a_like_repeat(repeat, pages):
    driver = FocusDriver()
    driver.feed(*passing_fault(START))
    driver.act("expect")
    driver.feed(*repeat)
    assert bool(driver.incidents[1]["paged"]) == pages


def test_a_silence_covers_its_subtree_and_nothing_beside_it():
    driver = FocusDriver(focus=WEBHOOK)
    driver.feed(silence("plant/line1", START, HOUR))
    driver.restart()
    driver.feed(*fault("plant/line1/pump/x"), *fault("plant/line10/pump/x"))
    assert [(each["silenced"], bool(each["paged"])) for each in driver.incidents] == [
        (1, 0),
        (0, 1),
    ]
    assert [each["room"] for each in driver.notifications("webhook")] == ["plant/line10/pump"]


def test_a_fault_that_outlasts_a_silence_pages_when_it_ends():
    driver = FocusDriver(focus=WEBHOOK)
    driver.feed(silence("plant", START, HOUR), *fault(), news("settled", at=START + 900, actual=95))
    driver.feed(progress(START + HOUR - 10))
    assert (driver.incidents[0]["state"], driver.pages) == ("open", [])
    driver.feed(progress(START + HOUR))
    assert driver.pages[0]["paged"] == iso(START + HOUR)
    assert len(driver.notifications("webhook")) == 1


def test_lifting_a_silence_lets_the_page_out():
    driver, quiet = FocusDriver(), silence("plant/pump", START, DAY, event_type="temperature")
    driver.feed(quiet, *fault(), progress(START + 400))
    assert not driver.pages
    driver.feed(undo(quiet), progress(START + 410))
    assert driver.pages


@pytest.mark.parametrize(
    ("repeat", "when", "pages"),
    [
        ("daily", "2026-01-04T22:30+01:00", True),
        ("daily", "2026-01-09T22:05+01:00", False),
        ("daily", "2026-01-10T00:30+01:00", False),
        ("daily", "2026-01-10T01:05+01:00", True),
        ("daily", "2026-07-01T22:05+02:00", False),
        ("daily", "2026-07-02T01:05+02:00", True),
        ("weekly", "2026-01-06T22:05+01:00", True),
        ("weekly", "2026-07-06T22:05+02:00", False),
    ],
)
def test_a_recurring_silence_keeps_local_time(repeat, when, pages):
    driver = FocusDriver()
    monday_night = dt.datetime.fromisoformat("2026-01-05T22:00+01:00").timestamp()
    driver.feed(silence("plant", monday_night, 3 * HOUR, repeat, "Europe/Berlin"))
    driver.feed(*passing_fault(dt.datetime.fromisoformat(when).timestamp()))
    assert bool(driver.pages) == pages


def test_retiring_ends_what_is_open_and_mutes_gaps_already_on_their_way():
    driver, retirement = FocusDriver(), action("retire", room="plant")
    driver.feed(progress(START, 1000), gap(), retirement, retirement)
    driver.feed(gap("plant/fan/x", START + 5, kind="limit", requested=True), undo(retirement))
    assert [(each["outcome"], each["paged"]) for each in driver.incidents] == [
        ("expired", None)
    ] * 2
    commands = [(c["command"]["command"], c["room"]) for c in driver.notifications("comparator")]
    assert commands == [("retire", "plant"), ("retire", "plant/fan"), ("unretire", "plant")]


def judge(driver, verdict, which=-1):
    done = action("verdict", incident_id=driver.incidents[which]["incident_id"], verdict=verdict)
    driver.feed(done)
    return done


@pytest.mark.parametrize("entries", [fault(), passing_fault(START), [gap(delta=0.1)]])
def test_a_verdict_is_replaced_and_undone_and_leaves_the_incident_as_it_is(entries):
    driver = FocusDriver()
    driver.feed(progress(START, 10_000), *entries)
    before = driver.incidents[0]
    first, second = judge(driver, "noise"), judge(driver, "real")
    driver.feed(first)  # The log may hold an entry twice.
    for standing, done in (("real", second), ("noise", first)):
        driver.restart()
        assert driver.incidents[0]["verdict"] == standing
        assert driver.incidents[0]["state"] == before["state"]
        driver.feed(undo(done))
    changed = {key for key, value in driver.incidents[0].items() if value != before[key]}
    assert changed <= {"revision", "change", "new_gap_ids"}


def test_no_verdict_or_expectation_mutes_a_hard_limit():
    driver = FocusDriver(focus=WEBHOOK)
    for at in range(int(START), int(START) + 10 * DAY, DAY):
        driver.feed(gap(at=at, kind="limit", delta=1.0, requested=True))
        driver.feed(news("recovered", at=at + 20))
        judge(driver, "noise")
        driver.act("expect", at + 30)
    states = [each["incident"]["state"] for each in driver.notifications("webhook")]
    assert states == ["open", "closed"] * 10


@pytest.mark.parametrize("verb", ["acknowledge", "expect", "accept", "dismiss"])
def test_a_repeated_action_is_not_kept_so_one_undo_takes_it_back(verb):
    driver = FocusDriver()
    driver.feed(*fault())
    done = driver.act(verb, START + 400)
    driver.act(verb, START + 410)
    assert len(driver.focus.rules.actions) == 1
    driver.feed(undo(done))
    assert driver.incidents[0]["state"] == "open" and not driver.incidents[0]["acknowledged"]
    assert driver.focus.rules.count == 0
