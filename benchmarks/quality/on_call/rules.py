"""Alerting rules that teams write by hand, evaluated each minute on the samples that we get.

All sets have `up == 0` and a `predict_linear` rule for the disk. Alerts are grouped by service, as
Alertmanager would do, so rules that fire together are one page.
"""

from itertools import product

import numpy as np

from tests.harness.simulations.services import BOUNDS

DAY_MINUTES = 1440


def trailing_sum(values, minutes):
    totals = np.cumsum(values, axis=0)
    return totals - np.concatenate([np.zeros_like(totals[:minutes]), totals[:-minutes]])


def holds_for(is_true, minutes):
    return trailing_sum(is_true, minutes + 1) > minutes


def quantile(share, below):
    """`histogram_quantile`, for each row of cumulative buckets."""
    rank = share * below[:, -1]
    index = np.minimum((below < rank[:, None]).sum(axis=1), len(BOUNDS) - 1)
    rows, bounds = np.arange(len(below)), np.array([0, *BOUNDS])
    under = np.where(index > 0, below[rows, index - 1], 0)
    within = np.minimum((rank - under) / (below[rows, index] - under), 1)
    return bounds[index] + within * (bounds[index + 1] - bounds[index])


class Queries:
    """One service's `sum(rate(...[window]))`, and what is made of those."""

    def __init__(self, scraped, minutes):
        self.minutes, self.down = minutes, []
        self.requests, self.errors = np.zeros((2, minutes))
        self.buckets, self.pod_buckets = np.zeros((minutes, len(BOUNDS) + 1)), {}
        for labels, times, values in scraped:
            is_seen = ~np.isnan(values) & (times <= 60 * (minutes - 1))
            self._add(labels, np.ceil(times[is_seen] / 60).astype(int), values[is_seen])

    def _add(self, labels, at, values):
        metric = labels["__name__"]
        rises = np.bincount(at[1:], np.diff(values), self.minutes)
        if metric == "up":
            self.down.append(np.bincount(at, values == 0, self.minutes) > 0)
        elif metric == "http_requests_total":
            self.requests += rises
            self.errors += rises * labels["code"].startswith("5")
        elif metric.endswith("_bucket"):
            column = np.searchsorted(BOUNDS, float(labels["le"]))
            self.buckets[:, column] += rises
            own = self.pod_buckets.setdefault(labels["pod"], np.zeros_like(self.buckets))
            own[:, column] += rises
        elif metric == "node_filesystem_avail_bytes":
            self.free = values

    def signals(self, window):
        requests, buckets = trailing_sum(self.requests, window), trailing_sum(self.buckets, window)
        with np.errstate(invalid="ignore", divide="ignore"):
            pods = [quantile(0.5, trailing_sum(own, window)) for own in self.pod_buckets.values()]
            return {
                "traffic": requests,
                "errors": trailing_sum(self.errors, window) / requests,
                "p50": quantile(0.5, buckets),
                "p99": quantile(0.99, buckets),
                "slowest_pod": np.fmax.reduce(pods),
            }

    def common_alerts(self):
        """`up == 0` for 2m; `predict_linear(free[1h], 4h) < 0` for 5m."""
        offsets = np.arange(60) - 29.5
        slope = np.convolve(self.free, offsets[::-1] / (offsets**2).sum())[: self.minutes]
        ahead = trailing_sum(self.free, 60) / 60 + slope * (29.5 + 240)
        is_filling = holds_for((ahead < 0) & (np.arange(self.minutes) >= 60), 5)
        return is_filling | np.any([holds_for(each, 2) for each in self.down], axis=0)


def static_rules(signals, seconds):
    """The same thresholds for every service."""
    yield signals["errors"] > 0.01
    yield signals["traffic"] == 0
    yield signals["p99"] > seconds


def fitted_rules(signals, margin):
    """Thresholds for each service, set by someone who has looked at its first day."""
    first_day = {name: values[10:DAY_MINUTES] for name, values in signals.items()}
    yield signals["errors"] > 0.01
    yield signals["traffic"] < 0.25 * np.nanpercentile(first_day["traffic"], 1)
    for name in ("p50", "p99", "slowest_pod"):
        yield signals[name] > margin * np.nanpercentile(first_day[name], 95)


def z_score_rules(signals, limit):
    """`(x - avg_over_time(x[1d])) / stddev_over_time(x[1d])`; for traffic, in both directions."""
    for name, values in signals.items():
        is_known = ~np.isnan(values)
        count = np.maximum(trailing_sum(is_known, DAY_MINUTES), 1)
        mean, square = (
            trailing_sum(np.nan_to_num(values) ** n, DAY_MINUTES) / count for n in (1, 2)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            z = (values - mean) / np.sqrt(square - mean**2)
        yield (abs(z) if name == "traffic" else z) > limit


RULE_SETS = {
    "static": (static_rules, (0.5, 1.0, 2.5)),
    "static, by service": (fitted_rules, (1.25, 1.5, 2.0)),
    "z-score": (z_score_rules, (3, 4, 6)),
}


def page_times(scraped, seconds):
    """For each rule set and each tuning of it, the seconds at which this service pages."""
    queries, pages = Queries(scraped, int(seconds // 60)), {}
    common = queries.common_alerts()
    for window in (2, 5):
        signals = queries.signals(window)
        for (name, (rules, levels)), wait in product(RULE_SETS.items(), (2, 3, 5)):
            for level in levels:
                alerts = [holds_for(each, wait) for each in rules(signals, level)]
                # A group that fires again within five minutes sends no new page.
                is_firing = trailing_sum(np.any([common, *alerts], axis=0), 5) > 0
                starts = np.flatnonzero(np.diff(is_firing, prepend=False) & is_firing)
                pages[name, f"{level:g}, rate[{window}m], for {wait}m"] = 60.0 * starts
    return pages
