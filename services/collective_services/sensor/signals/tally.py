"""Counts of requests, by status code and by latency."""

from dataclasses import dataclass, field

from collective_services.sensor.naming.samples import UNBOUNDED
from collective_services.sensor.naming.status_codes import is_client_error, is_error

#: The last bucket has no upper bound. A tail that moves into it must still show as a rise.
OVERFLOW_FACTOR = 2.0


@dataclass(slots=True)
class Tally:
    requests: float = 0.0
    codes: dict[str, float] = field(default_factory=dict)
    buckets: dict[float, float] = field(default_factory=dict)  # by upper bound; not cumulative

    def add(self, other: "Tally") -> None:
        self.requests += other.requests
        codes, buckets = self.codes, self.buckets
        for code, count in other.codes.items():
            codes[code] = codes.get(code, 0.0) + count
        for bound, count in other.buckets.items():
            buckets[bound] = buckets.get(bound, 0.0) + count

    @property
    def errors(self) -> float:
        return sum([count for code, count in self.codes.items() if is_error(code)])

    @property
    def client_errors(self) -> float:
        return sum([count for code, count in self.codes.items() if is_client_error(code)])

    @property
    def timed(self) -> float:
        """How many requests the buckets hold."""
        return sum(self.buckets.values())

    def quantile(self, share: float) -> float:
        """Linear within a bucket, as PromQL's `histogram_quantile` is. Some must be `timed`."""
        rank, lower = share * self.timed, 0.0
        for bound, count in sorted(self.buckets.items()):
            upper = OVERFLOW_FACTOR * lower if bound >= UNBOUNDED else bound
            if count and rank <= count:
                return lower + (upper - lower) * rank / count
            rank, lower = rank - count, upper
        return lower
