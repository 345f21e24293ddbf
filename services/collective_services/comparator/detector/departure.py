"""The life of a departure, from its first gap until it recovers or settles. See `findings`."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.detector import features as features
from collective_services.comparator.detector import shifts
from collective_services.comparator.detector.findings import Kind, Stage

NO_STAGE = -1
#: So many readings in a row within the thresholds end a departure. A drift hovers, and needs more.
CALM_READINGS = 16
DRIFT_CALM_READINGS = 100
#: A departure is clearly worse when it is this many times as far out as at its last gap. A
#: drift's level is an average, so less will do.
WORSE_FACTOR = 4.0
DRIFT_WORSE_FACTOR = 2.5
#: On the other side of the old level it is another failure, and need only be somewhat larger.
OPPOSITE_FACTOR = 1.5
#: The forecaster has followed a step within this many readings. A drift gets a day to turn back,
#: and another for as long as it grows in each by this share, or by its first threshold.
SETTLE_READINGS = 128
DRIFT_GROWTH_MIN = 0.2
#: A series is back within this many typical peaks of its old level, or this share of the way out.
TOLERANCE_PEAKS = 2.0
TOLERANCE_SHARE = 0.6
DELTA_MIN = 0.1

DEPARTURE = np.dtype(
    [
        ("since", "f8"),
        ("news_ts", "f8"),  # of its latest gap, or when a drift was last found to be growing
        ("old_level", "f8"),  # moves with the season
        ("old_day_level", "f4"),  # from `old_level`
        ("threshold", "f4"),  # the distance from the old level that made the first gap
        ("gap_distance", "f4"),
        ("news_level", "f4"),  # from `old_level`: where the series was at `news_ts`
        ("width", "f4"),  # of half the band, when it began
        ("readings", "u4"),  # 0 while no departure is open
        ("gap_readings", "u4"),  # `readings` at its latest gap
        ("calm", "u1"),  # readings since any threshold was broken
        ("smooth", "u1"),  # readings since an error broke one
        ("kind", "u1"),
        ("stuck", "?"),
    ]
)


@borrowing_kernel
def advance(state: Record, forecast: Record, ts: float, sensitivity: float) -> int:
    """Open a departure or move it on by a reading, and return the stage to report, if any."""
    departure, score = state.departure, state.score
    if departure.readings == 0:
        _open(state, forecast, ts)
    else:
        departure.old_level += forecast.season_step
        departure.news_level -= forecast.season_step
    departure.readings += departure.readings < 1 << 31
    is_drift = departure.kind == Kind.DRIFT.value and score.sudden <= 1
    away = (state.level if is_drift else forecast.observed) - departure.old_level
    distance = abs(away)
    has_stuck = score.stuck > 1 and not departure.stuck
    is_news = departure.readings == 1 or has_stuck
    is_told = departure.readings - departure.gap_readings < CALM_READINGS
    is_news |= forecast.missing and score.sudden > 1 and not is_told
    is_news |= _is_worse_or_anew(departure, score, away)
    # A slow feature must fall well within its threshold, or noise would end a departure that has
    # only begun.
    is_astir = score.total > (1 if departure.kind == Kind.DEVIATION.value else 0)
    departure.calm = 0 if is_astir else min(departure.calm + 1, DRIFT_CALM_READINGS)
    departure.smooth = 0 if score.sudden > 1 else min(departure.smooth + 1, CALM_READINGS)
    departure.stuck = score.stuck > 1
    if is_news:
        kind = Kind.STUCK.value if has_stuck else features.FEATURES[score.leader].kind
        if kind != departure.kind:  # News of a new failure must not be as rare as that of the old.
            departure.kind, departure.readings = kind, 1
        departure.news_ts, departure.gap_readings = ts, departure.readings
        departure.gap_distance = max(
            distance, departure.threshold, 0 if is_drift else departure.width
        )
        departure.news_level = state.level - departure.old_level
        return Stage.GAP.value
    ending = NO_STAGE if departure.stuck else _ending(state, forecast, ts, sensitivity)
    if ending != NO_STAGE or departure.readings & (departure.readings - 1) != 0:
        return ending
    is_away = departure.stuck or distance > departure.threshold
    is_away |= is_astir and departure.kind != Kind.DEVIATION.value
    return Stage.ONGOING.value if is_away else NO_STAGE


@borrowing_kernel
def _open(state: Record, forecast: Record, ts: float) -> None:
    departure, watch, score = state.departure, state.watch, state.score
    is_drift = features.FEATURES[score.leader].kind == Kind.DRIFT.value and score.total > 1
    departure.since, departure.stuck, departure.calm = ts, False, 0
    departure.kind = features.FEATURES[score.leader].kind
    departure.old_level = (
        features.reference(watch, forecast, int(score.leader)) if is_drift else forecast.usual
    )
    departure.old_day_level = watch.day_level - departure.old_level
    departure.width = max(features.half_band(forecast), TINY)
    departure.threshold = max(_threshold(state, forecast), TINY)


@borrowing_kernel
def _is_worse_or_anew(departure: Record, score: Record, away: float) -> bool:
    distance = abs(away)
    if score.total <= 1 or distance < departure.threshold:  # The way back is no departure.
        return False
    is_anew = departure.calm >= CALM_READINGS and departure.kind == Kind.DEVIATION.value
    is_anew |= score.sudden > 1 and departure.smooth >= CALM_READINGS
    factor = DRIFT_WORSE_FACTOR if departure.kind == Kind.DRIFT.value else WORSE_FACTOR
    factor = OPPOSITE_FACTOR if away * departure.news_level < 0 else factor
    return bool(is_anew or distance > factor * departure.gap_distance)


@borrowing_kernel
def _ending(state: Record, forecast: Record, ts: float, sensitivity: float) -> int:
    departure, watch = state.departure, state.watch
    noise = TOLERANCE_PEAKS * watch.envelopes[features.OFFSET].typical
    tolerance = max(min(noise, TOLERANCE_SHARE * departure.threshold), watch.least_step / 4)
    is_drift = departure.kind == Kind.DRIFT.value
    is_calm = departure.calm >= (DRIFT_CALM_READINGS if is_drift else CALM_READINGS)
    away = state.level - departure.old_level
    if is_calm and abs(away) <= tolerance:
        return Stage.RECOVERED.value
    readings = departure.readings - departure.gap_readings
    is_due = readings >= SETTLE_READINGS and (is_calm or not is_drift)
    is_due |= readings > 2 * CALM_READINGS and ts - departure.news_ts >= DAY_SECONDS
    if not is_due:
        return NO_STAGE
    # Growth is that of the level itself: the profile takes a long creep for part of the season.
    growth = np.sign(away) * (away - departure.news_level)
    growth_min = min(DRIFT_GROWTH_MIN * abs(departure.news_level), departure.threshold)
    if is_drift and not is_calm and growth > growth_min:
        departure.news_ts, departure.news_level = ts, away
        return NO_STAGE
    is_shift = shifts.settle(state, np.float64(forecast.noise), tolerance, sensitivity)
    return Stage.SETTLED.value if is_shift else Stage.RECOVERED.value


@borrowing_kernel
def _threshold(state: Record, forecast: Record) -> float:
    """The distance from the leading feature's reference at which the score would be exactly 1."""
    watch, score = state.watch, state.score
    kind = features.FEATURES[score.leader].kind
    if score.total <= 1 or kind == Kind.VOLATILITY.value:
        return features.half_band(forecast)
    if kind == Kind.DRIFT.value:
        return float(abs(watch.envelopes[score.leader].value) / score.total)
    return float(
        abs(forecast.observed - features.reference(watch, forecast, int(score.leader)))
        / score.total
    )


@borrowing_kernel
def describe(state: Record, forecast: Record, stage: int, out: Record) -> None:
    """Write a finding about the open departure."""
    departure, score = state.departure, state.score
    out.stage, out.kind, out.since = stage, departure.kind, departure.since
    out.level, out.old_level, out.readings = state.level, departure.old_level, departure.readings
    out.predicted, out.lower, out.upper = forecast.predicted, forecast.lower, forecast.upper
    if stage == Stage.GAP.value and departure.kind != Kind.STUCK.value:
        out.predicted = features.reference(state.watch, forecast, int(score.leader))
        width = _threshold(state, forecast)
        out.lower, out.upper = out.predicted - width, out.predicted + width
    if stage != Stage.SETTLED.value and departure.kind == Kind.DEVIATION.value:
        out.level = forecast.observed
    distance = abs(out.level - departure.old_level)
    ratio = max(score.total, score.stuck, 1.0)
    if stage != Stage.GAP.value:
        ratio = max(ratio, distance / departure.threshold)
    out["size"] = distance / departure.width
    out.delta = 0.0 if stage == Stage.RECOVERED.value else max(DELTA_MIN, 1 - 1 / ratio)
