"""Simulated machines: what each measures, and the ways in which its sender misbehaves."""

import math
from dataclasses import dataclass, field

CADENCE_SECONDS, LIMIT, NOISE = 10.0, 100.0, 0.5
NORMAL = {"A": 60.0, "B": 45.0}  # by product
BREACH = 500.0
SHIFT_BREAK = (3600, 4200)  # seconds into the day, for a machine with a calendar
TRAIT_SETTINGS = {
    "switch": {"off_when": {"field": "power", "equals": False}},
    "calendar": {"off_when": {"between": ["01:00", "01:10"]}},
    "modes": {"mode_from": "product"},
    "unimportant": {"priority": "never"},
    "adapts": {"on_shift": "adapt"},
}


@dataclass(eq=False)
class Breach:
    """A run of readings past the limit."""

    first_arrival: float = math.inf


@dataclass
class Reading:
    taken: float  # by the true clock
    payload: dict  # with the sender's own `ts`
    is_off: bool
    breach: Breach | None

    @property
    def skew(self):
        return round(self.payload["ts"] - self.taken)


@dataclass
class Message:
    machine: "Machine"
    readings: list[Reading]
    is_backfill: bool = False


@dataclass(eq=False)
class Machine:
    room: str
    traits: tuple[str, ...]
    random: object
    fault: float | str | None = None  # a level, NaN, or "frozen"
    behind_seconds: float = 0.0
    power: bool = True
    product: str = "A"
    buffer: list[Reading] | None = None  # while it is offline
    history: list[Reading] = field(default_factory=list)
    breach: Breach | None = None

    @property
    def settings(self):
        return {key: each for trait in self.traits for key, each in TRAIT_SETTINGS[trait].items()}

    def measure(self, now):
        """The messages, one or none, that it sends for this moment."""
        level = NORMAL[self.product] if self.fault in (None, "frozen") else self.fault
        value = level if self.fault == "frozen" else self.random.gauss(level, NOISE)
        payload = {"ts": now - self.behind_seconds, "temperature": value}
        payload |= {"power": self.power} if "switch" in self.traits else {}
        payload |= {"product": self.product} if "modes" in self.traits else {}
        is_off = not self.power or self._is_on_break(now)
        if not is_off and not math.isnan(value):
            self.breach = (self.breach or Breach()) if value > LIMIT else None
        reading = Reading(now, payload, is_off, self.breach if value > LIMIT else None)
        self.history.append(reading)
        if self.buffer is None:
            return [Message(self, [reading])]
        self.buffer.append(reading)
        return []

    def reconnect(self, now):
        """Send the buffer: in either order, whole or singly, before or after a live reading."""
        readings, self.buffer = self.buffer, None
        if not readings or self.random.random() < 0.2:
            return []  # It was lost.
        live = self.measure(now) if self.random.random() < 0.5 else []
        if self.random.random() < 0.5:
            readings.reverse()
        parts = [readings] if self.random.random() < 0.7 else [[each] for each in readings]
        return [*live, *(Message(self, part) for part in parts)]

    def straggler(self, value):
        """One more reading, from just before an earlier one."""
        recent = self.history[-50:]
        earlier = self.random.choice([each for each in recent if each.skew == recent[-1].skew])
        seconds = self.random.uniform(-0.9, -0.1)
        payload = earlier.payload | {"ts": earlier.payload["ts"] + seconds, "temperature": value}
        breach = (earlier.breach or Breach()) if value > LIMIT else None
        return [Message(self, [Reading(earlier.taken + seconds, payload, earlier.is_off, breach)])]

    def misdated(self, seconds, value):
        """The latest reading's payload with another value, dated so many seconds later."""
        latest = self.history[-1]
        payload = latest.payload | {"ts": latest.payload["ts"] + seconds, "temperature": value}
        return Reading(latest.taken, payload, latest.is_off, None)

    def _is_on_break(self, now):
        return "calendar" in self.traits and SHIFT_BREAK[0] <= now % 86_400 < SHIFT_BREAK[1]
