"""Series with a daily and a weekly pattern, alike within a fleet and different between fleets."""

import numpy as np

from tests.harness.timeline import START

HOUR, DAY, WEEK = 3600, 86_400, 7 * 86_400
CADENCE_SECONDS = 900


class Pattern:
    """A daily curve, quieter weekends, and a two-hour peak on weekdays."""

    def __init__(self, seed):
        self._random = random = np.random.default_rng(seed)
        self._sizes, self._phases = random.uniform(0.2, 1, 3) / [1, 2, 3], random.uniform(0, 7, 3)
        self._weekend, self._peak = random.uniform(0.2, 0.6), random.uniform(1, 2)
        self.peak_hour = int(random.integers(6, 20))

    def in_peak(self, times):
        hour = (times - START) % DAY / HOUR
        return _is_weekday(times) & (self.peak_hour <= hour) & (hour < self.peak_hour + 2)

    def shape(self, times, peaks=True):
        turns = 2 * np.pi * np.outer(times - START, [1, 2, 3]) / DAY
        daily = np.sin(turns + self._phases) @ self._sizes
        weekly = np.where(_is_weekday(times), 1, self._weekend)
        return weekly * daily + self._peak * (self.in_peak(times) & peaks)

    def machine(self):
        """One more series of the fleet, with a level, a size and noise of its own."""
        level, size = self._random.uniform(20, 200), self._random.uniform(5, 20)
        seed = self._random.integers(2**32)

        def values(times, peaks=True):
            noise = np.random.default_rng([seed, int(times[0])]).normal(0, 0.06, len(times))
            return level + size * (self.shape(times, peaks) + noise)

        return values


def times_between(start, end, cadence_seconds=CADENCE_SECONDS):
    """The multiples of the cadence in (start, end]."""
    return cadence_seconds * np.arange(start // cadence_seconds + 1, end // cadence_seconds + 1.0)


def _is_weekday(times):
    return (times - START) % WEEK < 5 * DAY
