"""One metric of one workload. A round takes a scrape from each instance, and gives its signals."""

from dataclasses import dataclass, field

from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings.metric_defaults import SIGNALS, Signal
from collective_services.sensor.naming.samples import Feed
from collective_services.sensor.signals.golden import GoldenSignals
from collective_services.sensor.signals.outliers import Outliers
from collective_services.sensor.signals.output import Output
from collective_services.sensor.signals.scrapes import (
    PATIENCE_SCRAPES,
    SCRAPES_HELD_MAX,
    Instance,
    is_overdue,
)
from collective_services.sensor.signals.tally import Tally

#: A process that has just started is often slow. For this long its latency is left out.
COLD_SECONDS = 90.0
#: When an instance comes or goes, the load on the others moves. For this long, or for this many
#: scrapes, that explains what their own series do.
RESIZE_SECONDS, RESIZE_SCRAPES = 600.0, 12
#: In a rollout, the instances that stay hear of it at most this often.
RESIZE_NOTICE_SECONDS = 60.0
NOTICE_ROUNDS_MAX = 4096


@dataclass(slots=True)
class Family:
    room: str
    unit: str  # of its buckets
    label_text: str = ""
    arrival: float = 0.0  # of its latest sample
    instances: dict[str, Instance] = field(default_factory=dict)
    golden: GoldenSignals = field(default_factory=GoldenSignals)
    outliers: Outliers = field(default_factory=Outliers)
    resized_ts: float = 0.0
    is_retired: bool = False

    def join(self, feed: Feed, ts: float, out: Output) -> Instance:
        is_first = not self.golden.ts  # How long those first seen have been running is unknown.
        instance = Instance(feed.instance_label, feed.instance_room, born=0.0 if is_first else ts)
        self.instances[feed.instance] = instance
        self._resized(instance, ts, out)
        return instance

    def leave(self, key: str, ts: float, out: Output) -> None:
        instance = self.instances.pop(key)
        self.golden.unseen_rate += instance.rate
        self.outliers.forget(self.room, instance.label, ts, out)
        self._resized(instance, ts, out)

    def retire(self, ts: float, out: Output) -> None:
        """Every instance is down. `up` says so, and the signals are not missed."""
        if not self.is_retired:
            self.is_retired = True
            for signal in SIGNALS:
                out.retire(series_name(self.room, signal), ts)

    def take_rounds(self, out: Output) -> None:
        while self._is_round_complete(out):
            ts = max([each.closed[0].ts for each in self.instances.values()])
            self._take_round(ts, out)

    def _is_round_complete(self, out: Output) -> bool:
        instances = self.instances
        awaited = [key for key, each in instances.items() if not each.closed]
        if awaited and len(awaited) < len(instances):
            waiting = max([each.closed for each in instances.values()], key=len)
            if not is_overdue(len(waiting), waiting[0].arrival, out.arrival):
                return False
            ts, is_full = waiting[-1].ts, len(waiting) >= SCRAPES_HELD_MAX
            for key in [key for key in awaited if is_full or _has_stopped(instances[key], ts)]:
                self.leave(key, ts, out)
                awaited.remove(key)
        return bool(instances) and not awaited

    def _take_round(self, ts: float, out: Output) -> None:
        out.label_text = self.label_text
        total, rate, by_label, unknown_rates = Tally(), 0.0, {}, []
        has_warm = not all(map(_is_cold, self.instances.values()))
        for instance in self.instances.values():
            is_cold = has_warm and _is_cold(instance)
            tally, seconds = _take_scrapes(instance, ts)
            instance.rounds += 1
            if instance.rounds == instance.next_notice_round:  # It may have new series by now.
                instance.next_notice_round += min(3 * instance.rounds, NOTICE_ROUNDS_MAX)
                out.explain_room(instance.room, ts, until=0.0)
            if not seconds:
                unknown_rates.append(instance.rate or self.golden.rate / len(self.instances))
                continue
            if is_cold:
                tally.buckets = {}
            rate += tally.requests / seconds
            total.add(tally)
            by_label[instance.label] = tally
        self.golden.unseen_rate += sum(unknown_rates)
        # The first reading must not be of only those instances that happened to be seen first.
        if by_label and ts > self.golden.ts and (self.golden.ts or not unknown_rates):
            self._emit(ts, rate, total, out)
            self.outliers.compare_siblings(self.room, ts, by_label, self.unit, out)

    def _emit(self, ts: float, rate: float, total: Tally, out: Output) -> None:
        def emit(signal: Signal, value: float, unit: str = "") -> None:
            out.reading(series_name(self.room, signal), ts, value, unit)

        golden, self.is_retired = self.golden, False
        emit("traffic", golden.traffic(ts, rate), "per second")
        golden.add(ts, total)
        if total.codes and (recent := golden.for_ratios()):
            self.outliers.watch_new_codes(self.room, ts, recent, out)
            emit("error_ratio", recent.errors / recent.requests)
            emit("client_error_ratio", recent.client_errors / recent.requests)
        for signal, value in golden.latencies() if total.buckets else ():
            emit(signal, value, self.unit)

    def _resized(self, changed: Instance, ts: float, out: Output) -> None:
        if not self.golden.ts:
            return
        told = [changed]
        if ts - self.resized_ts >= RESIZE_NOTICE_SECONDS:
            told, self.resized_ts = [changed, *self.instances.values()], ts
        for instance in told:
            seconds = max(RESIZE_SECONDS, RESIZE_SCRAPES * instance.interval_seconds)
            out.explain_room(instance.room, ts, until=ts + seconds)


def _is_cold(instance: Instance) -> bool:
    """Whether its next scrape holds any of its first requests."""
    return instance.closed[0].since < instance.born + COLD_SECONDS


def _has_stopped(instance: Instance, ts: float) -> bool:
    """Instances of one workload may be scraped at different intervals."""
    return ts - instance.closed_ts >= PATIENCE_SCRAPES * instance.interval_seconds


def _take_scrapes(instance: Instance, until: float) -> tuple[Tally, float]:
    """The sum of its whole scrapes up to then, and the seconds that they span."""
    tally, seconds, closed = Tally(), 0.0, instance.closed
    while closed and closed[0].ts <= until:
        if (scrape := closed.pop(0)).is_whole:
            if seconds:
                scrape.tally.add(tally)
            tally, seconds = scrape.tally, seconds + scrape.ts - scrape.since
    return tally, seconds
