"""The statistics by which a series is watched. Each is near zero while all is well.

This is the work that is done for every reading, so it is kept small.
"""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.forecasting.forecast import NO_PROFILE, TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.forecasting.status import AT_BOUND, DECLARED, RATE, Nature
from collective_ai.runtime.forecasting.status import COUNT as IS_COUNT
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector.features import (
    cycles,
    missed_events,
    overstay,
    precedent,
    repeats,
    stillness,
    usual,
)
from collective_services.comparator.detector.features.envelope import ENVELOPE, FALL, RISE, exceeds


class Kind(IntEnum):
    """The lower-case names are the public gap kinds. Stored state holds the numbers."""

    DEVIATION = 0
    DRIFT = 1
    VOLATILITY = 2
    STUCK = 3
    DWELL = 4


#: Each statistic's smoothing rate; its gain, which is the least share of an error that shows in
#: it; the share of its record in its unit, the rest being its typical peak; its gate, which is the
#: units from which it is worth scoring; and the gap that it gives.
_TABLE = {
    "error": (1, 1, 0.15, 1.5, Kind.DEVIATION),  # of the forecast
    "scaled_error": (1, 1, 0.15, 1.5, Kind.DEVIATION),  # the same, enlarged in a quiet spell
    "offset": (1 / 4, 1 / 4, 0.1, 1.5, Kind.DEVIATION),  # from the slow level and the profile
    "held": (1, 1 / 3, 0.25, 1.5, Kind.DEVIATION),  # the least of the latest offsets
    "value": (1, 1, 1.0, 1.2, Kind.DEVIATION),  # the distance from the long-run centre
    "level": (1 / 16, 1 / 16, 0.5, 2.2, Kind.DRIFT),  # the same, lasting
    "season": (1 / 16, 1 / 16, 0.25, 1.6, Kind.DRIFT),  # from what is usual for the hour
    "roughness": (1 / 16, 1 / 16, 0.5, 1.8, Kind.VOLATILITY),  # steps, less their long-run mean
    "slow_roughness": (1 / 64, 1 / 64, 0.5, 1.8, Kind.VOLATILITY),
}
NAMES, COUNT = tuple(_TABLE), len(_TABLE)
ERROR, SCALED_ERROR, OFFSET, HELD, VALUE, LEVEL, SEASON, ROUGHNESS, SLOW_ROUGHNESS = range(COUNT)
STATISTICS = np.array(
    list(_TABLE.values()),
    [("rate", "f8"), ("gain", "f8"), ("record_share", "f8"), ("gate", "f8"), ("kind", "u1")],
)
#: An offset is held once so many readings in a row have had it, so blips never show in that.
HELD_READINGS = 4
JUMP_FADE = 1 / 32

#: Until there are envelopes, readings are held within this many half-bands.
WARM_UP_BANDS_MAX = 8.0
#: However quiet a series gets, its errors are enlarged as if its noise were at least this share.
NOISE_SHARE_MIN = 0.05
#: The long-run centre learns from readings within this many typical peaks of it.
CENTRE_PEAKS_MAX = 10.0
#: Ordinary errors reach about this many mean errors.
NOISE_PEAK = 4.0
PROFILE_MULTIPLE = 1.5

BASELINE = np.dtype(
    [
        ("readings", "f8"),
        ("first_ts", "f8"),
        ("block_ts", "f8"),
        ("block_distance", "f4"),  # sums over this block
        ("block_noise", "f4"),
        ("block_roughness", "f4"),
        ("block_readings", "u2"),
        ("block_changes", "u2"),
        ("block_departed", "u4"),  # a departure was open at some time in it
        ("noise", "f4"),  # the long-run mean absolute error
        ("roughness", "f4"),  # the long-run mean absolute step
        ("samples", "f4", COUNT),  # what the latest reading gave each statistic
        ("offsets", "f4", HELD_READINGS - 1),  # of the readings before it, newest first
        ("jump", "f4"),  # the largest recent step of the offset
        ("stillness", stillness.STILLNESS),
        ("overstay", overstay.OVERSTAY),
        ("missed_events", missed_events.MISSED_EVENTS),
        ("envelopes", ENVELOPE, COUNT),
        ("cycles", cycles.CYCLES),
        ("repeats", repeats.REPEATS),
        ("usual", usual.USUAL),
        ("precedent", precedent.PRECEDENT),
    ]
)


@borrowing_kernel
def observe(baseline: Record, forecast: Record, rule: Record, local_ts: float) -> bool:
    """Bring every statistic up to date. Return whether any is past its gate."""
    is_warm = baseline.envelopes[VALUE].units[RISE] > 0
    _sample(baseline, forecast, local_ts, is_warm)
    distance = forecast.observed - baseline.usual.table.centre
    if not _is_past_limit(forecast, rule):  # Or the end of a run of breaches would be a `dwell`.
        cycles.observe(baseline.cycles, distance, rule.nature == Nature.CYCLE)
    swing = 0.0 if forecast["flags"] & AT_BOUND else baseline.envelopes[VALUE].typical
    stillness.observe(baseline.stillness, distance, swing)
    if forecast["flags"] & IS_COUNT or baseline.missed_events.events > 0:
        usual_events = _usual_events(baseline.usual, forecast)
        missed_events.observe(baseline.missed_events, forecast.observed == 0, usual_events)
    peak, is_any_past = error_peak(baseline), False
    for at in range(COUNT):
        envelope, sample = baseline.envelopes[at], np.float64(baseline.samples[at])
        if STATISTICS[at].kind == Kind.DRIFT.value and is_warm and peak > TINY:
            sample = envelope.value + clipped(sample - envelope.value, peak)  # A spike is no drift.
        envelope.value = smoothed(envelope.value, sample, STATISTICS[at].rate, 2 * peak)
        gate = STATISTICS[at].gate / rule.sensitivity
        if envelope.latched_blocks:
            envelope.latched_blocks *= exceeds(envelope, gate / 2)
        else:
            envelope.peaks[RISE] = max(envelope.peaks[RISE], envelope.value)
            envelope.peaks[FALL] = max(envelope.peaks[FALL], -envelope.value)
            is_any_past |= exceeds(envelope, gate)
    return is_warm and (is_any_past or forecast.missing)


@borrowing_kernel
def _sample(baseline: Record, forecast: Record, local_ts: float, is_warm: bool) -> None:
    """Work out what a reading gives each statistic, and add it to the block's sums."""
    width, excused = half_band(forecast), np.float64(forecast.excused)
    offset = forecast.observed - excused - forecast.usual
    if not is_warm and width > 0:
        offset = clipped(offset, WARM_UP_BANDS_MAX * width)
    baseline.usual.table.centre += forecast.trend
    position = forecast.usual - baseline.usual.table.centre + offset + excused
    distance = _lesser(position, position - excused)
    error = forecast.usual - forecast.predicted + offset
    error = _lesser(error, offset)  # The forecast may have chased a spike that is now over.
    if not forecast.missing:  # If only the forecast has jumped, the offset can tell in time.
        error = _lesser(error, forecast.observed - baseline.repeats.value)
    outside = _off_season(baseline.usual, forecast, local_ts, position, offset)
    span = baseline.usual.high - baseline.usual.low
    off_shift = cycles.off_shift(baseline.cycles, position, span, forecast.cadence)
    error, offset = _lesser(error, off_shift), _lesser(offset, off_shift)
    outside = _lesser(outside, off_shift)
    surprise = abs(error)
    if excused != 0:  # Slack hides the noise too, and the series is no steadier for that.
        surprise = max(surprise, baseline.usual.spreads[baseline.usual.hour % usual.HOURS])
    usual.learn(baseline.usual, position, max(abs(outside), surprise))
    swing = baseline.envelopes[VALUE].typical
    is_known = baseline.usual.weight > 0
    overstay.observe(baseline.overstay, is_known * outside, swing, baseline.block_departed > 0)
    outside *= baseline.usual.weight or 1.0  # It is enlarged in steady hours.
    step = repeats.observe(baseline.repeats, forecast.observed)
    roughness = min(step, max(error_peak(baseline), NOISE_PEAK * baseline.roughness) or width)
    # Resting at a bound is no unusual calm.
    rougher = 0.0 if step == 0 and forecast["flags"] & AT_BOUND else roughness - baseline.roughness
    noise = max(forecast.noise, NOISE_SHARE_MIN * baseline.noise)
    scaled = error * np.sqrt(baseline.noise / noise) if baseline.noise > TINY else error
    held = _held(baseline, offset)
    samples = (error, scaled, offset, held, distance, distance, outside, rougher, rougher)
    for at in range(COUNT):
        baseline.samples[at] = samples[at]

    if abs(offset) > baseline.envelopes[ERROR].typical:
        precedent.note(baseline.precedent, baseline.readings, local_ts, offset, held)
    reach = CENTRE_PEAKS_MAX * swing
    baseline.block_distance += clipped(distance, reach) if reach > 0 else distance
    baseline.block_noise += min(surprise, width)
    baseline.block_roughness += roughness
    baseline.block_readings += 1
    baseline.block_changes += step > 0


@borrowing_kernel
def _usual_events(hours: Record, forecast: Record) -> float:
    """The fewest that a count is expected to have. Its floor is their Poisson noise."""
    least = min(forecast.usual + min(forecast.excused, 0.0), hours.table.centre + hours.low)
    is_known = hours.weight > 0 and least > 0
    return float(least * forecast.usual / (forecast.floor**2 + TINY)) if is_known else 0.0


@borrowing_kernel
def _held(baseline: Record, offset: float) -> float:
    """Take in an offset, and return as much of it as the latest readings all had."""
    baseline.jump = max(abs(offset - baseline.offsets[0]), (1 - JUMP_FADE) * baseline.jump, TINY)
    held = newer = offset
    for at in range(HELD_READINGS - 1):
        older, baseline.offsets[at] = np.float64(baseline.offsets[at]), newer
        held, newer = min(max(older, min(held, 0.0)), max(held, 0.0)), older
    return held


@borrowing_kernel
def _off_season(
    hours: Record, forecast: Record, local_ts: float, position: float, offset: float
) -> float:
    """The distance from the hour's usual range, as far as the forecaster agrees."""
    outside = usual.outside_range(hours, local_ts, position)
    outside = _lesser(outside, outside - forecast.excused)
    # The profile knows each day of the week and any learned cycle, but soon learns a creep too.
    off_profile = np.inf
    if forecast.profile != NO_PROFILE:
        off_profile = PROFILE_MULTIPLE * (offset - forecast.profile)
    if hours.weight > 0:
        return _lesser(outside, off_profile)
    agreed = _lesser(outside, offset)
    beyond = _lesser(usual.outside_weekdays(hours, position), off_profile)
    return agreed if abs(agreed) >= abs(beyond) else beyond


@borrowing_kernel
def _lesser(first: float, second: float) -> float:
    return first if abs(first) <= abs(second) else second


@borrowing_kernel
def is_mostly_flat(baseline: Record) -> bool:
    return bool(2 * baseline.repeats.changes < baseline.readings)


@borrowing_kernel
def error_peak(baseline: Record) -> float:
    """The size that the series' errors ordinarily reach."""
    return float(max(baseline.envelopes[ERROR].typical, NOISE_PEAK * baseline.noise))


@borrowing_kernel
def smoothed(mean: float, sample: float, rate: float, reach: float) -> float:
    """A moving mean that stays within `reach` beyond its latest sample, so it forgets a spike."""
    if rate == 1:
        return sample
    return clipped(mean + rate * (sample + TINY - mean), abs(sample) + reach)


@borrowing_kernel
def half_band(forecast: Record) -> float:
    """Half the forecast's band, on the side that a template's slack has not widened."""
    return float(min(forecast.upper - forecast.predicted, forecast.predicted - forecast.lower))


@borrowing_kernel
def _is_past_limit(forecast: Record, rule: Record) -> bool:
    """Limits do not apply to the rate of a counter that is only guessed."""
    is_past = forecast.observed < rule.lower_limit or forecast.observed > rule.upper_limit
    return bool(is_past and forecast["flags"] & (RATE | DECLARED) != RATE)
