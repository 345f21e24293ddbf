"""Downsamples each series for its plot. Extremes are kept, so a spike stays visible."""

import numpy as np

from collective_ai.runtime.arrays import Floats, Records, Rows, grown
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.kernels import kernel

BUCKETS = 480
SERIES_MAX = 10_000  # 200 MB
_JUDGED = RowStatus.JUDGED.value

BUCKET = np.dtype(
    [("readings", "i8"), ("least", "f8"), ("most", "f8"), ("lower_sum", "f8"), ("upper_sum", "f8")]
)


class Downsampler:
    def __init__(self, first_ts: float, last_ts: float) -> None:
        self._first_ts = first_ts
        self._per_second = (BUCKETS - 1) / max(last_ts - first_ts, 1e-6)
        self._buckets = np.zeros(0, BUCKET)

    def add(self, frame: Frame, rows: Rows) -> None:
        """`rows` number the frame's series, from 0."""
        self._buckets = grown(self._buckets, min(int(rows.max()) + 1, SERIES_MAX) * BUCKETS)
        places = np.clip((frame.ts - self._first_ts) * self._per_second + 0.5, 0, BUCKETS - 1)
        assert frame.forecasts is not None
        _add_to_buckets(self._buckets, rows, places, frame.forecasts)

    def of(self, row: int) -> Records | None:
        """Equal spans of time, from the first reading to the last; None if there is no number."""
        buckets = self._buckets[row * BUCKETS : (row + 1) * BUCKETS]
        return buckets.copy() if buckets["readings"].any() else None


@kernel
def _add_to_buckets(buckets: Records, rows: Rows, places: Floats, forecasts: Records) -> None:
    for at in range(len(rows)):
        forecast = forecasts[at]
        if forecast["status"] == _JUDGED and rows[at] < SERIES_MAX:
            bucket, observed = buckets[rows[at] * BUCKETS + int(places[at])], forecast["observed"]
            bucket["least"] = min(bucket["least"], observed) if bucket["readings"] else observed
            bucket["most"] = max(bucket["most"], observed) if bucket["readings"] else observed
            bucket["lower_sum"] += forecast["lower"]
            bucket["upper_sum"] += forecast["upper"]
            bucket["readings"] += 1
