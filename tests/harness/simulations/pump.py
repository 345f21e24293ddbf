"""A pump whose three series have formed a coalition."""

import numpy as np

from tests.harness.simulations import plants
from tests.harness.timeline import Timeline

SPEED, FLOW, POWER = (f"plant/pump/{each}" for each in ("speed", "flow", "power"))


class Pump(Timeline):
    """Flow and power follow speed, and have done so for long enough to form a coalition."""

    def __init__(self, **settings):
        super().__init__(**settings)
        self.rng = np.random.default_rng(1)
        self._loads = iter(plants.wandering(self.rng, 12_000, 4))
        self.run(1000)

    def run(self, count, flow_off=0.0, load_off=0.0, series=(SPEED, FLOW, POWER)):
        load = np.fromiter(self._loads, float, count) + load_off
        noise = 0.03 * self.rng.normal(size=(3, count))
        speed, flow, power = load + noise
        columns = {SPEED: 1500 + 100 * speed, FLOW: 40 + 5 * flow + flow_off, POWER: 9 + power}
        self.readings({name: columns[name] for name in series})

    @property
    def steps(self):
        notices = [event["notice"] for event in self.events if event["type"] == "notice"]
        return [(n["change"], n["members"]) for n in notices if n["notice"] == "coalition"]

    @property
    def statuses(self):
        found = (event["status"] for event in self.events if event["type"] == "departure")
        return [status for status in found if status != "ongoing"]
