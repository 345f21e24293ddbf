"""Learning from a series, one block of readings at a time, and setting the thresholds for the next.

Blocks are spans of time, so a series that reports often does not earn more false gaps for it.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.detector import envelope
from collective_services.comparator.detector import features as features
from collective_services.comparator.detector.features import FEATURE_COUNT, FEATURES
from collective_services.comparator.detector.findings import Kind

#: A block lasts three hours, within these counts of readings. A young series' blocks are shorter.
BLOCK_SECONDS = 10_800.0
BLOCK_READINGS_MIN = 4
BLOCK_READINGS_MAX = 1024
BLOCK_AGE_SHARE = 1 / 8
#: Nothing is judged before this many readings. Then the thresholds are higher by these counts over
#: the series' own, record thresholds the more so, as a short series breaks records often.
WARM_UP_READINGS = 24
OUTLIER_YOUTH_READINGS = 11.0
RECORD_YOUTH_READINGS = 80.0
#: Records and profiles mean little until a series has shown a whole day, so the thresholds that
#: rest on them start this much higher. That is halved after thirty hours, and nearly gone in two
#: days.
FIRST_DAY_MARGIN = 12.0
FIRST_DAY_SECONDS = 108_000.0
FIRST_DAY_STEEPNESS = 8
#: The long-run centre and size of the errors follow about 400 blocks.
CENTRE_RATE = 0.0025
#: After this many blocks, what is typical of a drift is a mean over all of the series' life, up to
#: a month, so that a creep of days cannot take it along.
YOUNG_BLOCKS = 8
DRIFT_SECONDS = 30 * DAY_SECONDS
#: A mostly flat series has no noise to go by. Its n-th move is learned at n over this, so the first
#: three are gaps even if alike, and a series that just moves rarely is soon left alone.
FIRST_MOVES = 8
#: A habit fades by this share in a full block, and covers offsets up to this many times its own.
HABIT_FADE = 0.045
HABIT_MARGIN = 1.4
#: Changes below this share of the value are rounding: float32's for a series that is mostly flat,
#: float64's after some arithmetic for any other.
FLAT_RESOLUTION = 1.2e-7
RESOLUTION = 1e-13
#: Noise has a heavy tail if its typical peak is this many mean errors: Gaussian noise has 4, and
#: Student's t with three degrees of freedom 15. Beyond that the thresholds rise in proportion.
TAIL_ERRORS = 13.0
TAIL_MARGIN_MAX = 16.0
#: That holds only where peaks are lone readings, which move the offset's feature by just its rate.
#: Between these multiples of that, they turn into bursts, and a burst has a cause.
LONE_PEAK_MULTIPLES = (1.15, 1.3)
#: One change of regime scales the thresholds by at most this factor.
RESCALE_MAX = 16.0
#: A series that left the usual with no error above this share of the way moved gradually.
GRADUAL_ERROR_SHARE = 0.5
NO_KIND = -1


@borrowing_kernel
def is_over(watch: Record, ts: float) -> bool:
    readings_max = min(BLOCK_READINGS_MAX, BLOCK_AGE_SHARE * watch.readings)
    is_due = ts - watch.block_ts >= BLOCK_SECONDS or watch.block_readings >= readings_max
    return bool(is_due and watch.block_readings >= BLOCK_READINGS_MIN)


@borrowing_kernel
def close(watch: Record, ts: float, open_kind: int) -> None:
    """End a block and begin the next at `ts`. `open_kind` is that of any open departure."""
    resolution = FLAT_RESOLUTION if _is_mostly_flat(watch) else RESOLUTION
    floor, seconds = max(resolution * abs(watch.centre), 1e3 * TINY), ts - watch.block_ts
    level = watch.centre + watch.block_distance / watch.block_readings
    watch.day_level += min(1.0, seconds / DAY_SECONDS) * (level - watch.day_level)
    if watch.block_changes > 0:  # An idle or stuck spell says nothing of how the series moves.
        span = min(1.0, seconds / BLOCK_SECONDS)
        swing_rate = _swing_rate(watch, ts, open_kind)
        _learn_envelopes(watch, ts, floor, open_kind, swing_rate)
        _learn_long_run(watch, span, swing_rate)
        watch.blocks += 1
    if watch.readings >= WARM_UP_READINGS:
        _set_thresholds(watch, ts, floor)
    for at in range(FEATURE_COUNT):
        watch.envelopes[at].peak = 0.0
    watch.block_ts = ts
    watch.block_readings = watch.block_changes = 0
    watch.block_offset = watch.block_distance = watch.block_error = 0.0


@borrowing_kernel
def _is_mostly_flat(watch: Record) -> bool:
    return bool(2 * watch.changes < watch.readings)


@borrowing_kernel
def habit(watch: Record) -> float:
    """The offset from the usual that this series has reached too often for it to be an outlier."""
    return float(HABIT_MARGIN * watch.habits[features.HABIT_BLOCKS - 1] + TINY)


@borrowing_kernel
def _is_gradual(watch: Record) -> bool:
    return bool(watch.envelopes[features.ERROR].peak < GRADUAL_ERROR_SHARE * watch.block_offset)


@borrowing_kernel
def _swing_rate(watch: Record, ts: float, open_kind: int) -> float:
    """This block's share of the series' life, while a smooth move may be its first daily swing."""
    age = ts - watch.first_ts
    offset_max = max(habit(watch), watch.envelopes[features.LEVEL].peak)
    is_smooth = open_kind == NO_KIND and (_is_gradual(watch) or watch.block_offset <= offset_max)
    return float((ts - watch.block_ts) / age if is_smooth and 0 < age < DAY_SECONDS else 0.0)


@borrowing_kernel
def _learn_envelopes(
    watch: Record, ts: float, floor: float, open_kind: int, swing_rate: float
) -> None:
    has_basis = watch.blocks > 1 or watch.readings > WARM_UP_READINGS
    is_suspect = has_basis and watch.block_offset > habit(watch)
    blocks = np.float64(watch.blocks)
    rate = envelope.block_rate(blocks, envelope.TYPICAL_RATE)
    slow_rate = min(rate, (ts - watch.block_ts) / (min(ts - watch.first_ts, DRIFT_SECONDS) + 1))
    for at in range(FEATURE_COUNT):
        feature, kind = watch.envelopes[at], FEATURES[at].kind
        # An open drift would otherwise be learned before it had shown what it is.
        if feature.muted or kind == open_kind == Kind.DRIFT.value:
            continue
        if is_suspect and _is_mostly_flat(watch) and blocks < FIRST_MOVES:
            envelope.believe(feature, (blocks + 1) / FIRST_MOVES)
        elif swing_rate > 0 and (
            at == features.LEVEL or (at == features.OFFSET and _is_gradual(watch))
        ):
            envelope.learn(feature, blocks, max(rate, swing_rate), floor, False, False)
        else:
            is_slow = kind == Kind.DRIFT.value and watch.blocks > YOUNG_BLOCKS
            envelope.learn(
                feature, blocks, slow_rate if is_slow else rate, floor, is_suspect, is_slow
            )


@borrowing_kernel
def _learn_long_run(watch: Record, span: float, swing_rate: float) -> None:
    rate = envelope.block_rate(np.float64(watch.blocks), CENTRE_RATE)
    distance = watch.block_distance / watch.block_readings
    swing = swing_rate * distance
    rougher = watch.block_error / watch.block_readings - watch.roughness
    if watch.readings > WARM_UP_READINGS:
        distance = clipped(distance, np.float64(watch.envelopes[features.LEVEL].typical))
        rougher = clipped(rougher, np.float64(watch.envelopes[features.ROUGHNESS].typical))
    watch.centre += swing if abs(swing) > abs(rate * distance) else rate * distance
    watch.roughness += rate * rougher
    offset = np.float64(watch.block_offset)
    for at in range(features.HABIT_BLOCKS):
        faded = watch.habits[at] * (1 - span * HABIT_FADE) + TINY
        watch.habits[at], offset = max(faded, offset), min(faded, offset)


@borrowing_kernel
def _set_thresholds(watch: Record, ts: float, floor: float) -> None:
    outlier_youth = 1 + OUTLIER_YOUTH_READINGS / watch.readings
    record_youth = 1 + RECORD_YOUTH_READINGS / watch.readings
    age = (ts - watch.first_ts) / FIRST_DAY_SECONDS
    first_day = 1 + FIRST_DAY_MARGIN / (1 + age**FIRST_DAY_STEEPNESS)
    tail_margin = _tail_margin(watch)
    for at in range(FEATURE_COUNT):
        feature, spec = watch.envelopes[at], FEATURES[at]
        # No reading that the error's threshold lets pass can break a smoothed feature's threshold
        # by itself.
        least = (
            spec.rate * envelope.threshold(watch.envelopes[features.ERROR])
            if spec.rate < 1
            else 0.0
        )
        record = spec.record_scale * max(envelope.record_bar(feature), least)
        outlier = spec.outlier_scale * envelope.outlier_unit(feature, spec.record_weight)
        if spec.rate == 1:
            record, outlier = record * tail_margin, outlier * tail_margin
        record *= record_youth * first_day
        outlier *= outlier_youth * (first_day if at == features.SEASON else 1.0)
        feature.record_bar, feature.outlier_bar = (
            max(record, 2 * floor),
            max(outlier, least, 2 * floor),
        )


@borrowing_kernel
def _tail_margin(watch: Record) -> float:
    """How much higher a single reading's thresholds must be, for the tail of the series' noise."""
    if _is_mostly_flat(watch):
        return 1.0
    peak = watch.envelopes[features.ERROR].typical + TINY
    multiple = watch.envelopes[features.OFFSET].typical / (FEATURES[features.OFFSET].rate * peak)
    lone, bursty = LONE_PEAK_MULTIPLES
    lone_share = min(max((bursty - multiple) / (bursty - lone), 0.0), 1.0)
    weight = min(peak / (TAIL_ERRORS * watch.roughness + TINY), TAIL_MARGIN_MAX)
    return float(1 + lone_share * max(weight - 1, 0.0))


@borrowing_kernel
def move_centre(watch: Record, centre: float) -> None:
    """Judge the series around a new level from now on."""
    watch.centre, watch.block_distance = centre, 0.0
    watch.envelopes[features.LEVEL].value = watch.envelopes[features.SEASON].value = 0.0
    for at in range(features.VALUE, features.SEASON + 1):
        watch.envelopes[at].peak = 0.0


@borrowing_kernel
def move_roughness(watch: Record, roughness: float) -> None:
    """Judge the series by a new size of errors from now on."""
    factor = min(max(roughness / (watch.roughness + TINY), 1 / RESCALE_MAX), RESCALE_MAX)
    for at in range(FEATURE_COUNT):
        envelope.rescale(watch.envelopes[at], factor)
    watch.roughness = roughness
    watch.envelopes[features.ROUGHNESS].value = watch.envelopes[features.SLOW_ROUGHNESS].value = 0.0
