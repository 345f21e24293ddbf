"""An incident of thousands of series costs no more for each gap than a small one."""

import random

import orjson

from collective_services.focus.actions.rules import OperatorRules
from collective_services.focus.core import Focus
from tests.harness.focus.entries import START, FocusDriver, action, gap, news, silence, undo

LIMIT = {"kind": "limit", "delta": 1.0, "requested": True}


def test_a_silence_by_matcher_is_asked_about_each_member_a_few_times(monkeypatch):
    asked, muting = [], OperatorRules.muting
    monkeypatch.setattr(OperatorRules, "muting", lambda *given: asked.append(1) or muting(*given))
    driver, series = FocusDriver(), [f"plant/pump/sensor{number}" for number in range(200)]
    driver.feed(silence("", START, 3600, match='event_type=~"sensor.*"'))
    driver.feed(*(gap(each, **LIMIT) for each in series))
    assert [(each["silenced"], each["paged"]) for each in driver.incidents] == [(True, None)]
    assert len(asked) < 20 * len(series)


def test_what_is_remembered_of_muted_members_changes_no_answer():
    chance, driver, answers = random.Random(1), FocusDriver(), []
    series = [f"plant/pump/{kind}{number}" for kind in "ab" for number in range(10)]
    driver.feed(*map(gap, series[:10]))
    (incident,) = driver.focus.store.open.values()
    silences = []
    for step in range(400):
        now, draw = START + step / 10, chance.random()
        if draw < 0.1:
            match = f'event_type=~"{chance.choice("ab")}.*"'
            silences.append(silence("", now + chance.choice((0, 1)), 3, match=match))
            driver.feed(silences[-1])
        elif draw < 0.15 and silences:
            driver.feed(undo(silences[-1], now))
        elif draw < 0.17:
            driver.feed(action("tune", now, room="plant", sensitivity=1 + step))
        else:
            name = chance.choice(series[1:])
            driver.feed(gap(name, now) if draw < 0.3 else news("recovered", name, now))
        rules = driver.focus.rules
        off = [each for each in incident.members.values() if each.state == "departed"]
        answers.append(all(rules.muting(each.room, each.event_type, now) for each in off))
        assert rules.mutes(incident, now) == answers[-1]
    assert 50 < sum(answers) < 350


def test_one_that_is_saved_in_parts_is_saved_whole():
    driver = FocusDriver()
    driver.feed(*(gap(f"plant/pump/sensor{number}") for number in range(1001)))
    state = driver.focus.save()
    assert state["incidents/0"] == orjson.dumps(list(driver.focus.store.open.values()))
    assert list(Focus(driver.settings, state).ledger.groups) == list(driver.focus.ledger.groups)
