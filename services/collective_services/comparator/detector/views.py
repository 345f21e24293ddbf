"""The statistics by which a series is watched, and the score that they give a reading."""

import numpy as np

from collective_ai.kernels import borrowing_kernel
from collective_ai.models.forecast import TINY, Record
from collective_ai.models.smoothing import clipped, rate_after
from collective_services.comparator.detector import envelope
from collective_services.comparator.detector.findings import Kind

ERROR, SCALED_ERROR, OFFSET, HELD_OFFSET, VALUE, LEVEL, SEASON, ROUGHNESS, SLOW_ROUGHNESS = range(9)

VIEWS = np.array(
    [
        (1, 1.0, 3.5, Kind.DEVIATION),  # the forecast's error
        (1, 1.0, 2.8, Kind.DEVIATION),  # the same, enlarged while the series is quiet
        (1 / 4, 1.0, 2.8, Kind.DEVIATION),  # the distance from what is usual now
        (1 / 4, 1.0, 3.5, Kind.DEVIATION),  # the same, blind to single readings
        (1, 1.0, 30.0, Kind.DEVIATION),  # the distance from the long-run centre
        (1 / 16, 1.0, 30.0, Kind.DRIFT),  # the same, lasting
        (1 / 16, 1.0, 30.0, Kind.DRIFT),  # the distance from past days and weeks
        (1 / 16, 0.8, 5.0, Kind.VOLATILITY),  # the errors' size against their long-run size
        (1 / 64, 1.0, 6.0, Kind.VOLATILITY),
    ],
    [("rate", "f8"), ("record_scale", "f8"), ("outlier_scale", "f8"), ("kind", "u1")],
)
VIEW_COUNT = len(VIEWS)

#: A block lasts two hours, within these counts of readings, and a young series' blocks are shorter.
BLOCK_SECONDS = 7_200.0
BLOCK_READINGS_MIN = 4
BLOCK_READINGS_MAX = 256
BLOCK_AGE_SHARE = 1 / 8
#: Nothing is judged before this many readings, and the bars start higher by `YOUTH_READINGS` / age.
WARM_UP_READINGS = 24
YOUTH_READINGS = 8.0
#: A record means little until a series has shown a whole day: its bar starts this much higher.
FIRST_DAY_MARGIN = 12.0
FIRST_DAY_SECONDS = 70_000.0
#: The long-run centre and size of the errors follow about a month of blocks.
CENTRE_RATE = 0.0025
#: What happened in this many recent blocks is a habit, and no outlier unless larger by the margin.
HABIT_BLOCKS = 6
HABIT_MARGIN = 1.4
FAMILIAR_MARGIN = 1.6
RESCALE_MAX = 16.0
FORESEEN = 0.25
SLEW = 2.0
LEAST = 1.0
WARY_POWER = 1.0
WARY_UNIT = 0.25
RECORD_HABIT = 100.0
GATED = 3.5
WARY_RECORD = 0.5
WARY_LEVEL = 0.5
MISSING_BANDS = 1.5
FAMILIAR_AT = 4.5
FAMILIAR_VIEWS = 9
HABIT_FADE = 0.025
#: Views past this share of their bars add up, as a norm of this order: near misses can make a gap.
AGREEMENT = 0.7
NORM_ORDER = 5
#: A smoothed view is held within this many bars, so that it soon forgets an enormous spike.
BARS_MAX = 4.0
#: However quiet a series gets, its errors are enlarged as if its noise were at least this share.
NOISE_SHARE_MIN = 0.05
#: Changes below this share of the value are rounding: float32's for a series that is mostly flat,
#: float64's after some arithmetic for any other.
FLAT_RESOLUTION = 1.2e-7
RESOLUTION = 1e-13

WATCH = np.dtype(
    [
        ("centre", "f8"),
        ("day_level", "f8"),  # the mean over about a day
        ("first_ts", "f8"),
        ("block_ts", "f8"),
        ("readings", "f8"),
        ("changes", "f8"),  # readings that differed from the one before
        ("envelopes", envelope.ENVELOPE, VIEW_COUNT),
        ("habits", "f4", HABIT_BLOCKS),  # the largest recent blocks' offsets, falling
        ("offsets", "f4", 2),  # of the last two readings from what was usual
        ("roughness", "f4"),  # the long-run mean absolute error
        ("least_step", "f4"),  # the smallest change so far: less than half of it is no news
        ("blocks", "f4"),  # learned from
        ("block_offset", "f4"),  # the largest in this block
        ("block_value", "f4"),  # sums over this block: of distances from the centre, and of errors
        ("block_error", "f4"),
        ("block_readings", "u2"),
        ("block_changed", "u2"),
    ]
)


@borrowing_kernel
def observe(watch: Record, seen: Record, sensitivity: float, is_repeat: bool) -> bool:
    """Bring every view up to date. Return whether any is near enough to a bar to need a score."""
    value = seen.observed - seen.excused
    error, offset, distance = value - seen.predicted, value - seen.usual, value - watch.centre
    size = min(abs(error), seen.upper - seen.predicted)
    if abs(offset) < abs(error):  # The forecast chased a spike, and the series is back to normal.
        error = offset
    noise = max(seen.noise, NOISE_SHARE_MIN * watch.roughness)
    quietness = np.sqrt((watch.roughness + TINY) / (noise + TINY)) if watch.roughness > 0 else 1.0
    # Being off the profile is no news near the centre, where a profile may just be out of date.
    off_season = clipped(offset - seen.profile, 2 * abs(distance))
    if np.isnan(seen.profile):
        off_season = clipped(offset, 2 * abs(distance))
    held = max(min(offset, watch.offsets[0]), min(max(offset, watch.offsets[0]), watch.offsets[1]))
    watch.offsets[0], watch.offsets[1] = offset, watch.offsets[0]
    roughness = size - watch.roughness
    inputs = (
        error,
        error * quietness,
        offset,
        held,
        distance,
        distance,
        off_season,
        roughness,
        roughness,
    )

    watch.readings += 1
    watch.changes += not is_repeat
    watch.block_readings += 1
    watch.block_changed |= not is_repeat
    watch.block_offset = max(watch.block_offset, abs(offset))
    watch.block_value += distance
    watch.block_error += size
    error_bar = min(watch.envelopes[ERROR].record_bar, watch.envelopes[ERROR].outlier_bar)
    is_near = bool(seen.missing)
    for at in range(VIEW_COUNT):
        view = watch.envelopes[at]
        bar, rate = min(view.record_bar, view.outlier_bar), VIEWS[at].rate
        if rate == 1 or bar == 0:
            view.value = inputs[at] if rate == 1 else view.value + rate * (inputs[at] + TINY - view.value)
        else:
            pull = clipped(inputs[at] + TINY - view.value, SLEW * max(bar, error_bar))
            view.value = clipped(view.value + rate * pull, BARS_MAX * bar)
        view.peak = max(view.peak, 0.0 if view.muted else abs(view.value))
        is_near |= sensitivity * abs(view.value) > AGREEMENT * bar or view.muted > 0
    return is_near


@borrowing_kernel
def score(watch: Record, seen: Record, tuned: Record, wariness: float, is_repeat: bool) -> tuple[float, float, int]:
    """The reading's score, where 1 is the bar; that of its error alone; and the leading view."""
    if watch.envelopes[0].record_bar == 0:
        return 0.0, 0.0, 0
    habit = HABIT_MARGIN * watch.habits[HABIT_BLOCKS - 1] + TINY
    unusualness = abs(seen.observed - seen.excused - seen.usual) / habit
    wariness = WARY_UNIT * (wariness / WARY_UNIT) ** WARY_POWER
    total = sudden = best = 0.0
    leader = 0
    for at in range(VIEW_COUNT):
        view = watch.envelopes[at]
        size = np.float64(abs(view.value))
        as_outlier = min(size / view.outlier_bar, unusualness if at <= GATED else np.inf)
        as_record = min(size / view.record_bar, RECORD_HABIT * unusualness if at <= VALUE else np.inf)
        if at == ERROR and seen.missing:
            as_outlier = max(as_outlier, size / (MISSING_BANDS * (seen.upper - seen.predicted) + TINY))
        wary = wariness * (WARY_RECORD if at <= VALUE else WARY_LEVEL)
        ratio = tuned.sensitivity * max(as_record / (1 + wary), as_outlier / (1 + wariness))
        if ratio <= AGREEMENT:
            view.muted = 0
        elif not view.muted and _matters(watch, seen, tuned, at, is_repeat):
            total += min(ratio, 1e30) ** NORM_ORDER
            sudden = total if at <= SCALED_ERROR else sudden
            if ratio > best:
                best, leader = ratio, at
    if total == 0:
        return 0.0, 0.0, 0
    return total ** (1 / NORM_ORDER), sudden ** (1 / NORM_ORDER), leader


@borrowing_kernel
def reference(watch: Record, seen: Record, view: int) -> float:
    """The value that a view expected."""
    if view in (VALUE, LEVEL):
        return float(watch.centre)
    if view == SEASON:
        return float(seen.usual + seen.profile)
    return float(seen.usual if view == OFFSET else seen.predicted)


@borrowing_kernel
def _matters(watch: Record, seen: Record, tuned: Record, view: int, is_repeat: bool) -> bool:
    """Whether the user cares for a departure of this direction and size."""
    deviation = watch.envelopes[view].value
    if view >= ROUGHNESS and deviation < 0:  # Perfect calm is for the stuck test to report.
        return bool(not is_repeat and tuned.direction == 0 and -deviation >= tuned.least_deviation)
    away = seen.observed - reference(watch, seen, view)
    if view < ROUGHNESS and away * deviation <= 0:  # A smoothed view that lags the series' return.
        return False
    if view in (VALUE, LEVEL) and abs(seen.observed - seen.usual - seen.profile) < FORESEEN * abs(away):
        return False
    return bool(away * tuned.direction >= 0 and abs(away) >= max(tuned.least_deviation, watch.least_step / 2))


@borrowing_kernel
def is_block_over(watch: Record, ts: float) -> bool:
    readings_max = min(BLOCK_READINGS_MAX, BLOCK_AGE_SHARE * watch.readings)
    is_due = ts - watch.block_ts >= BLOCK_SECONDS or watch.block_readings >= readings_max
    return bool(is_due and watch.block_readings >= BLOCK_READINGS_MIN)


@borrowing_kernel
def close_block(watch: Record, ts: float) -> None:
    """Learn from the block that has ended, and set the bars for the one that begins at `ts`."""
    resolution = FLAT_RESOLUTION if 2 * watch.changes < watch.readings else RESOLUTION
    floor = max(resolution * abs(watch.centre), 1e3 * TINY)
    day_share = min(1.0, (ts - watch.block_ts) / 86_400)
    block_level = watch.centre + watch.block_value / watch.block_readings
    watch.day_level += day_share * (block_level - watch.day_level)
    if watch.block_changed:  # An idle or stuck spell says nothing of how the series moves.
        _learn(watch, floor)
    youth = 1 + YOUTH_READINGS / watch.readings
    first_day = 1 + FIRST_DAY_MARGIN / (1 + ((ts - watch.first_ts) / FIRST_DAY_SECONDS) ** 2)
    for at in range(VIEW_COUNT):
        view = watch.envelopes[at]
        view.peak = 0.0
        if watch.readings >= WARM_UP_READINGS:
            record_scale = youth * first_day * VIEWS[at].record_scale
            error = watch.envelopes[ERROR]
            least = LEAST * VIEWS[at].rate * min(error.record_bar, error.outlier_bar) if at > SCALED_ERROR and at != VALUE else 0.0
            envelope.set_bars(view, record_scale, youth * VIEWS[at].outlier_scale, floor, least)
    watch.block_ts = ts
    watch.block_readings = watch.block_changed = 0
    watch.block_offset = watch.block_value = watch.block_error = 0.0


@borrowing_kernel
def _learn(watch: Record, floor: float) -> None:
    blocks, is_judging = np.float64(watch.blocks), watch.envelopes[0].record_bar > 0
    is_habit = watch.block_offset < FAMILIAR_MARGIN * watch.habits[min(5, int(FAMILIAR_AT))]
    is_suspect = (is_judging or blocks > 1) and not is_habit
    for at in range(VIEW_COUNT):
        if not watch.envelopes[at].muted:
            envelope.learn(
                watch.envelopes[at],
                blocks,
                floor,
                is_suspect or (at > FAMILIAR_VIEWS and blocks > 1),
            )
    rate = max(CENTRE_RATE, 2 / (blocks + 2))
    distance, error = (
        watch.block_value / watch.block_readings,
        watch.block_error / watch.block_readings,
    )
    watch.centre += rate * clipped(
        distance, watch.envelopes[LEVEL].typical if is_judging else np.inf
    )
    limit = watch.envelopes[ROUGHNESS].typical if is_judging else np.inf
    watch.roughness += rate * clipped(error - watch.roughness, limit)
    offset = watch.block_offset
    for at in range(HABIT_BLOCKS):
        faded = np.float32(watch.habits[at] * (1 - HABIT_FADE) + TINY)
        watch.habits[at], offset = max(faded, offset), min(faded, offset)
    watch.blocks += 1


@borrowing_kernel
def mute(watch: Record, sensitivity: float, first: int) -> None:
    """Ignore the views that are near or past a bar, until they are next well within."""
    for at in range(first, VIEW_COUNT):
        view = watch.envelopes[at]
        if sensitivity * abs(view.value) > AGREEMENT * min(view.record_bar, view.outlier_bar):
            view.muted, view.peak = 1, 0.0


@borrowing_kernel
def recentre(watch: Record, level: float, roughness: float) -> None:
    """Take a level and a size of errors as the long-run ones, where they are out of the ordinary."""
    envelopes = watch.envelopes
    if abs(level - watch.centre) > 2 * envelopes[LEVEL].typical:
        watch.centre, watch.block_value = level, 0.0
        envelopes[LEVEL].value = envelopes[SEASON].value = 0.0
    if roughness != watch.roughness and watch.roughness > 0:
        factor = min(max(roughness / watch.roughness, 1 / RESCALE_MAX), RESCALE_MAX)
        for at in (ERROR, SCALED_ERROR, OFFSET, HELD_OFFSET, ROUGHNESS, SLOW_ROUGHNESS):
            envelopes[at].typical *= factor
            envelopes[at].record *= factor
            envelopes[at].record_bar *= factor
            envelopes[at].outlier_bar *= factor
        watch.roughness = roughness
        envelopes[ROUGHNESS].value = envelopes[SLOW_ROUGHNESS].value = 0.0


@borrowing_kernel
def is_rougher(watch: Record) -> bool:
    view = watch.envelopes[ROUGHNESS]
    return bool(view.value > min(view.record_bar, view.outlier_bar))
