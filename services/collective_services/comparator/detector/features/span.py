"""How far a series is known to move, and which readings stray. Only paging uses these.

A band says whether a move is unusual just now. A span says whether it is large for that series.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector.features import precedent
from collective_services.comparator.detector.features.statistics import error_peak
from collective_services.comparator.detector.features.usual import HOURS

#: A reading strays if it is this many half-bands off. About 1 in 600 does on real servers.
STRAY_HALF_BANDS = 2.0
CONFIDENCE_MIN = 0.5  # A younger band says nothing.


@borrowing_kernel
def span_of(baseline: Record, local_ts: float) -> float:
    """Its daily swing, plus an excursion that it has made twice: once may be a wild value."""
    low, high = np.inf, -np.inf
    for at in range(2 * HOURS):
        if baseline.usual.confirmed >> at & 1:
            mean = baseline.usual.table.means[at]
            low, high = min(low, mean), max(high, mean)
    excursion = max(precedent.second_largest(baseline.precedent, local_ts), error_peak(baseline))
    return float(max(high - low, 0.0) + excursion)


@borrowing_kernel
def reach_of_stray(baseline: Record, forecast: Record, local_ts: float) -> float:
    """0 unless the reading strays. Otherwise under 1, and a half if it is one span off."""
    error, half_band = forecast.observed - forecast.predicted, (forecast.upper - forecast.lower) / 2
    if abs(error) > STRAY_HALF_BANDS * half_band and forecast.confidence >= CONFIDENCE_MIN:
        return float(1 / (1 + span_of(baseline, local_ts) / abs(error)))
    return 0.0
