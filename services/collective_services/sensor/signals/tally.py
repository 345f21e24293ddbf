"""Counts of requests, by status code and by latency."""

import math
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

from collective_ai.runtime.forecasting.forecast import TINY
from collective_services.sensor.naming.samples import UNBOUNDED
from collective_services.sensor.naming.status_codes import is_client_error, is_error

#: The last bucket has no upper bound. A tail that moves into it must still show as a rise.
OVERFLOW_FACTOR = 2.0
CHANCE_DEVIATIONS = 4.0
_normal_score = NormalDist().inv_cdf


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

    def is_worse_than(self, other: "Tally") -> bool:
        """Whether more of its requests failed, or passed some bound, than chance explains."""
        if _is_greater(self.errors, self.requests, other.errors, other.requests):
            return True
        slower, other_slower = timed, other_timed = self.timed, other.timed
        for bound in sorted(self.buckets.keys() | other.buckets.keys()):
            slower -= self.buckets.get(bound, 0.0)
            other_slower -= other.buckets.get(bound, 0.0)
            if _is_greater(slower, timed, other_slower, other_timed):
                return True
        return False

    def quantile(self, share: float) -> float:
        """Some requests must be `timed`."""
        timed, edges = self.timed, [_Edge(0.0, 0.0)] * 2
        for bound, count in sorted(self.buckets.items()):
            upper = OVERFLOW_FACTOR * edges[-1].bound if bound >= UNBOUNDED else bound
            edges.append(_Edge(upper, edges[-1].share + count / timed))
            if edges[-1].share >= share:
                break
        before, lower, upper_edge = edges[-3:]
        return _interpolate(share, before, lower, upper_edge, 1 - 0.5 / timed)


class _Edge(NamedTuple):
    bound: float
    share: float  # of the requests, that took no longer


def _interpolate(
    share: float, before: _Edge, lower: _Edge, upper: _Edge, share_max: float
) -> float:
    """As if latency were log-normal, which is a straight line from log(bound) to normal score.

    A straight line in seconds, as PromQL draws it, leaps by half a bucket when a smooth tail
    crosses a bound. It is kept as the answer for slow requests that stand apart from the rest.
    """
    linear = lower.bound + (upper.bound - lower.bound) * (share - lower.share) / (
        upper.share - lower.share
    )
    if not (lower.bound > 0 and 0 < lower.share < share < share_max):
        return linear
    base = _normal_score(lower.share)
    distance = _normal_score(share) - base
    width = max(_normal_score(min(upper.share, share_max)) - base, TINY)
    within = lower.bound * (upper.bound / lower.bound) ** (distance / width)
    # The bucket below says how steep a smooth tail would be.
    if before.bound > 0 and 0 < before.share < lower.share:
        steps = distance / max(base - _normal_score(before.share), TINY)
        rise = min(steps * math.log(lower.bound / before.bound), math.log(linear / lower.bound))
        linear = lower.bound * math.exp(rise)
    return float(max(within, linear))


def _is_greater(count: float, total: float, other_count: float, other_total: float) -> bool:
    """The test of two proportions."""
    if min(total, other_total) <= 0 or count * other_total <= other_count * total:
        return False
    share = (count + other_count) / (total + other_total)
    variance = share * (1 - share) * (1 / total + 1 / other_total)
    return (count / total - other_count / other_total) ** 2 > CHANCE_DEVIATIONS**2 * variance
