"""One score for a reading, from its features against their thresholds. Above 1 is a gap."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import NO_PROFILE, TINY, Record
from collective_ai.runtime.forecasting.status import MODELLED
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector import blocks
from collective_services.comparator.detector import features as features

#: Views that are near their thresholds add up, as a norm of this order: near misses can make a gap.
NORM_ORDER = 3.6
RATIO_MAX = 1e30
#: A smoothed feature counts only while the reading itself is at least this share as far out.
BORNE_OUT_SHARE = 0.5
#: The boost raises record thresholds by only this share of what it adds to outlier thresholds:
#: records get rarer by themselves.
RECORD_BOOST_SHARE = 0.2
#: A feature that a reliable template misses is a gap beyond this many half-bands, thresholds or no
#: thresholds.
MISSING_BANDS = 1.5
#: An extreme value is no news if the profile foresaw all but this share of it.
UNFORESEEN_SHARE_MIN = 0.25

SCORE = np.dtype(
    [
        ("total", "f4"),  # 0 if no feature is near a threshold
        ("sudden", "f4"),  # of this reading's error alone
        ("stuck", "f4"),
        ("leader", "u4"),  # the feature that explains it best
    ]
)


@borrowing_kernel
def score(watch: Record, forecast: Record, config: Record, wariness: float, out: Record) -> None:
    """Fill in all of `out` but `stuck`, which must be there already: it is 0 for a new value."""
    total = best = 0.0
    for at in range(features.FEATURE_COUNT):
        feature = watch.envelopes[at]
        if not features.is_near(feature, config.sensitivity):
            feature.muted = 0
        elif at >= features.ROUGHNESS and feature.value < 0 and forecast["flags"] & MODELLED:
            feature.muted, feature.peak = (
                1,
                0.0,
            )  # The forecast has become better, not the series calmer.
        ratio = min(config.sensitivity * _ratio(watch, forecast, at, wariness), RATIO_MAX)
        if (
            ratio > features.NEAR_SHARE
            and not feature.muted
            and _matters(watch, forecast, config, at, out)
        ):
            total += ratio**NORM_ORDER
            if ratio > best and out.sudden <= 1:  # An error that is enough by itself needs no more.
                best, out.leader = ratio, at
            out.total = total ** (1 / NORM_ORDER)
            if at <= features.SCALED_ERROR:
                out.sudden = out.total


@borrowing_kernel
def _ratio(watch: Record, forecast: Record, at: int, wariness: float) -> float:
    feature = watch.envelopes[at]
    size = np.float64(abs(feature.value))
    as_record = size / (feature.record_bar * (1 + RECORD_BOOST_SHARE * wariness))
    as_outlier = size / feature.outlier_bar
    if at < features.VALUE:
        offset = abs(forecast.observed - forecast.excused - forecast.usual)
        as_outlier = min(as_outlier, offset / blocks.habit(watch))
    ratio = max(as_record, as_outlier / (1 + wariness))
    if at == features.ERROR and forecast.missing:
        ratio = max(ratio, size / (MISSING_BANDS * features.half_band(forecast) + TINY))
    return float(ratio)


@borrowing_kernel
def _matters(watch: Record, forecast: Record, config: Record, at: int, score: Record) -> bool:
    """Whether this reading bears a feature out, in a direction and size that the user cares for."""
    statistic = watch.envelopes[at].value
    if at >= features.ROUGHNESS and statistic < 0:  # Perfect calm is for the stuck test to report.
        is_wanted = config.direction == 0 and -statistic >= config.least_deviation
        return bool(is_wanted and score.stuck == 0)
    away = forecast.observed - features.reference(watch, forecast, at)
    if features.OFFSET <= at < features.ROUGHNESS and away / statistic < BORNE_OUT_SHARE:
        return False  # The feature is smoothed, and the series has already come back.
    unforeseen = abs(forecast.observed - forecast.excused - forecast.usual - forecast.profile)
    if at in (features.VALUE, features.LEVEL) and unforeseen < UNFORESEEN_SHARE_MIN * abs(away):
        return False
    if at == features.LEVEL and _was_foreseen(watch, forecast, config.sensitivity):
        return False
    least = max(config.least_deviation, watch.least_step / 2)
    return bool(away * config.direction >= 0 and abs(away) >= least)


@borrowing_kernel
def _was_foreseen(watch: Record, forecast: Record, sensitivity: float) -> bool:
    """Whether the profile explains the recent level, as it does just after a scheduled job."""
    level, season = watch.envelopes[features.LEVEL], watch.envelopes[features.SEASON]
    is_explained = abs(season.value) < UNFORESEEN_SHARE_MIN * abs(level.value)
    is_known = forecast.profile != NO_PROFILE and not features.is_near(season, sensitivity)
    return bool(is_known and is_explained)
