"""Random logs: what must hold whatever is in them."""

import json
import random
from collections import Counter, defaultdict

import pytest

from tests.harness.focus.entries import (
    START,
    FocusDriver,
    about,
    action,
    gap,
    news,
    progress,
    silence,
    undo,
)

SETTINGS = {
    "open_incidents_max": 40,
    "closed_incidents_max": 30,
    "members_max": 120,
    "recent_gaps_max": 10,
    "webhook_url": "http://127.0.0.1/hook",
}
SERIES = [f"{a}/{b}/{c}/{d}" for a in "ghijklmnopqr" for b in "rs" for c in "tu" for d in "xy"]


def random_entry(chance, now, incident_ids, actions):
    series, draw = chance.choice(SERIES), chance.random()
    at = now - chance.choice([0, 0, 0, 500])
    if draw < 0.4:
        kind = chance.choice(["deviation", "deviation", "drift", "silent", "invalid", "limit"])
        flags = {"requested": kind == "limit", "returning": chance.random() < 0.1}
        return gap(series, at, chance.uniform(0.1, 1), kind, chance.uniform(50, 99), **flags)
    if draw < 0.85:
        status = chance.choice(["ongoing", "recovered", "recovered", "settled", "returned"])
        return news(status, series, at, chance.uniform(50, 99))
    if draw < 0.87:
        return {"type": "retired", "by": "source", **about(series, at)}
    if draw < 0.93 or not incident_ids:
        return progress(now, len(SERIES), partition=chance.randrange(2), partitions=2)
    if draw < 0.96 and actions:
        return undo(chance.choice(actions[-3:]), now)
    verb = chance.choice(
        ["acknowledge", "expect", "accept", "dismiss", "verdict", "silence", "retire"]
    )
    if verb == "silence":
        return silence(series[:3], now, 600)
    if verb == "retire":
        return action(verb, now, room=series[:5], event_type=chance.choice(["", "x"]))
    more = {"verdict": chance.choice(["real", "noise"])} if verb == "verdict" else {}
    return action(verb, now, incident_id=chance.choice(incident_ids), **more)


def state_of(driver):
    return {key: json.loads(data) for key, data in driver.focus.save().items()}


@pytest.mark.parametrize("seed", range(3))
def test_steps_and_restarts_change_nothing_and_every_gap_is_in_one_incident(seed):
    chance, calm, log, now = random.Random(seed), FocusDriver(focus=SETTINGS), [], START
    for _ in range(1000):
        now += chance.choices([0, 10, 200, 100_000], [400, 50, 10, 1])[0]
        actions = [entry for entry in log[-200:] if entry["type"] == "action"]
        log.append(random_entry(chance, now, list(calm.focus.store.open), actions))
        calm.feed(log[-1])
        if chance.random() < 0.01:
            storm = [gap(each, now, kind="silent", requested=True) for each in SERIES[::8]]
            log += storm
            calm.feed(*storm)
    log += [progress(now + 1, partition=0, partitions=1)]
    calm.feed(log[-1])

    shaken = FocusDriver(focus=SETTINGS)
    while log:
        size = chance.randrange(1, 40)
        shaken.feed(*log[:size])
        del log[:size]
        shaken.restart() if chance.random() < 0.7 else shaken.focus.save()

    assert [each[:3] for each in shaken.publications] == [each[:3] for each in calm.publications]
    assert state_of(shaken) == state_of(calm)
    gaps = [json.loads(each.payload) for each in calm.publications if each.stream == "GAPS"]
    named = [gap_id for message in calm.messages for gap_id in message["new_gap_ids"]]
    assert sorted(named) == sorted(each["gap_id"] for each in gaps)
    pages = Counter(each["incident_id"] for each in calm.messages if each["change"] == "paged")
    assert set(pages.values()) == {1}
    assert any(each["storm_id"] for each in calm.messages)
    statuses = defaultdict(list)
    for alert in calm.notifications("webhook"):
        statuses[alert["incident"]["incident_id"]].append(alert["incident"]["state"])
    assert all(each == (["open", "closed"] * len(each))[: len(each)] for each in statuses.values())
