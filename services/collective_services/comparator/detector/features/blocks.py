"""Learning from a series, one block of readings at a time, and adapting to a change of regime.

Blocks are spans of time, so a series that reports often does not earn more false gaps for it.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.detector.features import (
    cycles,
    envelope,
    overstay,
    precedent,
    stillness,
    usual,
)
from collective_services.comparator.detector.features.envelope import FALL, RISE
from collective_services.comparator.detector.features.statistics import (
    COUNT,
    ERROR,
    HELD,
    LEVEL,
    NOISE_PEAK,
    ROUGHNESS,
    STATISTICS,
    VALUE,
    is_mostly_flat,
)

#: A block lasts three hours, within these counts of readings. A young series' blocks are shorter.
BLOCK_SECONDS = 10_800.0
BLOCK_READINGS_MIN, BLOCK_READINGS_MAX = 4, 1024
BLOCK_AGE_SHARE = 1 / 8
#: Nothing is judged before this many readings.
WARM_UP_READINGS = 24
#: The long-run centre, noise and roughness follow about 400 blocks.
LONG_RUN_RATE = 0.0025
#: A burst is learned in full if it is at most this many times the series' habit.
HABIT_MARGIN = 1.4
#: While a series may be creeping, its level's envelope rises so slowly that it is not taken along.
DRIFT_RISE_SHARE = 0.1
#: That holds once it has kept level for a week. From the second age it holds while the level is at
#: a record, if blocks are so many readings long that a passing peak seldom spans two.
LEVEL_AGE_SECONDS, RECORD_AGE_SECONDS, RECORD_BLOCK_READINGS = 7 * DAY_SECONDS, 2 * DAY_SECONDS, 64
#: No unit is under this share of what one typical error does to its statistic.
ERROR_SHARE_MIN = 0.7
#: Differences below this share of the value are rounding.
ROUNDING = 1e-13
#: One change of regime scales the envelopes by at most this factor.
RESCALE_MAX = 16.0
#: After a shift, what is known of the centre counts for only this many blocks.
BLOCKS_AFTER_SHIFT = 4
#: A latch is released after this many blocks, so that what lasts is learned in the end.
LATCH_BLOCKS = 8


@borrowing_kernel
def is_over(baseline: Record, ts: float) -> bool:
    readings_max = min(BLOCK_READINGS_MAX, BLOCK_AGE_SHARE * baseline.readings)
    is_due = ts - baseline.block_ts >= BLOCK_SECONDS or baseline.block_readings >= readings_max
    return bool(is_due and baseline.block_readings >= BLOCK_READINGS_MIN)


@borrowing_kernel
def close(baseline: Record, ts: float, local_ts: float, cadence: float) -> None:
    """End a block and begin the next at `ts`."""
    floor = max(ROUNDING * abs(baseline.usual.table.centre), 1e3 * TINY)
    is_warm, age = baseline.readings >= WARM_UP_READINGS, ts - baseline.first_ts
    if baseline.block_changes > 0:  # An idle or stuck spell says nothing of how the series moves.
        # On its first day, whatever a series does without a gap may be its daily swing.
        is_trusted = age < DAY_SECONDS and not baseline.block_departed
        is_trusted |= _is_habitual_burst(baseline, local_ts, cadence)
        may_creep = _may_creep(baseline, age)
        is_flat, swing = is_warm and is_mostly_flat(baseline), baseline.envelopes[VALUE].typical
        for at in range(COUNT):
            if not baseline.envelopes[at].latched_blocks:
                is_slow = at == LEVEL and may_creep
                rise_share = np.inf if is_trusted else DRIFT_RISE_SHARE if is_slow else 1.0
                envelope.learn(baseline.envelopes[at], floor, is_flat, rise_share)
        stillness.note_swing(baseline.stillness, swing, baseline.envelopes[VALUE].typical)
        _learn_long_run(baseline, is_trusted)
    for at in range(COUNT):
        each = baseline.envelopes[at]
        each.latched_blocks -= each.latched_blocks > 0
        each.peaks[RISE] = each.peaks[FALL] = 0.0
        if is_warm:
            # Blips can set the typical error, and they do nothing to a held offset.
            error = NOISE_PEAK * baseline.noise if at == HELD else baseline.envelopes[ERROR].typical
            least = ERROR_SHARE_MIN * STATISTICS[at].gain * error
            envelope.set_units(each, STATISTICS[at].record_share, max(floor, least))
    baseline.block_ts, baseline.block_departed = ts, False
    baseline.block_readings = baseline.block_changes = 0
    baseline.block_distance = baseline.block_noise = baseline.block_roughness = 0.0


@borrowing_kernel
def adopt_level(baseline: Record, level: float, distance: float) -> None:
    """Judge a series that has moved by `distance` around its new `level` from now on."""
    table, reach = baseline.usual.table, 2 * baseline.envelopes[LEVEL].typical
    centre = table.centre
    if abs(level - centre) > reach:  # Within its ordinary range, a series keeps its centre.
        centre = level + clipped(centre + distance - level, reach)
    table.centre += distance
    usual.move_centre(baseline.usual, centre - table.centre)
    usual.unconfirm(baseline.usual)
    cycles.forget(baseline.cycles)
    baseline.stillness.run = 0.0
    baseline.block_distance = 0.0
    for at in range(VALUE, ROUGHNESS):
        each = baseline.envelopes[at]
        each.value = each.peaks[RISE] = each.peaks[FALL] = 0.0
        each.blocks = min(each.blocks, BLOCKS_AFTER_SHIFT)


@borrowing_kernel
def adopt_noise(baseline: Record, noise: float) -> None:
    """Judge the series by a new mean error from now on."""
    factor = min(max(noise / (baseline.noise + TINY), 1 / RESCALE_MAX), RESCALE_MAX)
    for at in range(COUNT):
        envelope.rescale(baseline.envelopes[at], factor)
    baseline.noise *= factor
    baseline.roughness *= factor


@borrowing_kernel
def latch(baseline: Record) -> None:
    """Ignore each statistic that is past its gate, until it is next within half of that."""
    overstay.end(baseline.overstay, True)
    for at in range(COUNT):
        each = baseline.envelopes[at]
        if each.blocks and envelope.exceeds(each, STATISTICS[at].gate):
            each.latched_blocks, each.peaks[RISE], each.peaks[FALL] = LATCH_BLOCKS, 0.0, 0.0


@borrowing_kernel
def _may_creep(baseline: Record, age: float) -> bool:
    level = baseline.envelopes[LEVEL]
    if age > LEVEL_AGE_SECONDS and level.typical < baseline.noise:
        return True
    can_tell = age > RECORD_AGE_SECONDS and baseline.block_readings >= RECORD_BLOCK_READINGS
    return bool(can_tell and envelope.is_at_record(level))


@borrowing_kernel
def _is_habitual_burst(baseline: Record, local_ts: float, cadence: float) -> bool:
    errors = baseline.envelopes[ERROR]
    rise, fall = errors.peaks[RISE], errors.peaks[FALL]
    if max(rise, fall) <= envelope.TYPICAL_RISE_MAX * errors.typical:
        return False
    sign = 1.0 if rise > fall else -1.0
    habit = precedent.habit(baseline.precedent, local_ts, cadence, sign, False)
    return bool(max(rise, fall) <= HABIT_MARGIN * habit)


@borrowing_kernel
def _learn_long_run(baseline: Record, is_trusted: bool) -> None:
    readings, envelopes = np.float64(baseline.block_readings), baseline.envelopes
    distance = baseline.block_distance / readings
    rougher = baseline.block_roughness / readings - baseline.roughness
    noisier = baseline.block_noise / readings - baseline.noise
    if not is_trusted:
        distance = clipped(distance, np.float64(envelopes[LEVEL].typical))
        rougher = clipped(rougher, np.float64(envelopes[ROUGHNESS].typical))
        noisier = clipped(noisier, np.float64(envelopes[ROUGHNESS].typical))
    usual.move_centre(baseline.usual, _long_run_rate(envelopes[VALUE]) * distance)
    baseline.noise += _long_run_rate(envelopes[ERROR]) * noisier
    baseline.roughness += _long_run_rate(envelopes[ROUGHNESS]) * rougher


@borrowing_kernel
def _long_run_rate(each: Record) -> float:
    return envelope.learning_rate(max(each.blocks - 1.0, 0.0), LONG_RUN_RATE)
