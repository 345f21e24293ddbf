"""The statistics by which a series is watched. Each is near zero while all is well."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import NO_PROFILE, TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector import envelope
from collective_services.comparator.detector.findings import Kind

ERROR, SCALED_ERROR, OFFSET, VALUE, LEVEL, SEASON, ROUGHNESS, SLOW_ROUGHNESS = range(8)

#: Each feature's smoothing rate; the scales of its two thresholds; the weight of the record in its
#: outlier threshold, which for a drift is none, as a creep would push it along; and the gap that it
#: gives.
FEATURES = np.array(
    [
        (1, 1.05, 3.15, 0.35, Kind.DEVIATION),  # the forecast's error
        (1, 1.05, 2.65, 0.35, Kind.DEVIATION),  # the same, enlarged while the series is quiet
        (1 / 4, 1.05, 3.0, 0.35, Kind.DEVIATION),  # the offset from what is usual now
        (1, 1.0, 30.0, 0.35, Kind.DEVIATION),  # the distance from the long-run centre
        (1 / 16, 1.15, 20.0, 0, Kind.DRIFT),  # the same, lasting
        (1 / 16, 1.0, 5.5, 0, Kind.DRIFT),  # the distance from past days and weeks
        (1 / 16, 0.8, 5.0, 0.35, Kind.VOLATILITY),  # the errors' size against their long-run size
        (1 / 64, 1.0, 6.0, 0.35, Kind.VOLATILITY),
    ],
    [
        ("rate", "f8"),
        ("record_scale", "f8"),
        ("outlier_scale", "f8"),
        ("record_weight", "f8"),
        ("kind", "u1"),
    ],
)
FEATURE_COUNT = len(FEATURES)

#: A feature past this share of a threshold is near it.
NEAR_SHARE = 0.7
#: A smoothed feature stays within this many thresholds, and no reading pulls on it from further
#: away, so that it soon forgets an enormous spike.
THRESHOLDS_MAX = 3.0
#: During warm-up there are no thresholds, and readings are held within this many half-bands
#: instead.
WARM_UP_BANDS_MAX = 8.0
#: However quiet a series gets, its errors are enlarged as if its noise were at least this share.
NOISE_SHARE_MIN = 0.05
#: An offset that was reached in this many recent blocks is a habit.
HABIT_BLOCKS = 6

BASELINE = np.dtype(
    [
        ("centre", "f8"),
        ("day_level", "f8"),  # the mean over about a day
        ("first_ts", "f8"),
        ("block_ts", "f8"),
        ("stale_until", "f8"),  # a shift has spoiled the profile until then
        ("readings", "f8"),
        ("changes", "f8"),  # readings that differed from the one before
        ("envelopes", envelope.ENVELOPE, FEATURE_COUNT),
        ("habits", "f4", HABIT_BLOCKS),  # the largest offsets of recent blocks, largest first
        ("roughness", "f4"),  # the long-run mean absolute error
        ("least_step", "f4"),  # the smallest change so far
        ("blocks", "f4"),  # learned from
        ("block_offset", "f4"),  # the largest in this block
        ("block_distance", "f4"),  # sums over this block
        ("block_error", "f4"),
        ("block_readings", "u2"),
        ("block_changes", "u2"),
    ]
)


@borrowing_kernel
def observe(watch: Record, forecast: Record, step: float, sensitivity: float) -> bool:
    """Bring every feature up to date. Return whether any needs a closer look."""
    error_threshold, width = envelope.threshold(watch.envelopes[ERROR]), half_band(forecast)
    value = forecast.observed - forecast.excused
    if error_threshold == 0 and width > 0:
        value = forecast.usual + clipped(value - forecast.usual, WARM_UP_BANDS_MAX * width)
    error, offset, distance = (
        value - forecast.predicted,
        value - forecast.usual,
        value - watch.centre,
    )
    if abs(offset) < abs(error):  # The forecast chased a spike, and the series is back to normal.
        error = offset
    size = min(abs(error), width)
    noise = max(forecast.noise, NOISE_SHARE_MIN * watch.roughness)
    scaled = error * np.sqrt(watch.roughness / noise) if watch.roughness > TINY else error
    # Being off the profile is no news near the centre, where a profile may just be out of date.
    off_season = clipped(
        offset if forecast.profile == NO_PROFILE else offset - forecast.profile, 2 * abs(distance)
    )
    rougher = size - watch.roughness
    inputs = (error, scaled, offset, distance, distance, off_season, rougher, rougher)
    _tally(watch, step, offset, distance, size)

    needs_look = bool(forecast.missing)
    for at in range(FEATURE_COUNT):
        feature, rate = watch.envelopes[at], FEATURES[at].rate
        threshold = envelope.threshold(feature)
        if rate == 1:
            feature.value = inputs[at]
        else:
            reach = THRESHOLDS_MAX * threshold if threshold > 0 else np.inf
            pull = clipped(
                inputs[at] + TINY - feature.value, max(reach, THRESHOLDS_MAX * error_threshold)
            )
            feature.value = clipped(feature.value + rate * pull, reach)
        feature.peak = max(feature.peak, 0.0 if feature.muted else abs(feature.value))
        needs_look |= is_near(feature, sensitivity) or feature.muted > 0
    return needs_look and error_threshold > 0


@borrowing_kernel
def _tally(watch: Record, step: float, offset: float, distance: float, error: float) -> None:
    watch.readings += 1
    watch.block_readings += 1
    if step > 0:
        watch.changes += 1
        watch.block_changes += 1
        watch.least_step = min(watch.least_step, step) if watch.least_step > 0 else step
    watch.block_offset = max(watch.block_offset, abs(offset))
    threshold = envelope.threshold(watch.envelopes[VALUE])
    watch.block_distance += (
        clipped(distance, THRESHOLDS_MAX * threshold) if threshold > 0 else distance
    )
    watch.block_error += error


@borrowing_kernel
def half_band(forecast: Record) -> float:
    """Half the forecast's band, on the side that a template's slack has not widened."""
    return float(min(forecast.upper - forecast.predicted, forecast.predicted - forecast.lower))


@borrowing_kernel
def is_near(feature: Record, sensitivity: float) -> bool:
    return bool(sensitivity * abs(feature.value) > NEAR_SHARE * envelope.threshold(feature))


@borrowing_kernel
def reference(watch: Record, forecast: Record, feature: int) -> float:
    """The value that a feature expected of this reading."""
    if feature in (VALUE, LEVEL):
        return float(watch.centre)
    if feature == SEASON and forecast.profile != NO_PROFILE:
        return float(forecast.usual + forecast.profile)
    return float(forecast.usual if OFFSET <= feature <= SEASON else forecast.predicted)


@borrowing_kernel
def mute(watch: Record, sensitivity: float, first: int, last: int) -> None:
    """Ignore each of these features that is near or past a threshold, until it is well within."""
    for at in range(first, last + 1):
        feature = watch.envelopes[at]
        if is_near(feature, sensitivity):
            feature.muted, feature.peak = 1, 0.0
