"""What the oracle remembers of one machine's readings."""

import math
from bisect import bisect, insort
from collections import Counter, deque

from tests.harness.invariants.machines import CADENCE_SECONDS, LIMIT

CLOCK_CHANGE_READINGS = 10  # A clock that has just changed can make so many readings late.
LATE_RUN_SECONDS = 1000.0  # Bad late readings that are this close may be one run.


class SenderRecord:
    def __init__(self):
        self._newest_ts = self._newest_taken = -math.inf
        self._breaches_taken, self._breaches_dated = [], []
        self._steps = deque([CADENCE_SECONDS] * 6, 6)  # between its latest readings in order
        self._fields = set()  # each (ts, name, value) that it has sent
        self._skew, self._readings_with_skew = 0, math.inf
        self._has_had_skew = False
        self._runs = {}  # for late readings and the others: when their breach began, and went on

    def reasons(self, reading):
        """For each reason not to judge a field, how many of this reading's fields may have it."""
        fields = _fields_of(reading)
        may_be_late = reading.payload["ts"] < self._newest_ts or self._is_clock_new(reading)
        return Counter(
            late=len(fields) * may_be_late,
            repeated=len(fields & self._fields),
            while_off=len(fields) * reading.is_off,
            invalid=math.isnan(reading.payload["temperature"]),
        )

    def breaching_since(self, reading, arrival):
        """When the breach that a new reading belongs to was first reported; None if it is none."""
        ts, value = reading.payload["ts"], reading.payload["temperature"]
        is_late = reading.taken < self._newest_taken
        if reading.is_off or math.isnan(value) or _fields_of(reading) <= self._fields:
            return None
        if value <= LIMIT:
            if not self._is_clock_new(reading):
                self._runs.pop(is_late, None)
            return None
        since, latest = self._runs.get(is_late, (arrival, arrival))
        since = arrival if is_late and arrival - latest > LATE_RUN_SECONDS else since
        if reading.breach:
            since = reading.breach.first_arrival = min(reading.breach.first_arrival, since)
        self._runs[is_late] = since, arrival
        if self._has_had_skew:  # Under a corrected clock, a late reading may pass for a new one.
            since = min(since, self._runs.setdefault(False, (since, arrival))[0])
        # After three long steps, it passes for a slow sender.
        cadence = max(sorted(self._steps)[-3], CADENCE_SECONDS)
        is_known = is_late and _is_within(self._breaches_taken, reading.taken, cadence)
        # A clock that is put back can date a new breach within an old one.
        is_old = is_late or ts < self._newest_ts
        is_known |= is_old and _is_within(self._breaches_dated, ts, cadence)
        insort(self._breaches_taken, reading.taken)
        insort(self._breaches_dated, ts)
        return None if is_known else since

    def note(self, reading):
        if reading.skew != self._skew:
            self._skew, self._readings_with_skew = reading.skew, 0
            self._has_had_skew = True
        self._readings_with_skew += 1
        self._newest_ts = max(self._newest_ts, reading.payload["ts"])
        if reading.taken > self._newest_taken:
            self._steps.append(reading.taken - self._newest_taken)
            self._newest_taken = reading.taken
        self._fields |= _fields_of(reading)

    def _is_clock_new(self, reading):
        return reading.skew != self._skew or self._readings_with_skew < CLOCK_CHANGE_READINGS


def _is_within(breach_times, time, cadence):
    """Beside a breaching reading that came earlier, or between two, so that it is no news."""
    at = bisect(breach_times, time)
    before = breach_times[at - 1] if at else -math.inf
    after = breach_times[at] if at < len(breach_times) else math.inf
    is_beside = min(time - before, after - time) <= cadence / 2
    return is_beside or after - before <= 10 * CADENCE_SECONDS


def _fields_of(reading):
    ts = round(reading.payload["ts"], 6)
    return {(ts, name, str(value)) for name, value in reading.payload.items() if name != "ts"}
