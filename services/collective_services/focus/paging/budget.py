"""The threshold at which chance pages no more often than `focus.false_pages_per_week`.

It starts from a fitted rate of chance incidents for each series, and rises with the deployment's
own near misses: incidents that closed close to it. A clear page never raises it, so the budget
does not limit the number of real ones.
"""

import math
from dataclasses import dataclass

import orjson

from collective_ai.runtime.settings.focus import FocusSettings
from collective_ai.runtime.settings.rooms import Priority
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.focus.progress import PartitionProgress

#: A `low` series gets this share of a `normal` one's part of the budget.
LOW_SHARE = 0.1
#: Up to this many `high` series are each judged as if alone. More share what those would get.
HIGH_SERIES = 16
#: A series that has never departed counts for this share of one that has. A young one has had no
#: time to, so its calm is only half believed at this age.
CALM_SHARE, CALM_READINGS = 0.2, 1440
#: Sizes are divided by `page_bar`, and the threshold rises by this many times its logarithm.
PAGE_BAR_POWER = 2.0

#: A near miss counts e times less for each such step below the threshold. The tail of chance is
#: wider than this, so the sum rests on the nearest misses.
NEAR_MISS_SCALE = 0.5
#: With a heavy tail, chance pages this many times for each near miss. That holds for a fleet; among
#: fewer series than FLEET_SERIES, many near misses are small real faults, and count for less.
PAGES_PER_NEAR_MISS, FLEET_SERIES = 4.0, 400
#: The fitted rate weighs as much as this many weeks of one series' own past.
PRIOR_SERIES_WEEKS = 40.0
#: Near misses fade over this share of the deployment's age, so a noisy start is soon forgotten.
MEMORY_AGE_SHARE, MEMORY_SECONDS_MIN, MEMORY_SECONDS_MAX = 0.25, 3600.0, 2 * WEEK_SECONDS
#: Incidents that close within this time may have one cause, and only the nearest miss counts.
CLUSTER_SECONDS = 60.0
RISE_MAX = 5.0  # A gross, lasting fault must page however noisy the deployment is.


@dataclass
class NearMisses:
    """A fading sum of exp(evidence / NEAR_MISS_SCALE). Times are event time."""

    total: float = 0.0
    since: float = 0.0  # when its oldest series began; 0 before the first near miss
    time: float = 0.0
    cluster: float = 0.0  # the latest span of CLUSTER_SECONDS, and its nearest miss
    cluster_nearest: float = 0.0

    def add(self, evidence: float, time: float, age_seconds: float) -> None:
        self.since = min(time - age_seconds, self.since or time)
        now = max(time, self.time)
        self.total, self.time = self.total * self._fade(self.time, now), now
        if time // CLUSTER_SECONDS != self.cluster:
            self.cluster, self.cluster_nearest = time // CLUSTER_SECONDS, 0.0
        term = math.exp(evidence / NEAR_MISS_SCALE) * self._fade(time, now)
        self.total += max(term - self.cluster_nearest, 0)
        self.cluster_nearest = max(term, self.cluster_nearest)

    def per_week(self, time: float, series: float) -> float:
        """The rate of chance pages that they imply at a threshold of 0."""
        weeks = self._memory_seconds(time) / WEEK_SECONDS + PRIOR_SERIES_WEEKS / series
        pages_per_miss = PAGES_PER_NEAR_MISS * series / (series + FLEET_SERIES)
        return pages_per_miss * self.total * self._fade(self.time, time) / weeks

    def _fade(self, start: float, end: float) -> float:
        return math.exp(-max(end - start, 0) / self._memory_seconds(end))

    def _memory_seconds(self, time: float) -> float:
        age_seconds = max(time, self.time) - self.since if self.since else 0.0
        return min(max(MEMORY_AGE_SHARE * age_seconds, MEMORY_SECONDS_MIN), MEMORY_SECONDS_MAX)


class Budget:
    """`high` series have near misses of their own, so the rest cannot raise their threshold."""

    def __init__(
        self, settings: FocusSettings, progress: PartitionProgress, state: bytes | None
    ) -> None:
        self._settings, self._progress = settings, progress
        stored = orjson.loads(state) if state else {"high": {}, "others": {}}
        self._high, self._others = NearMisses(**stored["high"]), NearMisses(**stored["others"])

    def threshold(
        self,
        priority: Priority,
        time: float,
        age_readings: float,
        departed_series: int,
        chance_per_week: float,
    ) -> float:
        """The evidence that an incident needs. `departed_series` have ever had a gap."""
        counts = self._progress.series_by_priority
        if priority == "high":
            series = max(counts["high"] / HIGH_SERIES, 1)
            misses = self._high.per_week(time, series) / min(max(counts["high"], 1), HIGH_SERIES)
            return self._threshold(chance_per_week * series, misses)
        share = (counts["normal"] + LOW_SHARE * counts["low"]) / max(counts.total(), 1)
        # Rounded down to a power of two, so that the result seldom depends on the timing of ticks.
        fleet = 1 << max(counts.total(), 1).bit_length() - 1
        departed = min(departed_series, 2 * fleet - 1)
        calm_share = CALM_SHARE + (1 - CALM_SHARE) * CALM_READINGS / (CALM_READINGS + age_readings)
        series = max(share * (departed + calm_share * max(fleet - departed, 0)), 1)
        misses = self._others.per_week(time, max(share * fleet, 1))
        return self._threshold(chance_per_week * series, misses) + _handicap(priority)

    def missed(self, priority: Priority, evidence: float, time: float, age_seconds: float) -> None:
        """Learn from an incident that closed without a clear page, in series of this age."""
        near_misses = self._high if priority == "high" else self._others
        near_misses.add(evidence - _handicap(priority), time, age_seconds)

    def save(self) -> bytes:
        return orjson.dumps({"high": self._high, "others": self._others})

    def _threshold(self, chance_per_week: float, near_misses_per_week: float) -> float:
        budget = self._settings.false_pages_per_week
        prior = math.log(chance_per_week) - math.log(budget)
        learned = NEAR_MISS_SCALE * (math.log(near_misses_per_week + 1e-300) - math.log(budget))
        # This is a smooth maximum: the two rates of chance pages add up.
        excess = min(learned - prior, RISE_MAX) / NEAR_MISS_SCALE
        rise = NEAR_MISS_SCALE * math.log1p(math.exp(excess))
        return prior + rise + PAGE_BAR_POWER * math.log(self._settings.page_bar)


def _handicap(priority: Priority) -> float:
    return -math.log(LOW_SHARE) if priority == "low" else 0.0
