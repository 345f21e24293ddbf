"""The nominal 99% band: the recent mean error, times a multiple that is steered to miss 1%.

The steering is adaptive conformal inference (Gibbs and Candès, 2021): each miss widens the band 99
times as much as each hit narrows it, so it assumes nothing about the errors' distribution.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import rate_after
from collective_ai.runtime.kernels import borrowing_kernel

MISS_SHARE = 0.01
#: The mean error follows the last fifty readings.
NOISE_RATE = 0.02
#: Gaussian errors need 3.2 mean errors. A new series starts wider, as its mean error is uncertain.
MULTIPLE_FIRST = 4.0
MULTIPLE_MIN = 2.0
#: A miss widens the band by 5%, and by up to 30% while the series is young.
STEP = 0.05
STEP_MAX = 0.3
#: Three misses in quick succession are no longer a spike: the series has changed.
RECENT_RATE = 0.05
RECENT_MISSES_MAX = 0.12
#: Until it has seen so many errors, the band cannot tell which are outliers.
ERRORS_MIN = 8
#: Readings at which confidence is half of what the record would earn.
CONFIDENCE_READINGS_HALF = 30

BAND = np.dtype(
    [
        ("noise", "f4"),  # the mean absolute error
        ("multiple", "f4"),
        ("recent_misses", "f4"),
        ("errors", "u4"),  # that `noise` has learned from, up to `ERRORS_MIN`
    ]
)


@borrowing_kernel
def begin(band: Record, step: float) -> None:
    """Start from the median step between the first readings, which may be zero."""
    band.noise, band.multiple, band.errors = step, MULTIPLE_FIRST, ERRORS_MIN if step > 0 else 0


@borrowing_kernel
def half_width(band: Record) -> float:
    return float(np.float64(band.noise) * band.multiple)


@borrowing_kernel
def outlier_limit(band: Record) -> float:
    """The size to which an error is cut before anything learns from it."""
    if band.errors < ERRORS_MIN or band.recent_misses > RECENT_MISSES_MAX:
        return np.inf
    return half_width(band)


@borrowing_kernel
def confidence(band: Record, readings: float) -> float:
    return float(readings / (readings + CONFIDENCE_READINGS_HALF) * (1 - band.recent_misses))


@borrowing_kernel
def calibrate(band: Record, error: float, readings: float, is_repeat: bool) -> None:
    """Learn from one absolute error."""
    missed = error > half_width(band)
    # A repeated value says nothing of the noise, and would shrink an idle series' band to nothing.
    if missed or not is_repeat:
        rate = rate_after(readings - 1, NOISE_RATE)
        band.noise += rate * (min(error, outlier_limit(band)) + TINY - band.noise)
        band.errors += band.errors < ERRORS_MIN
    band.recent_misses += RECENT_RATE * (missed + TINY - band.recent_misses)
    step = min(STEP_MAX, rate_after(readings / 3, STEP))
    band.multiple = max(MULTIPLE_MIN, band.multiple * (1 + step * (missed - MISS_SHARE)))
