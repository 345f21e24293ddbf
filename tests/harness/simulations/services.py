"""Seeded web services as Prometheus sees them: pods that count requests, with faults and changes.

Times are seconds from the fleet's start. The same model feeds recordings and real endpoints.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

DAY = 86_400.0
BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)  # most clients' default
CODES = ("200", "404", "500", "503")
#: Each fault, and the words of which a page must have one to name its signal.
FAULTS = {
    "errors": ("error_ratio",),
    "new_code": ("code=503",),
    "tail": ("latency_p99",),
    "slow_pod": ("latency_p",),
    "down": ("target is down",),
    "traffic_gone": ("traffic",),
    "disk": ("node_filesystem_avail_bytes",),
}
STARTUP_SECONDS, COLD_SECONDS, KNOT_SECONDS = 30.0, 60.0, 600.0
_erf = np.vectorize(math.erf, otypes=[float])
_Z = np.linspace(-8, 8, 4001)
_BELOW = (1 + _erf(_Z / math.sqrt(2))) / 2


class Event(NamedTuple):
    kind: str  # a fault, or error_blip, latency_blip, failed_scrape or promotion
    start: float
    end: float
    pod: str = ""


@dataclass
class Pod:
    name: str
    address: str
    start: float
    end: float = math.inf
    speed: float = 1.0  # machines differ a little


class Counts(NamedTuple):
    """What one pod counted in each of some intervals."""

    codes: np.ndarray  # by CODES
    buckets: np.ndarray  # by BOUNDS and then the rest; not cumulative
    seconds: np.ndarray  # the sum of latencies


@dataclass
class Service:
    name: str
    rng: np.random.Generator
    rate: float = 100.0
    median_seconds: float = 0.06
    spread: float = 0.55
    error_ratio: float = 0.0
    daily_swing: float = 0.5
    nightly_slowdown: float = 1.0
    pods: list[Pod] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    def __post_init__(self):
        self._knots = self.rng.normal(size=(3, 1500))
        self._template = self._generated(10)

    def scale_to(self, count, time):
        running = self.running(time)
        for pod in running[count:]:
            pod.end = time
        for _ in range(count - len(running)):
            self._add_pod(time)

    def roll_out(self, time, step_seconds=60.0):
        """One more pod at a time. An old one stops once a new one serves."""
        self._template = self._generated(10)
        for number, pod in enumerate(self.running(time)):
            self._add_pod(time + number * step_seconds)
            pod.end = time + number * step_seconds + STARTUP_SECONDS + 10

    def running(self, time):
        return [pod for pod in self.pods if pod.start <= time < pod.end]

    def during(self, kind, times, pod=None):
        found = np.zeros(len(times), bool)
        for event in self.events:
            if event.kind == kind and event.pod in ("", pod and pod.name):
                found |= (event.start <= times) & (times < event.end)
        return found

    def serves(self, pod, times):
        is_ready = (pod.start + STARTUP_SECONDS <= times) & (times < pod.end)
        return is_ready & ~self.during("down", times, pod)

    def answers_scrape(self, pod, times):
        return self.serves(pod, times) & ~self.during("failed_scrape", times, pod)

    def counts(self, pod, ends, seconds, rng):
        times = ends - seconds / 2
        load = self._load(times)
        serving = np.maximum(sum(self.serves(each, times) for each in self.pods), 1)
        rate = self.rate * load * self.serves(pod, times) * ~self.during("traffic_gone", times)
        requests = rng.poisson(rate * seconds / serving)
        errors = self.error_ratio * np.exp(0.5 * self._noise(1, times))
        errors += 0.02 * self.during("errors", times) + 0.1 * self.during("error_blip", times, pod)
        shares = [np.full(len(times), 0.01), errors, 0.05 * self.during("new_code", times)]
        codes = rng.multinomial(requests, np.column_stack([1 - sum(shares), *shares]))
        below, mean = self._latency(pod, times, load)
        buckets = rng.multinomial(requests, np.diff(below, prepend=0, append=1).clip(0))
        total = mean * (requests + self.spread * np.sqrt(requests) * rng.normal(size=len(times)))
        return Counts(codes, buckets, total.clip(0))

    def _load(self, times):
        daily = 1 - self.daily_swing * np.cos(2 * np.pi * (times / DAY - 0.1))
        weekend = 1 - 0.3 * np.interp(times / DAY, [4.9, 5.2], [0, 1])
        promotion = 1 + 0.8 * self.during("promotion", times)
        return daily * weekend * promotion * np.exp(0.05 * self._noise(0, times))

    def _latency(self, pod, times, load):
        """The share of requests below each bound, and their mean."""
        median = self.median_seconds * pod.speed * load**0.2 * np.exp(0.04 * self._noise(2, times))
        median *= np.where(abs(times % DAY - 7200) < 1200, self.nightly_slowdown, 1)
        median *= np.where(times < pod.start + STARTUP_SECONDS + COLD_SECONDS, 2, 1)
        median *= np.where(self.during("slow_pod", times, pod), 2, 1)
        median *= np.where(self.during("latency_blip", times, pod), 3, 1)
        mean = median * math.exp(self.spread**2 / 2)
        # One request in fifty takes three times the old p99, and the rest make up for it.
        slow, slow_share = (
            3 * median * math.exp(2.326 * self.spread),
            0.02 * self.during("tail", times),
        )
        median = median * (1 - slow_share * slow / mean) / (1 - slow_share)
        share = slow_share[:, None]
        return (1 - share) * _below(median, self.spread) + share * _below(slow, 0.1), mean

    def _noise(self, row, times):
        return np.interp(times / KNOT_SECONDS, np.arange(1500), self._knots[row])

    def _add_pod(self, time):
        name = f"{self.name}-{self._template}-{self._generated(5)}"
        address = f"10.{sum(self.name.encode()) % 250}.0.{len(self.pods) + 1}:8080"
        self.pods.append(Pod(name, address, time, speed=self.rng.uniform(0.93, 1.07)))

    def _generated(self, length):
        return "".join(self.rng.choice(list("bcdfghjklmnpqrstvwxz2456789"), length))


def _below(medians, spread):
    return np.interp(np.log(np.array(BOUNDS) / medians[:, None]) / spread, _Z, _BELOW)


def request_series(codes, buckets, seconds):
    """The metric, labels and values of running totals. A code has no series until it happens."""
    for number, code in enumerate(CODES):
        totals = codes[..., number]
        yield "http_requests_total", {"code": code}, np.where(totals > 0, totals, np.nan)
    below = buckets.cumsum(axis=-1)
    for number, bound in enumerate([*map(str, BOUNDS), "+Inf"]):
        yield "http_request_duration_seconds_bucket", {"le": bound}, below[..., number]
    yield "http_request_duration_seconds_sum", {}, seconds
    yield "http_request_duration_seconds_count", {}, below[..., -1]


def disk_free_bytes(times, events, rng):
    """Logs grow and are rotated each night. In a `disk` fault it is full at the event's end."""
    free = 40e9 - 3e9 * (times % DAY / DAY) + rng.normal(0, 2e6, len(times))
    for event in (each for each in events if each.kind == "disk"):
        share = (times - event.start) / (event.end - event.start)
        free *= np.where((share >= 0) & (share < 1), 1 - share, 1)
    return free
