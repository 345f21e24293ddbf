"""A workload's traffic, error ratios and latency, one reading of each for every round.

A ratio or a quantile of few requests is mostly chance. So each looks back over as many rounds as
it needs, and gives no reading if the last five minutes hold too few.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from collective_ai.runtime.settings.metric_defaults import Signal
from collective_services.sensor.signals.tally import Tally

LOOK_BACK_SECONDS, LOOK_BACK_ROUNDS = 300.0, 64
#: Requests that make an error ratio steady. So do this many errors, which are known to a fifth.
RATIO_REQUESTS, RATIO_ERRORS = 1000, 25
#: Among fewer requests, fewer errors than this could be a large ratio by chance.
RATIO_REQUESTS_MIN, RATIO_ERRORS_MIN = 400, 5
#: Each quantile, the requests that make it steady, and the fewest for which it is given.
QUANTILES: dict[Signal, tuple[float, int, int]] = {
    "latency_p50": (0.5, 200, 50),
    "latency_p99": (0.99, 2000, 500),
}
ENOUGH_REQUESTS = max(RATIO_REQUESTS, *(steady for _, steady, _ in QUANTILES.values()))
#: Traffic that was last seen at an instance that is gone is given up over about this long.
UNSEEN_SECONDS = 900.0


@dataclass(slots=True)
class GoldenSignals:
    rounds: list[tuple[float, Tally]] = field(default_factory=list)  # by time, the newest first
    ts: float = 0.0
    rate: float = 0.0
    unseen_rate: float = 0.0  # the most that instances without a whole scrape may be serving

    def traffic(self, ts: float, seen_rate: float) -> float:
        """An instance that is not seen may be serving still, or others may have taken over.

        Of all the rates that this allows, the nearest to the last is taken.
        """
        unseen = self.unseen_rate * math.exp(-(ts - self.ts) / UNSEEN_SECONDS)
        self.ts, self.rate = ts, min(max(self.rate, seen_rate), seen_rate + unseen)
        self.unseen_rate = self.rate - seen_rate
        return self.rate

    def add(self, ts: float, tally: Tally) -> None:
        earlier_rounds, self.rounds, newer = self.rounds, [(ts, tally)], Tally()
        for earlier_ts, earlier in earlier_rounds[: LOOK_BACK_ROUNDS - 1]:
            newer.add(self.rounds[-1][1])
            is_needed = newer.requests < ENOUGH_REQUESTS and ts - earlier_ts < LOOK_BACK_SECONDS
            # A blip that is over must not seem to last.
            if not is_needed or earlier.is_worse_than(newer):
                break
            self.rounds.append((earlier_ts, earlier))

    def for_ratios(self) -> Tally | None:
        """The latest requests, if they are enough to tell a ratio from chance."""
        for recent in self._growing():
            if recent.requests >= RATIO_REQUESTS or recent.errors >= RATIO_ERRORS:
                return recent
        is_telling = recent.requests >= RATIO_REQUESTS_MIN or recent.errors >= RATIO_ERRORS_MIN
        return recent if recent.requests and (is_telling or not recent.errors) else None

    def latencies(self) -> Iterator[tuple[Signal, float]]:
        for signal, (share, steady, fewest) in QUANTILES.items():
            for recent in self._growing():
                if recent.timed >= steady:
                    break
            if recent.timed >= fewest:
                yield signal, recent.quantile(share)

    def _growing(self) -> Iterator[Tally]:
        """The last round, then the last two together, and so on."""
        yield self.rounds[0][1]
        total = Tally()
        for number, (_, tally) in enumerate(self.rounds):
            total.add(tally)
            if number:
                yield total
