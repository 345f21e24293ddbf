"""One score for a reading, from how far its views stand against their bars. Above 1 is a gap."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import NO_PROFILE, TINY, Record
from collective_ai.runtime.forecasting.status import MODELLED
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector import blocks, views

#: Views that are near their bars add up, as a norm of this order: near misses can make a gap.
NORM_ORDER = 3.6
RATIO_MAX = 1e30
#: A smoothed view counts only while the reading itself is at least this share as far out.
BORNE_OUT_SHARE = 0.5
#: Wariness raises record bars by only this share of what it adds to outlier bars: a series that
#: cries wolf does so with outliers, since records get rarer by themselves.
RECORD_WARINESS_SHARE = 0.2
#: A feature that a reliable template misses is a gap beyond this many half-bands, bars or no bars.
MISSING_BANDS = 1.5
#: An extreme value is no news if the profile foresaw all but this share of it.
UNFORESEEN_SHARE_MIN = 0.25

SCORE = np.dtype(
    [
        ("total", "f4"),  # 0 if no view is near a bar
        ("sudden", "f4"),  # of this reading's error alone
        ("stuck", "f4"),
        ("leader", "u4"),  # the view that explains it best
    ]
)


@borrowing_kernel
def score(watch: Record, seen: Record, tuned: Record, wariness: float, out: Record) -> None:
    """Fill in all of `out` but `stuck`, which must be there already: it is 0 for a new value."""
    total = best = 0.0
    for at in range(views.VIEW_COUNT):
        view = watch.envelopes[at]
        if not views.is_near(view, tuned.sensitivity):
            view.muted = 0
        elif at >= views.ROUGHNESS and view.value < 0 and seen["flags"] & MODELLED:
            view.muted, view.peak = 1, 0.0  # The forecast has become better, not the series calmer.
        ratio = min(tuned.sensitivity * _ratio(watch, seen, at, wariness), RATIO_MAX)
        if ratio > views.NEAR_SHARE and not view.muted and _matters(watch, seen, tuned, at, out):
            total += ratio**NORM_ORDER
            if ratio > best and out.sudden <= 1:  # An error that is enough by itself needs no more.
                best, out.leader = ratio, at
            out.total = total ** (1 / NORM_ORDER)
            if at <= views.SCALED_ERROR:
                out.sudden = out.total


@borrowing_kernel
def _ratio(watch: Record, seen: Record, at: int, wariness: float) -> float:
    view = watch.envelopes[at]
    size = np.float64(abs(view.value))
    as_record = size / (view.record_bar * (1 + RECORD_WARINESS_SHARE * wariness))
    as_outlier = size / view.outlier_bar
    if at < views.VALUE:
        offset = abs(seen.observed - seen.excused - seen.usual)
        as_outlier = min(as_outlier, offset / blocks.habit(watch))
    ratio = max(as_record, as_outlier / (1 + wariness))
    if at == views.ERROR and seen.missing:
        ratio = max(ratio, size / (MISSING_BANDS * views.half_band(seen) + TINY))
    return float(ratio)


@borrowing_kernel
def _matters(watch: Record, seen: Record, tuned: Record, at: int, score: Record) -> bool:
    """Whether this reading bears a view out, in a direction and size that the user cares for."""
    statistic = watch.envelopes[at].value
    if at >= views.ROUGHNESS and statistic < 0:  # Perfect calm is for the stuck test to report.
        is_wanted = tuned.direction == 0 and -statistic >= tuned.least_deviation
        return bool(is_wanted and score.stuck == 0)
    away = seen.observed - views.reference(watch, seen, at)
    if views.OFFSET <= at < views.ROUGHNESS and away / statistic < BORNE_OUT_SHARE:
        return False  # The view is smoothed, and the series has already come back.
    unforeseen = abs(seen.observed - seen.excused - seen.usual - seen.profile)
    if at in (views.VALUE, views.LEVEL) and unforeseen < UNFORESEEN_SHARE_MIN * abs(away):
        return False
    if at == views.LEVEL and _was_foreseen(watch, seen, tuned.sensitivity):
        return False
    least = max(tuned.least_deviation, watch.least_step / 2)
    return bool(away * tuned.direction >= 0 and abs(away) >= least)


@borrowing_kernel
def _was_foreseen(watch: Record, seen: Record, sensitivity: float) -> bool:
    """Whether the profile explains the recent level, as it does just after a scheduled job."""
    level, season = watch.envelopes[views.LEVEL], watch.envelopes[views.SEASON]
    is_explained = abs(season.value) < UNFORESEEN_SHARE_MIN * abs(level.value)
    is_known = seen.profile != NO_PROFILE and not views.is_near(season, sensitivity)
    return bool(is_known and is_explained)
