"""All that the scorer is told about one reading. It is gathered only for unusual ones.

Everything is a ratio, so nothing depends on a series' unit, offset or sign.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.forecasting.status import AT_BOUND, ON_CHANGE, RATE, Nature
from collective_ai.runtime.forecasting.status import COUNT as IS_COUNT
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.comparator.detector.features import (
    blocks,
    cycles,
    missed_events,
    overstay,
    precedent,
    repeats,
    stillness,
)
from collective_services.comparator.detector.features.envelope import FALL, RISE, exceeds
from collective_services.comparator.detector.features.statistics import (
    COUNT,
    ERROR,
    HELD,
    HELD_READINGS,
    LEVEL,
    OFFSET,
    ROUGHNESS,
    SEASON,
    STATISTICS,
    VALUE,
    half_band,
    is_mostly_flat,
)

#: The circumstances by which a threshold rises or falls. Each is near 0 in steady Gaussian noise.
CONTEXTS = (
    "youth",  # the series has had few readings
    "first_day",  # it has not shown a whole day
    "short_blocks",  # it reports so seldom that the peak of a block is no extreme
    "wide_band",  # its recent errors have a heavy tail, so the band is many mean errors wide
    "swing",  # it ranges far beyond its errors
    "noisy_hour",  # it strays more at this hour than at others
    "within_usual",  # the reading is nearer to the hour's usual range than to the forecast
    "precedents",  # it has lately gone as far
)
CONTEXT_COUNT = len(CONTEXTS)
YOUTH_READINGS = 50.0
#: The first day counts for half after thirty hours, and for next to nothing after two days.
FIRST_DAY_SECONDS, FIRST_DAY_STEEPNESS = 108_000.0, 8
#: Gaussian errors have a band of this many mean errors, and peak at this many in a block.
GAUSSIAN_BAND, GAUSSIAN_PEAK = 3.2, 3.5
#: Logarithms are held within this, since a flat series can make any ratio.
LOG_MAX = 3.0
#: Noise at the forecast's floor peaks at this many times the floor.
FLOOR_PEAK = 2.5
#: Errors peak at no less than this many times their mean at that hour, so busy hours are no alarm.
#: That counts in full once each hour has been seen for this long.
HOUR_PEAK, HOURS_KNOWN_SECONDS = 3.0, 4 * DAY_SECONDS
#: Rounding does not average out. This many floors are half of a series' resolution.
ROUNDING_PEAK = 1.25
#: A smoothed statistic counts for at most this many times what the latest reading gave it.
SAMPLE_MULTIPLE_MAX = 2.0
#: A peak that a reliable template misses is a gap beyond this many half-bands, and so many
#: of the hour's peaks.
MISSING_BANDS, MISSING_PEAKS = 1.5, 3.0
#: An offset is gradual if it made no step of this share of its size.
GRADUAL_JUMP_SHARE = 1 / 3
#: Otherwise it is abrupt, if it is this share of the distance from the centre, and so many peaks.
ABRUPT_SHARE, ABRUPT_PEAKS = 0.5, 4.0
#: A value that repeats has missed a movement when the usual range is this many spreads away.
MOVEMENT_SPREADS = 8.0
#: An offset, or a distance from the centre, counts for at most this many times the distance
#: from the hour's usual range.
SEASON_MULTIPLE_MAX = 4.0
#: A counter that stands still for one reading may only have been read before it was updated.
PAUSE_SHARE = 0.5
#: An envelope that began late is used after this many blocks.
BLOCKS_MIN = 16

EVIDENCE = np.dtype(
    [
        ("sizes", "f8", COUNT),  # each statistic in its units; 0 if it does not count
        ("tails", "f8", COUNT),  # ln of its typical peak over the one that white noise would give
        ("contexts", "f8", CONTEXT_COUNT),
        ("over_habit", "f8"),  # the offset over the series' habit; 0 if it is a scheduled one
        ("held_over_habit", "f8"),  # the same of the held offset
        ("is_gradual", "?"),  # the offset has built up with no error of its size
        ("is_abrupt", "?"),  # the series has jumped, and the forecast has not followed it yet
        # These five are over their thresholds already.
        ("missing", "f8"),  # the size of a peak that has failed to come
        ("stuck", "f8"),  # how long the series has stayed on one value
        ("dwell", "f8"),  # or near one level, or at zero while events were due
        ("overstay", "f8"),  # or away from its usual range
        ("cycle_rate", "f8"),  # how much faster or slower than usual it cycles
    ],
    align=True,
)


@borrowing_kernel
def gather_timing(baseline: Record, forecast: Record, rule: Record, out: Record) -> None:
    out.stuck = out.dwell = out.overstay = out.cycle_rate = 0.0
    if forecast["flags"] & ON_CHANGE:  # Its readings do not measure time.
        return
    if baseline.overstay.far_readings > 0:
        outside = baseline.samples[SEASON] / (baseline.usual.weight or 1.0)
        out.overstay = overstay.ratio(baseline.overstay) * is_wanted(rule, outside)
    if baseline.cycles.is_cycling:
        distance = forecast.observed - baseline.usual.table.centre
        out.dwell, out.cycle_rate = cycles.ratios(baseline.cycles, distance)
    if baseline.repeats.run < baseline.stillness.run:  # An exact repeat is judged as one.
        out.dwell = max(out.dwell, stillness.ratio(baseline.stillness))
    if baseline.missed_events.events > 0 and baseline.repeats.run >= HELD_READINGS:
        counts = is_wanted(rule, -forecast.usual)
        out.dwell = max(out.dwell, counts * missed_events.ratio(baseline.missed_events))
    if baseline.repeats.run > 1 and not forecast["flags"] & AT_BOUND:
        spread = max(baseline.usual.mean_spread, forecast.floor)
        movement = abs(baseline.samples[SEASON]) / (MOVEMENT_SPREADS * spread + TINY)
        out.stuck = repeats.ratio(baseline.repeats, forecast.cadence, movement)


@borrowing_kernel
def gather_sizes(
    baseline: Record, forecast: Record, rule: Record, ts: float, local_ts: float, out: Record
) -> None:
    hour_peak = HOUR_PEAK * baseline.noise / (baseline.usual.weight or 1.0)
    hour_peak *= min((ts - baseline.first_ts) / HOURS_KNOWN_SECONDS, 1.0)
    offset_max = _offset_max(baseline, forecast)
    is_pause = forecast["flags"] & RATE and forecast.observed == 0 and baseline.repeats.run == 1
    share = PAUSE_SHARE if is_pause else 1.0
    for at in range(COUNT):
        envelope, gain = baseline.envelopes[at], STATISTICS[at].gain
        unit = envelope.units[RISE if envelope.value > 0 else FALL]
        least = max(peak_floor(baseline, forecast, at), gain * hour_peak, TINY)
        out.sizes[at] = share * _size(baseline, rule, at, offset_max) / max(unit, least)
        out.tails[at] = 0.0
        if out.sizes[at] > 0 and not is_mostly_flat(baseline):
            white_peak = GAUSSIAN_PEAK * np.sqrt(gain / (2 - gain)) * baseline.noise
            out.tails[at] = max(_log_ratio(typical_peak(baseline, forecast, at), white_peak), 0.0)
    error = baseline.samples[ERROR]
    is_missing = forecast.missing and is_wanted(rule, error)
    missing_threshold = max(MISSING_BANDS * half_band(forecast), MISSING_PEAKS * hour_peak, TINY)
    out.missing = abs(error) / missing_threshold if is_missing else 0.0
    _gather_onset(baseline, hour_peak, out)
    _gather_precedent(baseline, forecast, local_ts, out)
    _gather_contexts(baseline, forecast, ts, local_ts, out)


@borrowing_kernel
def _gather_onset(baseline: Record, hour_peak: float, out: Record) -> None:
    offset = np.float64(baseline.samples[OFFSET]) + TINY
    largest_error = baseline.envelopes[ERROR].peaks[RISE if offset > 0 else FALL]
    jump = max(baseline.jump, largest_error, abs(offset - baseline.envelopes[OFFSET].value))
    out.is_gradual = jump < GRADUAL_JUMP_SHARE * abs(offset)
    ordinary = max(hour_peak, HOUR_PEAK * baseline.noise)
    abrupt = max(ABRUPT_SHARE * abs(baseline.samples[LEVEL]), ABRUPT_PEAKS * ordinary)
    out.is_abrupt = abs(offset) > abrupt and not out.is_gradual
    if cycles.has_overrun(baseline.cycles):  # A cycle that fails to turn is no creep.
        out.is_gradual, out.is_abrupt = False, True


@borrowing_kernel
def _gather_precedent(baseline: Record, forecast: Record, local_ts: float, out: Record) -> None:
    offset = np.float64(baseline.samples[OFFSET]) + TINY
    out.over_habit = out.held_over_habit = 0.0
    if not (_is_scheduled(baseline, local_ts, offset) or _is_switch(baseline, forecast, local_ts)):
        when = (baseline.precedent, local_ts, forecast.cadence, np.sign(offset))
        out.over_habit = abs(offset) / (precedent.habit(*when, False) + TINY)
        out.held_over_habit = abs(baseline.samples[HELD]) / (precedent.habit(*when, True) + TINY)


@borrowing_kernel
def _is_switch(baseline: Record, forecast: Record, local_ts: float) -> bool:
    """On a cycle's first day, one earlier move about as large is precedent enough."""
    if forecast.nature != Nature.CYCLE or local_ts - baseline.first_ts > DAY_SECONDS:
        return False
    offset = np.float64(baseline.samples[OFFSET]) + TINY
    return precedent.count_like(baseline.precedent, local_ts, forecast.cadence, offset) > 1 / 2


@borrowing_kernel
def _is_scheduled(baseline: Record, local_ts: float, offset: float) -> bool:
    """In its first week, a series may have had only one working day to go by."""
    past, distance = baseline.precedent, np.float64(baseline.samples[VALUE]) + TINY
    away = offset if abs(offset) > abs(distance) else distance
    is_young = local_ts - baseline.first_ts < WEEK_SECONDS
    if is_young and precedent.came_yesterday(past, local_ts, away):
        return True
    return precedent.is_scheduled(past, local_ts, offset)


@borrowing_kernel
def _gather_contexts(
    baseline: Record, forecast: Record, ts: float, local_ts: float, out: Record
) -> None:
    offset = np.float64(baseline.samples[OFFSET]) + TINY
    block_readings = blocks.BLOCK_SECONDS / (forecast.cadence + TINY)
    ordinary_error = typical_peak(baseline, forecast, ERROR)
    contexts = (
        np.log1p(YOUTH_READINGS / baseline.readings),
        1 / (1 + ((ts - baseline.first_ts) / FIRST_DAY_SECONDS) ** FIRST_DAY_STEEPNESS),
        np.sqrt(blocks.BLOCK_READINGS_MIN / max(block_readings, blocks.BLOCK_READINGS_MIN)),
        max(
            _log_ratio(half_band(forecast), GAUSSIAN_BAND * max(forecast.noise, forecast.floor)),
            -0.3,
        ),
        _log_ratio(typical_peak(baseline, forecast, VALUE), ordinary_error),
        max(_log_ratio(1.0, baseline.usual.weight or 1.0), 0.0),
        max(_log_ratio(abs(offset), abs(baseline.samples[SEASON])), 0.0),
        np.log1p(precedent.count_like(baseline.precedent, local_ts, forecast.cadence, offset)),
    )
    for at in range(CONTEXT_COUNT):
        out.contexts[at] = contexts[at]


@borrowing_kernel
def peak_floor(baseline: Record, forecast: Record, at: int) -> float:
    """The least peak that a series' resolution, or its Poisson noise, gives a statistic."""
    floor = forecast.floor
    if is_mostly_flat(baseline):  # After a move, the forecast takes a while to be exact again.
        floor = max(floor, forecast.noise)
    is_rounded = at < ROUGHNESS and not forecast["flags"] & IS_COUNT
    rounding = ROUNDING_PEAK * forecast.floor * is_rounded
    return float(max(FLOOR_PEAK * STATISTICS[at].gain * floor, rounding))


@borrowing_kernel
def typical_peak(baseline: Record, forecast: Record, at: int) -> float:
    return float(max(baseline.envelopes[at].typical, peak_floor(baseline, forecast, at)))


@borrowing_kernel
def _log_ratio(above: float, below: float) -> float:
    return clipped(np.log((above + TINY) / (below + TINY)), LOG_MAX)


@borrowing_kernel
def _offset_max(baseline: Record, forecast: Record) -> float:
    """How much of an offset the hour's usual range bears out."""
    if cycles.is_overdue(baseline.cycles, np.float64(baseline.samples[OFFSET]), forecast.cadence):
        return np.inf  # The range of a job's hour takes in its rest too.
    hours, outside = baseline.usual, abs(np.float64(baseline.samples[SEASON]))
    expected = forecast.usual - hours.table.centre
    # A fault leaves the forecast off for a while, and then it is that which is unusual.
    is_echo = hours.weight * max(hours.low - expected, expected - hours.high) > outside
    return float(outside if is_echo else SEASON_MULTIPLE_MAX * outside)


@borrowing_kernel
def _size(baseline: Record, rule: Record, at: int, offset_max: float) -> float:
    """Of a statistic, as far as the latest reading bears it out and the room cares for it."""
    envelope, sample = baseline.envelopes[at], baseline.samples[at]
    if envelope.latched_blocks or not exceeds(envelope, STATISTICS[at].gate / rule.sensitivity):
        return 0.0
    if at >= ROUGHNESS and envelope.blocks < min(baseline.envelopes[ERROR].blocks, BLOCKS_MIN):
        return 0.0  # It is younger than its series, so no context allows for that.
    if at >= ROUGHNESS and envelope.value < 0:  # Calm has no direction, and perfect calm is stuck.
        counts = rule.direction == 0 and -envelope.value >= rule.min_deviation
        is_moving = baseline.repeats.run == 1 and not is_mostly_flat(baseline)
        return float(-envelope.value) if counts and is_moving else 0.0
    away = sample if OFFSET <= at < ROUGHNESS else baseline.samples[ERROR]
    if sample * np.sign(envelope.value) <= 0 or not is_wanted(rule, away):
        return 0.0
    size = min(abs(envelope.value), SAMPLE_MULTIPLE_MAX * abs(sample))
    if at in (OFFSET, HELD):
        size = min(size, offset_max)
    elif at == VALUE:
        size = min(size, SEASON_MULTIPLE_MAX * abs(baseline.samples[SEASON]))
    elif at == LEVEL:
        size = min(size, SEASON_MULTIPLE_MAX * abs(baseline.envelopes[SEASON].value))
    return float(size)


@borrowing_kernel
def is_wanted(rule: Record, away: float) -> bool:
    return bool(away * rule.direction >= 0 and abs(away) >= rule.min_deviation)
