import datetime as dt

import pytest

from collective_ai.runtime.times import iso
from tests.harness.focus.entries import (
    PUMP,
    START,
    Desk,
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
    desk = Desk()
    desk.tell(*fault("a/x"), *fault("b/x"), gap("c/x", kind="invalid", delta=1.0))
    done = desk.act("acknowledge", which=0)
    desk.restart()
    assert desk.focus.ranked_series() == ["b\x1fx", "a\x1fx", "c\x1fx"]
    assert "the night shift acknowledged it" in desk.incidents[0]["story"]

    desk.tell(undo(done))
    assert desk.focus.ranked_series() == ["a\x1fx", "b\x1fx", "c\x1fx"]
    assert "acknowledged" not in desk.incidents[0]["story"]


@pytest.mark.parametrize(("verb", "outcome"), [("dismiss", "dismissed"), ("accept", "new_normal")])
def test_closing_by_hand_can_be_undone_without_a_second_page(verb, outcome):
    desk = Desk()
    desk.tell(*fault())
    done = desk.act(verb, START + 400)
    assert desk.incidents[0]["outcome"] == outcome
    assert len(desk.letters("comparator")) == (verb == "accept")

    desk.restart()
    desk.tell(undo(done, START + 500))
    assert (desk.incidents[0]["state"], desk.incidents[0]["closed"]) == ("open", None)
    assert [message["change"] for message in desk.messages].count("paged") == 1


def test_undoing_a_dismissal_after_recovery_does_not_reopen():
    desk = Desk()
    desk.tell(*fault())
    done = desk.act("dismiss", START + 400)
    desk.tell(news("recovered", at=START + 450), undo(done, START + 500))
    assert desk.incidents[0]["outcome"] == "recovered"


def test_what_cannot_be_done_is_recorded_with_its_reason():
    desk = Desk()
    desk.tell(gap("a/x", kind="silent"), *passing_fault(START))
    done = [desk.act("accept", which=0), desk.act("dismiss"), action("expect", incident_id="none")]
    desk.tell(done[-1])
    reasons = [desk.focus.rules.actions[each["action_id"]].refused for each in done]
    assert ["no level" in reasons[0], "closed" in reasons[1], "no incident" in reasons[2]] == [
        1
    ] * 3
    assert [each["outcome"] for each in desk.incidents] == [None, "recovered"]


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
    desk = Desk()
    desk.tell(*passing_fault(START))
    desk.act("expect")
    desk.tell(*repeat)
    assert bool(desk.incidents[1]["paged"]) == pages


def test_a_silence_covers_its_subtree_and_nothing_beside_it():
    desk = Desk(focus=WEBHOOK)
    desk.tell(silence("plant/line1", START, HOUR))
    desk.restart()
    desk.tell(*fault("plant/line1/pump/x"), *fault("plant/line10/pump/x"))
    assert [(each["silenced"], bool(each["paged"])) for each in desk.incidents] == [(1, 0), (0, 1)]
    assert [each["room"] for each in desk.letters("webhook")] == ["plant/line10/pump"]


def test_a_fault_that_outlasts_a_silence_pages_when_it_ends():
    desk = Desk(focus=WEBHOOK)
    desk.tell(silence("plant", START, HOUR), *fault(), news("settled", at=START + 900, actual=95))
    desk.tell(progress(START + HOUR - 10))
    assert (desk.incidents[0]["state"], desk.pages) == ("open", [])
    desk.tell(progress(START + HOUR))
    assert desk.pages[0]["paged"] == iso(START + HOUR)
    assert len(desk.letters("webhook")) == 1


def test_lifting_a_silence_lets_the_page_out():
    desk, quiet = Desk(), silence("plant/pump", START, DAY, event_type="temperature")
    desk.tell(quiet, *fault(), progress(START + 400))
    assert not desk.pages
    desk.tell(undo(quiet), progress(START + 410))
    assert desk.pages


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
    desk = Desk()
    monday_night = dt.datetime.fromisoformat("2026-01-05T22:00+01:00").timestamp()
    desk.tell(silence("plant", monday_night, 3 * HOUR, repeat, "Europe/Berlin"))
    desk.tell(*passing_fault(dt.datetime.fromisoformat(when).timestamp()))
    assert bool(desk.pages) == pages


def test_retiring_ends_what_is_open_and_mutes_gaps_already_on_their_way():
    desk, retirement = Desk(), action("retire", room="plant")
    desk.tell(gap(), retirement, retirement)
    desk.tell(gap("plant/fan/x", START + 5, kind="limit", requested=True), undo(retirement))
    assert [(each["outcome"], each["paged"]) for each in desk.incidents] == [("expired", None)] * 2
    commands = [each["command"]["command"] for each in desk.letters("comparator")]
    assert commands == ["retire", "unretire"]
