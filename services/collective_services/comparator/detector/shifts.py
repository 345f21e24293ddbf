"""Departures that have settled, remembered so that the way back is known for what it is."""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.detector import blocks, envelope
from collective_services.comparator.detector import features as features
from collective_services.comparator.detector.findings import Kind

#: A series is back when at most this share of its shift is left, or only noise.
LEFT_SHARE_MAX = 0.1
#: The profile learns a step, and unlearns it, within a week and a day.
PROFILE_SECONDS = 8 * DAY_SECONDS
#: A drift that settles after this long has left the profile behind. A briefer one may only be
#: pausing, and stays under watch.
CREEP_SECONDS = 2 * DAY_SECONDS
#: The first shift that is still unresolved, and the latest.
SHIFTS_MAX = 2

SHIFT = np.dtype(
    [
        ("since", "f8"),
        ("old_level", "f8"),
        ("old_day_level", "f4"),  # from `old_level`
        ("season", "f4"),  # how far the season has moved the old level since the series settled
        ("distance", "f4"),  # signed; 0 for a shift of volatility
        ("tolerance", "f4"),  # 0 for no shift
        ("old_roughness", "f4"),
        ("readings_back", "u2"),
        ("kind", "u2"),
    ]
)


@borrowing_kernel
def settle(state: Record, noise: float, tolerance: float, sensitivity: float) -> bool:
    """Judge the series as it now is. Return whether that is a shift, and so is remembered."""
    departure, watch = state.departure, state.watch
    distance = state.level - departure.old_level
    has_moved = abs(distance) > max(tolerance, watch.envelopes[features.SEASON].typical)
    is_rougher = features.is_near(watch.envelopes[features.ROUGHNESS], sensitivity)
    is_rougher &= noise > watch.roughness > 0
    if not has_moved and not is_rougher:
        return False
    shift = state.shifts[1 if state.shifts[0].tolerance > 0 else 0]
    shift.since, shift.kind, shift.readings_back = departure.since, departure.kind, 0
    shift.old_level, shift.old_day_level = departure.old_level, departure.old_day_level
    shift.season, shift.old_roughness = 0.0, watch.roughness if is_rougher else 0.0
    if has_moved:
        shift.distance = distance
        shift.tolerance = min(max(tolerance, LEFT_SHARE_MAX * abs(distance)), abs(distance) / 2)
        recentre(watch, state.level, distance)
        is_drift = departure.kind == Kind.DRIFT.value
        if is_drift and watch.block_ts - departure.since > CREEP_SECONDS:
            watch.stale_until = watch.block_ts + PROFILE_SECONDS
    else:
        shift.distance, shift.tolerance = 0.0, min(noise - watch.roughness, watch.roughness) / 2
    if is_rougher:
        blocks.move_roughness(watch, noise)
    return True


@borrowing_kernel
def recentre(watch: Record, level: float, distance: float) -> None:
    """Move the centre along with a series that went `distance` to a level outside its range."""
    reach = _range(watch)
    if abs(level - watch.centre) > reach:
        blocks.move_centre(watch, min(max(watch.centre + distance, level - reach), level + reach))


@borrowing_kernel
def _range(watch: Record) -> float:
    """How far from its centre the series' level ordinarily goes."""
    return float(2 * watch.envelopes[features.LEVEL].typical)


@borrowing_kernel
def follow(shift: Record, state: Record, forecast: Record, ts: float) -> bool:
    """Count the readings for which the series has been back. Return whether this one looks so."""
    seconds = ts - shift.since
    if shift.distance == 0:
        is_back = abs(forecast.noise - shift.old_roughness) < shift.tolerance
        looks_back = False
    else:
        # After a day the profile has begun to learn the shift, and no longer knows the old season.
        shift.season = shift.season + forecast.season_step if seconds < DAY_SECONDS else 0.0
        old_level, watch = shift.old_level + shift.season, state.watch
        is_plain = seconds < DAY_SECONDS or abs(shift.distance) > _range(watch)
        is_back = is_plain and abs(state.level - old_level) < shift.tolerance
        # The level lags, so it also passes the old one when a reading plunges far beyond that.
        reach = shift.tolerance + features.half_band(forecast) if is_back else 0.0
        reach = max(reach, abs(shift.distance) / 4)
        looks_back = is_plain and abs(forecast.observed - old_level) < reach
        beyond = np.sign(shift.distance) * (old_level - forecast.observed)
        if is_plain and beyond > reach + envelope.threshold(watch.envelopes[features.VALUE]):
            watch.envelopes[features.VALUE].muted = 0  # What looked like the way back has gone on.
        # A series with a daily swing never rests at one level, so there the daily mean decides.
        left = (watch.day_level - shift.old_level - shift.old_day_level) / shift.distance
        is_back |= seconds > 2 * DAY_SECONDS and abs(left) < 0.25
        if seconds < PROFILE_SECONDS and shift.kind != Kind.DRIFT.value:
            watch.stale_until = ts + PROFILE_SECONDS
    shift.readings_back = shift.readings_back + 1 if is_back else 0
    return bool(looks_back)


@borrowing_kernel
def undo(shift: Record, state: Record, ts: float) -> None:
    """Judge the series as it was before a shift from which it has returned."""
    recentre(state.watch, state.level, -np.float64(shift.distance))
    if shift.distance != 0 and ts - shift.since > PROFILE_SECONDS:  # The profile has learned it.
        state.watch.stale_until = ts + PROFILE_SECONDS
    if shift.old_roughness > 0:
        blocks.move_roughness(state.watch, np.float64(shift.old_roughness))
