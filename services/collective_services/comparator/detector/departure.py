"""An open departure: which `lifecycle.Trigger` each reading is, and what is reported of it."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.detector import recovery
from collective_services.comparator.detector.features import statistics
from collective_services.comparator.detector.features.envelope import exceeds
from collective_services.comparator.detector.features.statistics import (
    HELD,
    LEVEL,
    OFFSET,
    ROUGHNESS,
    SEASON,
    STATISTICS,
    VALUE,
    Kind,
)
from collective_services.comparator.detector.findings import Stage
from collective_services.comparator.detector.lifecycle import Trigger
from collective_services.comparator.news import is_news_due

#: So many readings in a row with no score above 1 are a calm.
CALM_READINGS = 16
#: An error that is a gap by itself is another one, after so many readings without such an error.
ANEW_READINGS = 10
#: A departure is clearly worse when it is this many times as far out as at its last gap. On the
#: other side of its old level it is another failure, and need only be somewhat larger.
WORSE_FACTOR, OPPOSITE_FACTOR = 4.0, 1.5
#: A departure is steady when its mean distance has not grown by this share, or by its threshold,
#: for so many readings, by when the forecaster has followed it. A drift must also have had a day to
#: turn back, and a day is enough for a slow series.
GROWTH_SHARE = 0.2
STEADY_READINGS, STEADY_READINGS_MIN = 128, 32
#: A first move ever is a start-up if it is this many times as large by this reading.
START_UP_FACTOR, START_UP_READINGS = 2.0, 4
#: A series that has never varied has no scale but its first move, which counts as this many
#: thresholds: enough to page, and short of `critical` until it has grown.
FIRST_MOVE_THRESHOLDS = 12.0
#: A slow statistic has calmed down when it is under this share of its gate.
HOVER_SHARE = 0.5
DELTA_MIN = 0.1

DEPARTURE = np.dtype(
    [
        ("origin", recovery.ORIGIN),
        ("growth_ts", "f8"),  # when it last grew or had a gap
        ("growth_distance", "f4"),
        ("gap_distance", "f4"),  # signed, at its latest gap
        ("threshold", "f4"),  # the distance that would just have made its first gap
        ("readings", "u4"),
        ("steady_readings", "u4"),  # since `growth_ts`
        ("leader", "u1"),  # the statistic behind its latest gap
        ("calm_readings", "u1"),  # since any score was above 1
        ("smooth_readings", "u1"),  # since an error's was
        ("is_stuck", "?"),
        ("is_first_move", "?"),  # it may yet turn out to be a start-up
        ("is_unscaled", "?"),  # the series had never varied
    ]
)


@borrowing_kernel
def is_breach(score: Record) -> bool:
    return bool(max(score.total, score.stuck, score.overstay, score.cycle_rate) > 1)


@borrowing_kernel
def begin(departure: Record, baseline: Record, forecast: Record, score: Record, ts: float) -> None:
    level, centre = forecast.usual, baseline.usual.table.centre
    if score.total > 1 and VALUE <= score.leader <= SEASON:  # The forecaster has followed it out.
        level = centre + min(max(level - centre, baseline.usual.low), baseline.usual.high)
    recovery.begin(departure.origin, ts, level - forecast.season_step)
    departure.origin.kind = score.kind
    is_noise = score.kind == Kind.VOLATILITY.value and score.total > 1
    if is_noise and not statistics.is_mostly_flat(baseline):
        departure.origin.noise = baseline.noise
    departure.is_unscaled = baseline.envelopes[VALUE].typical == 0
    least = departure.is_unscaled * abs(forecast.observed - centre) / FIRST_MOVE_THRESHOLDS
    departure.threshold = max(_threshold(baseline, forecast, score), least, TINY)
    departure.readings, departure.calm_readings, departure.smooth_readings = 1, 0, 0
    departure.is_stuck = score.stuck > 1
    is_first_day = ts - baseline.first_ts < DAY_SECONDS
    departure.is_first_move = departure.is_unscaled and centre == 0 and is_first_day


@borrowing_kernel
def note_gap(departure: Record, score: Record, ts: float) -> None:
    origin = departure.origin
    if score.kind != origin.kind:  # News of a new failure must not be as rare as that of the old.
        origin.kind, departure.readings = score.kind, 1
    distance = max(abs(origin.distance), departure.threshold)
    departure.gap_distance = np.copysign(distance, origin.distance)
    origin.shift = max(origin.shift, abs(origin.distance))
    departure.leader = score.leader if score.total > 1 else 0
    departure.growth_ts, departure.steady_readings = ts, 0
    departure.growth_distance = abs(origin.mean_distance)


@borrowing_kernel
def advance(
    departure: Record, baseline: Record, forecast: Record, rule: Record, score: Record, ts: float
) -> int:
    """Move on by a reading that `recovery.follow` has measured, and return its trigger."""
    origin, is_worse = departure.origin, _is_worse(departure, score, forecast.missing)
    _count(departure, baseline, score, ts)
    is_far = abs(origin.distance) > departure.threshold
    if departure.is_first_move:
        if departure.readings < START_UP_READINGS:
            return Trigger.NOTHING.value
        departure.is_first_move = False
        if origin.distance / departure.gap_distance > START_UP_FACTOR:
            return Trigger.STARTED_UP.value
        is_worse = is_far  # Its first gap rested on nothing, so this one confirms it.
    if is_worse:
        return Trigger.WORSE.value
    is_steady = max(score.stuck, score.cycle_rate) <= 1 and _is_steady(departure, ts)
    is_calm = departure.calm_readings >= CALM_READINGS
    if recovery.is_back(origin) and (is_calm or is_steady):
        return Trigger.BACK.value
    if is_steady:
        return Trigger.STEADY.value
    is_off = is_far or departure.calm_readings == 0
    is_due = is_news_due(int(np.int64(departure.readings)), rule.waits_to_page)
    return Trigger.STILL_OFF.value if is_due and is_off else Trigger.NOTHING.value


@borrowing_kernel
def _count(departure: Record, baseline: Record, score: Record, ts: float) -> None:
    origin = departure.origin
    # The statistics lag behind a series that has come back, so a high score there is ignored.
    is_hot = max(score.total, score.overstay) > 1 and not recovery.is_near(origin)
    # A slow one hovers at its threshold as a change begins.
    if departure.leader >= (ROUGHNESS if recovery.has_subsided(origin) else LEVEL):
        gate = STATISTICS[departure.leader].gate
        is_hot |= exceeds(baseline.envelopes[departure.leader], HOVER_SHARE * gate)
    is_hot |= max(score.stuck, score.cycle_rate) > 1
    departure.readings += departure.readings < 1 << 31
    departure.steady_readings += departure.steady_readings < 1 << 31
    departure.is_stuck |= score.stuck > 1
    departure.calm_readings = 0 if is_hot else min(departure.calm_readings + 1, CALM_READINGS)
    smooth_readings = min(departure.smooth_readings + 1, CALM_READINGS)
    departure.smooth_readings = 0 if score.sudden > 1 else smooth_readings
    growth = abs(origin.mean_distance) - departure.growth_distance
    if growth > min(GROWTH_SHARE * departure.growth_distance, departure.threshold):
        departure.growth_ts, departure.steady_readings = ts, 0
        departure.growth_distance = abs(origin.mean_distance)


@borrowing_kernel
def _is_worse(departure: Record, score: Record, is_missing: bool) -> bool:
    if score.stuck > 1:  # While it stays stuck, only what was expected of it can move.
        return not departure.is_stuck
    if score.overstay > 1 and departure.origin.kind == Kind.DRIFT.value:
        return bool(score.kind != Kind.DRIFT.value)
    distance = departure.origin.distance
    if score.total <= 1 or abs(distance) <= departure.origin.tolerance:
        return False  # The way back is no departure.
    is_anew = score.sudden > 1 and departure.smooth_readings >= ANEW_READINGS
    is_anew &= abs(distance) > departure.threshold / 2 or is_missing
    is_opposite = distance * departure.gap_distance < 0 and score.leader <= VALUE
    factor = OPPOSITE_FACTOR if is_opposite else WORSE_FACTOR
    return bool(is_anew or abs(distance) > factor * abs(departure.gap_distance))


@borrowing_kernel
def _is_steady(departure: Record, ts: float) -> bool:
    if ts - departure.growth_ts >= DAY_SECONDS:
        return bool(departure.steady_readings >= STEADY_READINGS_MIN)
    is_drift = departure.origin.kind == Kind.DRIFT.value
    return bool(departure.steady_readings >= STEADY_READINGS and not is_drift)


@borrowing_kernel
def _expected(baseline: Record, forecast: Record, score: Record) -> float:
    """The value that the leading statistic expected of this reading."""
    leader = int(score.leader)
    if score.known_move:
        return float(forecast.observed - score.known_move)
    if leader in (VALUE, LEVEL):
        return float(baseline.usual.table.centre)
    if leader == SEASON and baseline.usual.weight > 0:
        return float(forecast.observed - baseline.samples[SEASON] / baseline.usual.weight)
    return float(forecast.usual if leader in (OFFSET, HELD, SEASON) else forecast.predicted)


@borrowing_kernel
def _threshold(baseline: Record, forecast: Record, score: Record) -> float:
    """The distance from what the leading statistic expected at which the score would be 1."""
    if score.kind > Kind.DRIFT.value:
        return statistics.half_band(forecast)
    expected = _expected(baseline, forecast, score)
    return float(abs(forecast.observed - expected) / max(score.total, 1.0))


@borrowing_kernel
def describe(
    departure: Record, baseline: Record, forecast: Record, score: Record, stage: int, out: Record
) -> None:
    """Fill in what a finding says of the reading and of its size."""
    out.predicted, out.lower, out.upper = forecast.predicted, forecast.lower, forecast.upper
    if stage == Stage.GAP.value and score.kind <= Kind.DRIFT.value:
        out.predicted = _expected(baseline, forecast, score)
        width = _threshold(baseline, forecast, score)
        out.lower, out.upper = out.predicted - width, out.predicted + width
        if departure.is_unscaled:
            out.predicted = out.lower = out.upper = baseline.usual.table.centre
    if baseline.repeats.lowest >= 0:  # A series that has never been negative is not expected to be.
        out.predicted = max(out.predicted, 0.0)
        out.lower, out.upper = max(out.lower, 0.0), max(out.upper, 0.0)
    ratio = max(0.0 if departure.is_unscaled else score.total, score.stuck, score.cycle_rate, 1.0)
    if departure.readings > 1 or departure.is_unscaled:
        ratio = max(ratio, abs(departure.origin.distance) / departure.threshold)
    out.delta = 0.0 if stage == Stage.RECOVERED.value else max(DELTA_MIN, 1 - 1 / ratio)
    out.readings = departure.readings
    out.age = 1 if departure.is_first_move else min(baseline.readings, 2.0**32 - 1)
