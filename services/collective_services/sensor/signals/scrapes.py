"""Puts one instance's samples of one metric together again into scrapes.

Remote write keeps each series in order, but spreads a scrape over requests, of which some may lag
far behind after an outage. So a scrape is over only when every series has got that far.
"""

from dataclasses import dataclass, field

from collective_services.sensor.naming.samples import Feed
from collective_services.sensor.signals.tally import Tally

#: What lags by this many scrapes, and for this long, has ended without a stale marker.
PATIENCE_SCRAPES, PATIENCE_SECONDS = 3, 30.0
#: History arrives all at once, so there only the number counts.
SCRAPES_HELD_MAX = 32
#: An OpenTelemetry SDK may time each point of one export by itself.
SAME_SCRAPE_SECONDS = 0.25


def is_overdue(scrapes: int, first_arrival: float, arrival: float) -> bool:
    """Whether to give up on what this many scrapes are waiting for."""
    return scrapes >= SCRAPES_HELD_MAX or (
        scrapes >= PATIENCE_SCRAPES and arrival - first_arrival >= PATIENCE_SECONDS
    )


@dataclass(slots=True)
class RunningTotal:
    ts: float
    value: float
    is_awaited: bool  # A sparse bucket comes with its count or not at all.


@dataclass(slots=True)
class Scrape:
    """What an instance counted from `since` to `ts`."""

    since: float
    ts: float
    arrival: float
    is_whole: bool  # every series gave its increase over just this span
    tally: Tally = field(default_factory=Tally)
    cumulative: dict[float, float] = field(default_factory=dict)  # classic buckets, while open


@dataclass(slots=True)
class Instance:
    label: str
    room: str
    born: float
    # A series that first comes later than this has started from zero. None after a stale marker.
    known_since: float | None = None
    closed_ts: float = 0.0
    rounds: int = 0
    next_notice_round: int = 3  # at which its series are told that they are a workload's
    interval_seconds: float = 0.0
    rate: float = 0.0  # requests a second, in its last whole scrape
    totals: dict[str, RunningTotal] = field(default_factory=dict)
    open: list[Scrape] = field(default_factory=list)
    closed: list[Scrape] = field(default_factory=list)  # waiting for a round

    def add(self, key: str, feed: Feed, ts: float, value: float, arrival: float) -> None:
        total = self.totals.get(key)
        if total is None:
            total = self.totals[key] = self._start(feed, ts, value)
        elif ts <= total.ts:
            return
        total.is_awaited = feed.counts != "bucket" and not feed.is_delta
        scrape = self._scrape_at(ts, arrival)
        if scrape is None:
            # A new label's first requests came after their scrape. They count in the next.
            total.value, total.ts = total.value if not total.ts else value, ts
            return
        if total.is_awaited and 0 < total.ts < scrape.since - SAME_SCRAPE_SECONDS:
            self._spoil(total.ts, scrape.ts)
        increase = value if feed.is_delta else value - total.value
        if increase < 0:  # The process has restarted, and was away for some of this span.
            increase, scrape.is_whole = value, False
        total.ts, total.value = ts, value
        _count(scrape, feed, increase)

    def end(self, key: str) -> bool:
        """Take in a stale marker, and say whether the instance is gone."""
        self.totals.pop(key, None)
        self.known_since = None
        return not any(total.is_awaited for total in self.totals.values())

    def close_scrapes(self, arrival: float) -> bool:
        """Returns whether it closed any."""
        before = len(self.open)
        while self.open:
            scrape = self.open[0]
            earliest = scrape.ts - SAME_SCRAPE_SECONDS
            if self._awaits(earliest):
                if not is_overdue(len(self.open), scrape.arrival, arrival):
                    break
                for total in self.totals.values():
                    total.is_awaited &= total.ts >= earliest
                # It may have ended or be late, so nothing is known to be whole.
                self._spoil(0.0, self.open[-1].ts)
            self._close(self.open.pop(0))
        return len(self.open) < before

    def forget_idle(self, seconds: float) -> None:
        oldest = self.closed_ts - seconds
        self.totals = {key: total for key, total in self.totals.items() if total.ts >= oldest}

    def _awaits(self, ts: float) -> bool:
        """Whether a series has not got so far. That one is looked at first the next time."""
        totals = self.totals
        for key, total in reversed(totals.items()):
            if total.ts < ts and total.is_awaited:
                totals[key] = totals.pop(key)
                return True
        return False

    def _start(self, feed: Feed, ts: float, value: float) -> RunningTotal:
        if self.known_since is None:
            self.known_since = ts
        # Some classic buckets of a new label may miss their scrape, and a part would distort it.
        is_from_zero = ts > self.known_since + SAME_SCRAPE_SECONDS and feed.counts != "cumulative"
        return RunningTotal(0.0, 0.0 if is_from_zero else value, is_awaited=False)

    def _scrape_at(self, ts: float, arrival: float) -> Scrape | None:
        """None if that scrape is closed."""
        for scrape in self.open:
            if ts <= scrape.ts + SAME_SCRAPE_SECONDS:
                return scrape if ts > self.closed_ts + SAME_SCRAPE_SECONDS else None
        since = self.open[-1].ts if self.open else self.closed_ts
        if ts <= since + SAME_SCRAPE_SECONDS:
            return None
        self.open.append(scrape := Scrape(since, ts, arrival, is_whole=since > 0))
        return scrape

    def _spoil(self, after: float, until: float) -> None:
        for scrape in self.open:
            scrape.is_whole &= not after < scrape.ts <= until

    def _close(self, scrape: Scrape) -> None:
        if scrape.cumulative:
            buckets, below = {}, 0.0
            for bound, count in sorted(scrape.cumulative.items()):
                buckets[bound], below = max(count - below, 0.0), max(count, below)
            scrape.tally.buckets, scrape.cumulative = buckets, {}
        if scrape.is_whole:
            self.interval_seconds = scrape.ts - scrape.since
            self.rate = scrape.tally.requests / self.interval_seconds
        self.closed_ts = scrape.ts
        self.closed.append(scrape)


def _count(scrape: Scrape, feed: Feed, increase: float) -> None:
    tally = scrape.tally
    if feed.counts == "requests":
        tally.requests += increase
        if feed.code:
            tally.codes[feed.code] = tally.codes.get(feed.code, 0.0) + increase
    else:
        buckets = scrape.cumulative if feed.counts == "cumulative" else tally.buckets
        buckets[feed.bound] = buckets.get(feed.bound, 0.0) + increase
