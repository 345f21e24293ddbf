"""A device whose messages pass through the sensor, and the alerts that a webhook would get."""

import json

import numpy as np

from collective_ai.runtime.protocol.messages import BACKFILL_HEADER, Messages
from collective_services.sensor.core import Sensor
from tests.harness.timeline import Timeline

SUBJECT = "readings.plant.pump.temperature"


class Device(Timeline):
    """Keywords are its room's settings. By default it has `upper_limit = 100`."""

    def __init__(self, rng, every=10.0, **room):
        room = {key: each for key, each in {"upper_limit": 100, **room}.items() if each is not None}
        super().__init__(rooms={"plant": room}, focus={"webhook_url": "http://127.0.0.1/hook"})
        self.rng, self.every = rng, every
        self.sensor = Sensor(self.loop.settings)

    def calm(self, count):
        return self.rng.normal(50, 1, count).tolist()

    def post(self, payload, subject=SUBJECT, headers=None):
        """One message. It takes a millisecond."""
        self.now += 0.001
        sent = Messages([subject], [json.dumps(payload).encode()], np.ones(1, int), np.r_[self.now])
        sent.headers = {0: headers} if headers else {}
        decoded = self.sensor.decode(sent)
        assert not decoded.rejects
        self.feed(decoded.frame)

    def live(self, values, behind=0.0):
        """One message at each step, from a clock that is `behind` by so many seconds."""
        for value in values:
            self.post({"value": value, "ts": self.now - behind})
            self.now += self.every - 0.001

    def batch(self, values, until=0.0, newest_first=False, backfill=False):
        """One message, whose newest reading is `until` seconds old."""
        ages = until + self.every * np.arange(len(values))[::-1]
        items = [{"value": x, "ts": self.now - age} for x, age in zip(values, ages, strict=True)]
        headers = {BACKFILL_HEADER: "true"} if backfill else None
        self.post(items[::-1] if newest_first else items, headers=headers)

    def alerts(self, kind=None):
        """The webhook's bodies so far, or only those of incidents that had this kind of gap."""
        self.wait()
        waiting = [body for _, body in self.loop.focus.outbox.waiting("webhook", 10_000)]
        return [
            body
            for body in waiting
            if kind in (None, *(member["kind"] for member in body["incident"]["members"]))
        ]

    def alert_states(self, kind=None):
        return [
            "resolved" if body["incident"]["closed"] else "firing" for body in self.alerts(kind)
        ]

    @property
    def totals(self):
        self.wait()
        return self.loop.focus.progress.totals
