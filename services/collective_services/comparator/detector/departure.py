"""The life of a departure, from its first gap to its return. `findings` has the diagram."""

import numpy as np

from collective_ai.kernels import borrowing_kernel
from collective_ai.models.forecast import Record
from collective_services.comparator.detector import views
from collective_services.comparator.detector.findings import Kind

#: So many readings in a row within the bars end a departure, or a return from a settled one.
CALM_READINGS = 16
#: A departure is clearly worse when it is this many times as far out as at its last gap.
WORSE = 4.0
#: The forecaster has followed a step within this many readings. A drift gets a day to turn back.
SETTLE_READINGS = 128
SETTLE_SECONDS = 86_400.0
#: A series is back within this many typical peaks of its old level, or this share of the way out.
TOLERANCE_PEAKS = 2.0
TOLERANCE_SHARE = 0.6
#: A settled series is back when at most this share of its shift is left, or just noise.
SHIFT_SHARE_LEFT = 0.1
#: The level at which a series "is" averages its last eight readings.
LEVEL_RATE = 1 / 8

DEPARTURE = np.dtype(
    [
        ("since", "f8"),
        ("gap_ts", "f8"),  # of its latest gap
        ("old_level", "f8"),  # moves with the season
        ("old_day_level", "f4"),  # from `old_level`
        ("threshold", "f4"),  # the distance from the old level that made the first gap
        ("gap_distance", "f4"),
        ("width", "f4"),  # of half the band, when it began
        ("readings", "u4"),  # 0 while no departure is open
        ("gap_readings", "u4"),  # `readings` at its latest gap
        ("calm", "u1"),  # readings since any bar was broken
        ("smooth", "u1"),  # readings since an error broke one
        ("kind", "u1"),
        ("stuck", "?"),
    ]
)

#: A departure that has settled, and from which the series may yet return.
SHIFT = np.dtype(
    [
        ("since", "f8"),
        ("old_level", "f8"),
        ("old_day_level", "f4"),  # from `old_level`
        ("distance", "f4"),
        ("season", "f4"),  # how far the season has moved the old level since it settled
        ("tolerance", "f4"),  # 0 for no shift
        ("old_roughness", "f4"),  # if the shift is one of volatility, else 0
        ("width", "f4"),
        ("readings_back", "u2"),
        ("kind", "u2"),
    ]
)
#: The first shift that is still unresolved, and the latest.
SHIFTS_MAX = 2


@borrowing_kernel
def tolerance(departure: Record, watch: Record) -> float:
    """How near to its old level a series counts as back."""
    noise = TOLERANCE_PEAKS * watch.envelopes[views.OFFSET].typical
    return float(max(min(noise, TOLERANCE_SHARE * departure.threshold), watch.least_step / 4))


@borrowing_kernel
def is_due_to_settle(departure: Record, ts: float) -> bool:
    readings, seconds = departure.readings - departure.gap_readings, ts - departure.gap_ts
    if seconds >= SETTLE_SECONDS and readings > 2 * CALM_READINGS:
        return True
    is_creeping = departure.kind == Kind.DRIFT.value and departure.calm < CALM_READINGS
    return bool(readings >= SETTLE_READINGS and not is_creeping)


@borrowing_kernel
def settle(state: Record, noise: float) -> bool:
    """Judge the series where it now is. Return whether that is a shift, to be remembered."""
    departure, watch = state.departure, state.watch
    near, distance = tolerance(departure, watch), abs(state.level - departure.old_level)
    has_moved = distance > max(near, watch.envelopes[views.SEASON].typical)
    is_rougher = views.is_rougher(watch) and noise > watch.roughness
    is_shift = has_moved or is_rougher
    if is_shift:
        shift = state.shifts[1 if state.shifts[0].tolerance > 0 else 0]
        shift.since, shift.old_level, shift.season = departure.since, departure.old_level, 0.0
        shift.kind, shift.width, shift.readings_back = departure.kind, departure.width, 0
        shift.old_day_level, shift.distance = departure.old_day_level, distance
        shift.old_roughness = 0.0 if has_moved else watch.roughness
        if has_moved:
            shift.tolerance = min(max(near, SHIFT_SHARE_LEFT * distance), distance / 2)
        else:
            shift.tolerance = min(abs(noise - watch.roughness), watch.roughness) / 2
    views.recentre(watch, state.level, noise if is_rougher else np.float64(watch.roughness))
    return bool(is_shift)


@borrowing_kernel
def follow_shift(shift: Record, seen: Record, ts: float, level: float, day_level: float) -> bool:
    """Count the readings for which a settled series is back. Return whether this one looks so."""
    # After a day the profile has begun to learn the shift, and no longer knows the old season.
    shift.season = shift.season + seen.season_step if ts - shift.since < SETTLE_SECONDS else 0.0
    old_level = shift.old_level + shift.season
    if shift.old_roughness > 0:
        is_back = looks_back = abs(seen.noise - shift.old_roughness) < shift.tolerance
    else:
        is_back = abs(level - old_level) < shift.tolerance
        looks_back = is_back or abs(seen.observed - old_level) < 2 * shift.tolerance
        # A series with a daily swing never rests at one level, so there the daily mean decides.
        left = abs(day_level - shift.old_level - shift.old_day_level)
        is_back |= ts - shift.since > 2 * SETTLE_SECONDS and left < shift.distance / 4
    shift.readings_back = shift.readings_back + 1 if is_back else 0
    return bool(looks_back)
