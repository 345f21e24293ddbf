"""One seed's run: faults, unruly senders, operators and restarts, in random order."""

import math
from random import Random

from tests.harness.focus.entries import action, silence, undo
from tests.harness.invariants.machines import (
    BREACH,
    CADENCE_SECONDS,
    NORMAL,
    TRAIT_SETTINGS,
    Machine,
    Message,
)
from tests.harness.invariants.oracle import Oracle
from tests.harness.invariants.site import Site

MOVES = 60
WARM_UP_READINGS, REST_READINGS = 150, 400  # for each product
TRAITS = [(), (), ("switch", "modes"), *((each,) for each in TRAIT_SETTINGS)]
FAULTS = (None, None, None, 30.0, 80.0, BREACH, BREACH, math.nan, "frozen")
SKEWS_SECONDS = (0, 0, 0, -2 * 3600, -420, -40, 25, 300, 3600, 3 * 3600)
INCIDENT_VERBS = ("acknowledge", "expect", "accept", "dismiss", "verdict")


class Scenario:
    """`Scenario(seed).run()` raises a `Violation`, and `moves` then says what led to it."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        # Five series or more make storms, and their alerts are held for a moment.
        rooms = [f"plant/line{n // 3}/pump{n % 3}" for n in range(random.choice((1, 2, 4, 6)))]
        self.machines = [Machine(room, random.choice(TRAITS), random) for room in rooms]
        self.oracle = Oracle()
        self.site = Site(self.machines, self.oracle, random, refit=random.random() < 0.2)
        self.moves = []
        self._next_reading = self.site.now + CADENCE_SECONDS / 2
        # Each run leaves out some kinds of move, so that the rest meet more often.
        senders = (self._skew, self._straggle, self._connect, self._misdate, self._resend)
        operators = (self._act, self._act, self._silence, self._retire, self._undo, self._undo)
        others = (self._spike, self._switch, self._restart, self._flip_receiver)
        optional = [each for each in (*senders, *operators, *others) if random.random() < 0.7]
        self._kinds = [self._fault] * 3 + optional

    def run(self):
        # A late reading that is dated before its series began is a backfill, so begin early.
        self.site.now -= (early_seconds := max(SKEWS_SECONDS) + 600)
        for machine in self.machines:
            self.site.arrive(machine.measure(self.site.now))
        self.site.settle()
        self.site.now += early_seconds
        self._run_each_product(WARM_UP_READINGS)
        for _ in range(MOVES):
            move, machine = self.random.choice(self._kinds), self.random.choice(self.machines)
            began = self.site.now
            self.moves.append((began, move.__name__.strip("_"), machine.room, move(machine)))
            self._pass(self.random.choice((0, 1, 1, 2, 3, 8, 8, 25, 70)))
        self._come_back()
        return self.oracle.seen

    def _pass(self, readings, together=None):
        """Time passes, and the cores take the messages of so many moments in one frame."""
        together = together or 1 + readings // 4
        for count in range(1, readings + 1):
            self.site.now = max(self.site.now, self._next_reading)
            self._next_reading += CADENCE_SECONDS
            for machine in self.machines:
                self.site.arrive(machine.measure(self.site.now))
            if count % together == 0 or count == readings:
                self.site.settle()
        self.site.now += self.random.choice((0, 0.1, 0.3))

    def _run_each_product(self, readings):
        for product in NORMAL:
            for machine in self.machines:
                machine.product = product if "modes" in machine.traits else machine.product
            self._pass(readings, together=readings // 2)

    def _come_back(self):
        """Every fault ends. Half of the runs undo all actions first."""
        self.site.is_receiver_up, undoes_all = True, self.random.random() < 0.5
        while undoes_all and self.oracle.standing:
            self._undo(None)
        for machine in self.machines:
            machine.fault, machine.power = None, True
            self.site.arrive(machine.reconnect(self.site.now))
        self._run_each_product(REST_READINGS)
        self.oracle.check_resolved()
        for key in filter(self.oracle.is_open, list(self.oracle.incidents)):
            self.site.operate(action("dismiss", self.site.now, incident_id=key))
        self.oracle.check_resolved()

    def _fault(self, machine):
        fault, is_everywhere = self.random.choice(FAULTS), self.random.random() < 0.2
        for each in self.machines if is_everywhere else [machine]:
            each.fault = fault
        return fault, is_everywhere

    def _spike(self, machine):
        fault, machine.fault = machine.fault, BREACH
        self._pass(1)
        machine.fault = fault

    def _switch(self, machine):
        if "switch" in machine.traits and self.random.random() < 0.7:
            machine.power = not machine.power
        elif "modes" in machine.traits:
            machine.product = self.random.choice(list(NORMAL))
        return machine.power, machine.product

    def _skew(self, machine):
        if "calendar" not in machine.traits:  # Its break would move with its clock.
            machine.behind_seconds = self.random.choice(SKEWS_SECONDS)
        return machine.behind_seconds

    def _straggle(self, machine):
        value = self.random.choice((NORMAL[machine.product], 80.0, BREACH, BREACH, math.nan))
        self.site.arrive(machine.straggler(value))
        return value

    def _connect(self, machine):
        if machine.buffer is None:
            machine.buffer = []
            return "offline"
        self.site.arrive(messages := machine.reconnect(self.site.now))
        return [len(each.readings) for each in messages]

    def _misdate(self, machine):
        """A reading from the future, or a backfill of a breach that is a day old."""
        seconds = self.random.choice((420, 86_400, 1e8, -86_400))
        reading = machine.misdated(seconds, BREACH if seconds < 0 else NORMAL[machine.product])
        if "calendar" not in machine.traits and not machine.fault:
            self.site.arrive([Message(machine, [reading], is_backfill=seconds < 0)])
            return seconds
        return None

    def _resend(self, machine):
        if machine.buffer is None:
            self.site.arrive([Message(machine, machine.history[-1:])])

    def _act(self, _):
        self.site.settle()
        if not (recent := list(self.oracle.incidents)[-4:]):
            return None
        verb, key = self.random.choice(INCIDENT_VERBS), self.random.choice(recent)
        more = {"verdict": self.random.choice(("real", "noise"))} if verb == "verdict" else {}
        return self._operate(action(verb, self.site.now, incident_id=key, **more))

    def _silence(self, machine):
        self.site.settle()
        starts = self.site.now + self.random.choice((0, 0, 0, 63))
        done = silence(self._room_above(machine), starts, self.random.choice((47, 303, 903, 1e6)))
        return self._operate(done | {"time": self.site.now})

    def _retire(self, machine):
        self.site.settle()
        return self._operate(action("retire", self.site.now, room=self._room_above(machine)))

    def _undo(self, _):
        self.site.settle()
        if not (standing := list(self.oracle.standing.values())):
            return None
        return self._operate(undo(self.random.choice(standing), self.site.now))

    def _restart(self, _):
        self.site.restarts_due += 1

    def _flip_receiver(self, _):
        self.site.is_receiver_up = not self.site.is_receiver_up
        return self.site.is_receiver_up

    def _operate(self, entry):
        self.oracle.seen[entry.get("action", "undo")] += 1
        self.site.operate(entry)
        return entry

    def _room_above(self, machine):
        return "/".join(machine.room.split("/")[: self.random.choice((1, 2, 3, 3))])
