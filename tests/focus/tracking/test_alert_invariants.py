"""Random faults, actions, undos and restarts on a small plant, from readings to the outbox.

`ALERT_SEEDS=1000` runs more of them.
"""

import os
import random

import numpy as np
import pytest

from collective_ai.runtime.names import in_subtree
from tests.harness.focus.entries import action, silence, undo
from tests.harness.timeline import Timeline, name_of

SEEDS = range(int(os.environ.get("ALERT_SEEDS", "12")))
SERIES = [f"plant/line{n // 3}/pump{n % 3}/t" for n in range(6)]
ROOMS = ["plant", "plant/line0", "plant/line1", "plant/line0/pump0", "plant/line1/pump1"]
NORMAL, BREACH, STEP_SECONDS = 60, 500, 20


class Plant(Timeline):
    def __init__(self, seed):
        receivers = [{"name": "people", "url": "json://127.0.0.1"}]
        super().__init__(
            rooms={"plant": {"upper_limit": 100}}, receivers=receivers, learner={"refit": False}
        )
        self.random, self._noise = random.Random(seed), np.random.default_rng(seed)
        self.levels = dict.fromkeys(SERIES, NORMAL)
        self.standing, self.firing = [], set()

    def run(self, seconds):
        """Send readings, and return the pages that left meanwhile."""
        noisy = {key: self._noise.normal(at, 0.5, seconds) for key, at in self.levels.items()}
        self.readings(noisy, every=1)
        self.wait()
        sent = self.loop.focus.outbox.waiting("people", 1000)
        self.tell_focus({"type": "delivered", "notification_ids": [each[0] for each in sent]})
        for incident in (each.body["incident"] for each in sent):
            assert (incident["state"] == "open") != (incident["incident_id"] in self.firing)
            self.firing ^= {incident["incident_id"]}
        return [each.body["incident"] for each in sent if each.body["incident"]["state"] == "open"]

    def act(self):
        verbs = ("acknowledge", "expect", "accept", "dismiss", "silence", "retire", "undo", "undo")
        verb, room = self.random.choice(verbs), self.random.choice(ROOMS)
        if verb == "undo":
            return self.standing and self.undo(self.random.choice(self.standing))
        if verb == "silence":
            done = silence(room, self.now, 1e6) | {"time": self.now}
        elif verb == "retire":
            done = action(verb, self.now, room=room)
        else:
            ids = [each["incident_id"] for each in self.incidents[-4:]] or ["none"]
            done = action(verb, self.now, incident_id=self.random.choice(ids))
        self.standing.append(done)
        return self.tell_focus(done)

    def undo(self, done):
        self.standing.remove(done)
        self.tell_focus(undo(done, self.now))

    def is_muted(self, series):
        return any(in_subtree(series, each["room"]) for each in self.standing if "room" in each)

    def has_unseen_alert_for_breach(self, series):
        for incident in self.loop.focus.store.following(name_of(series)):
            is_firing = (incident.storm_id or incident.incident_id) in self.firing
            is_breach = "limit" in incident.members[name_of(series)].kinds
            if is_firing and is_breach and not incident.acknowledged_by:
                return True
        return False


@pytest.mark.parametrize("seed", SEEDS)
def test_a_breach_alerts_a_silence_holds_and_closing_resolves(seed):
    plant = Plant(seed)
    plant.run(600)
    for _ in range(60):
        before = dict(plant.levels)
        if plant.random.random() < 0.5:
            plant.act()
        for series in plant.random.sample(SERIES, plant.random.choice((0, 1, 1, 2, 6))):
            plant.levels[series] = plant.random.choice((NORMAL, NORMAL, 30, 80, BREACH))
        if plant.random.random() < 0.1:
            plant.restart()

        for page in plant.run(STEP_SECONDS):
            assert not all(plant.is_muted(member["room"]) for member in page["members"])
        for series, level in plant.levels.items():
            if level == BREACH != before[series] and not plant.is_muted(series):
                assert plant.has_unseen_alert_for_breach(series)

    for done in list(plant.standing):
        plant.undo(done)
        plant.run(1)
    plant.levels = dict.fromkeys(SERIES, NORMAL)
    plant.run(300)
    open_ids = {each.storm_id or key for key, each in plant.loop.focus.store.open.items()}
    assert plant.firing <= open_ids
    for incident_id in list(plant.loop.focus.store.open):
        plant.tell_focus(action("dismiss", plant.now, incident_id=incident_id))
    plant.run(1)
    assert not plant.firing
