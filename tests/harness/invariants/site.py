"""The real cores from the sensor to the outbox, and a receiver, watched by an oracle."""

import itertools
import json

import numpy as np

from collective_ai.runtime.protocol.messages import BACKFILL_HEADER, Messages
from collective_services.focus.actions.action import Action
from collective_services.sensor.core import Sensor
from tests.harness.invariants.machines import LIMIT
from tests.harness.timeline import Timeline

RECEIVER = "people"
MESSAGE_SECONDS = 0.0001  # No two messages arrive at the same moment.


class Site(Timeline):
    def __init__(self, machines, oracle, random, refit):
        rooms = {each.room: each.settings for each in machines if each.settings}
        super().__init__(
            rooms={"plant.*.*.temperature": {"upper_limit": LIMIT}, **rooms},
            receivers=[{"name": RECEIVER, "url": "json://127.0.0.1"}],
            learner={"refit": refit},
        )
        self.oracle, self.random = oracle, random
        self.sensor = Sensor(self.loop.settings)
        self.is_receiver_up = True
        self.restarts_due = 0
        self._arrived, self._publications_seen = [], 0

    def arrive(self, messages):
        for message in messages:
            self.now += MESSAGE_SECONDS
            self._arrived.append((message, self.now))
            self.oracle.sent(message, self.now)

    def operate(self, entry):
        self.settle()
        self.tell_focus(entry)
        self.oracle.operated(entry, self._answered_id(entry))
        self.settle()

    def settle(self):
        """Take all that has arrived through the cores, deliver what is due, and check."""
        if self._arrived:
            self._feed_in_pieces(self._decode())
        self.now += MESSAGE_SECONDS
        self.wait()
        self._deliver()
        progress = self.loop.focus.progress
        self.oracle.check_counts(progress.readings, progress.totals)
        if self.is_receiver_up:
            self.oracle.check_breaches(self.now)
        else:
            self.oracle.excuse_held_breaches(self.now)

    def restart(self):
        super().restart()
        self.sensor = Sensor(self.loop.settings)

    def _answered_id(self, entry):
        """The id with which the API answers."""
        rules = self.loop.focus.rules
        if entry["action_id"] in rules.actions:
            return entry["action_id"]
        asked = {key: each for key, each in entry.items() if key != "type"}
        return rules.repeated_by(Action(**asked)).action_id

    def _decode(self):
        (messages, arrivals), self._arrived = zip(*self._arrived, strict=True), []
        subjects = [f"readings.{each.machine.room.replace('/', '.')}" for each in messages]
        payloads = [_payload(each) for each in messages]
        sent = Messages(subjects, payloads, np.arange(len(messages)) + 1, np.array(arrivals))
        backfills = (index for index, each in enumerate(messages) if each.is_backfill)
        sent.headers = {index: {BACKFILL_HEADER: "true"} for index in backfills}
        decoded = self.sensor.decode(sent)
        self.oracle.refused(decoded.rejects)
        return decoded.frame

    def _feed_in_pieces(self, frame):
        """A restart falls between any two rows, even those of one message."""
        cuts = sorted(self.random.randint(0, len(frame)) for _ in range(self.restarts_due))
        for index, (start, end) in enumerate(itertools.pairwise([0, *cuts, len(frame)])):
            if index:
                self.restart()
            if end > start:
                self.feed(frame.select(slice(start, end)))
        self.restarts_due = 0

    def _deliver(self):
        self.tell_focus({"type": "delivered", "notification_ids": []})  # This sends commands.
        for each in self.publications[self._publications_seen :]:
            if each.stream in ("GAPS", "INCIDENTS"):
                self.oracle.published(each.stream, json.loads(each.payload), self.now)
        self._publications_seen = len(self.publications)
        due = list(self.loop.focus.due.queued(RECEIVER, self.now))
        if not due:
            return
        outcome = {"type": "delivered", "notification_ids": [each.notification_id for each in due]}
        if self.is_receiver_up:
            for each in due:
                self.oracle.received(each.body["incident"], self.now)
        else:
            outcome |= {"type": "delivery_failed", "error": "status 503", "is_final": False}
        self.tell_focus(outcome)


def _payload(message):
    items = [each.payload for each in message.readings]
    return json.dumps(items if len(items) > 1 else items[0]).encode()
