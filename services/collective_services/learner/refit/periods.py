"""Which periods a series may have. The backtest decides whether any is worth having.

There are two methods. Jumps that recur on time reveal a job from its third run, however rare.
The autocorrelation of the forecasts' errors reveals any shape that the predictor has not learned.
"""

from typing import NamedTuple

import numpy as np

from collective_ai.families import Readings
from collective_ai.runtime.arrays import Floats, Mask
from collective_ai.runtime.kernels import kernel
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.learner.robust import median, nth_largest, spread

# A period this near to a day or a week is that.
_CALENDAR_SHARE = 0.01
# Schedules are written in round numbers, and a period that is a little off drifts for ever.
_ROUND_SECONDS = (DAY_SECONDS, 3600.0, 300.0, 60.0, 10.0, 1.0)
# A round number is near by chance, unless its unit is this many times the uncertainty.
_ROUND_UNCERTAINTIES = 4
# Two occurrences are always some time apart; a third on time is evidence.
OCCURRENCES_MIN = 3
PERIOD_READINGS_MIN = 3

_JUMP_SIGMAS = 4.0
_JUMPS_MAX = 48
_JITTER_SHARE = 0.08  # of the period
_PAUSE_MAX = 3.5  # periods: a daily job may rest at weekends
_COINCIDENCE_MAX = 0.01

_GRID_POINTS_MAX = 4096
_CORRELATION_MIN = 0.12
_CORRELATION_SIGMAS = 4.5
# A multiple of the period correlates as well as the period, give or take noise.
_FUNDAMENTAL_SHARE = 0.75


def periods_of_errors(readings: Readings) -> list[float]:
    """The latest readings are searched one by one, and a longer history more coarsely."""
    windows = [readings[-_GRID_POINTS_MAX:]] + [readings] * (len(readings) > 2 * _GRID_POINTS_MAX)
    return [period for period in map(_of_errors, windows) if period]


def _rounded(period: float, uncertainty: float, cadence: float) -> float:
    for calendar in (DAY_SECONDS, WEEK_SECONDS):
        if abs(period - calendar) <= 2 * uncertainty + _CALENDAR_SHARE * calendar:
            return calendar
    for unit in sorted((*_ROUND_SECONDS, cadence), reverse=True):
        nearest, is_telling = (
            round(period / unit) * unit,
            unit >= _ROUND_UNCERTAINTIES * uncertainty,
        )
        if nearest and abs(nearest - period) <= uncertainty and (is_telling or unit <= cadence):
            return nearest
    return period


class Recurrence(NamedTuple):
    period_seconds: float
    duration_seconds: float  # until a jump is half undone; at most the period


def recurring_jumps(readings: Readings) -> Recurrence | None:
    steps, cadence = np.diff(readings.values), readings.cadence_seconds
    floor = _JUMP_SIGMAS * spread(steps)
    for sizes in (steps, -steps):
        at = (sizes > floor).nonzero()[0]
        if len(at) < OCCURRENCES_MIN:
            continue
        at = at[sizes[at] >= nth_largest(sizes[at], _JUMPS_MAX // 3) / 2]
        at = at[np.diff(at, prepend=-2) > 1][-_JUMPS_MAX:]  # a ramp is one jump
        chain = _best_chain(readings.ts[at + 1], sizes[at], readings.ts[-1], cadence)
        if len(chain):
            period = _period_of(chain, cadence)
            return Recurrence(period, _duration(readings, chain[1], period))
    return None


def _period_of(chain: Floats, cadence: float) -> float:
    """The least-squares spacing of these times, rounded within three standard errors."""
    cycles, times = (len(chain) - 1) / 2 - np.arange(len(chain)), chain - chain.mean()
    period = float(cycles @ times / (cycles @ cycles))
    misses = times - period * cycles
    standard_error = np.sqrt(misses @ misses / (len(chain) - 2) / (cycles @ cycles))
    return _rounded(period, cadence / 2 / (len(chain) - 1) + 3 * standard_error, cadence)


def _duration(readings: Readings, start: float, period: float) -> float:
    first, last = readings.ts.searchsorted([start, start + period])
    away = readings.values[first : last + 1] - readings.values[max(first - 1, 0)]
    back = (away * np.sign(away[0]) < abs(away[0]) / 2).nonzero()[0]
    return float(readings.ts[first + back[0]] - start) if len(back) else period


@kernel
def _best_chain(times: Floats, sizes: Floats, now: float, cadence: float) -> Floats:
    """The evenly spaced times, newest first and still going on, least likely to be chance."""
    best, least_chance = times[:0].copy(), _COINCIDENCE_MAX
    chain = np.empty(len(times))
    for newest in range(len(times)):
        for second in range(newest):
            period = times[newest] - times[second]
            if period < PERIOD_READINGS_MIN * cadence or now - times[newest] > _PAUSE_MAX * period:
                continue
            chain[0], chain[1], length = times[newest], times[second], 2
            weakest, worst_miss = min(sizes[newest], sizes[second]), cadence / 2
            for at in range(second - 1, -1, -1):
                miss = abs(chain[length - 1] - period - times[at])
                if miss <= 1.5 * cadence + _JITTER_SHARE * period and sizes[at] >= weakest / 2:
                    chain[length], length = times[at], length + 1
                    period = (chain[0] - times[at]) / (length - 1)
                    weakest, worst_miss = min(weakest, sizes[at]), max(worst_miss, miss)
            if length < OCCURRENCES_MIN:
                continue
            similar_jumps = 0  # jumps as strong, any of which might have lined up by luck
            for at in range(len(times)):
                similar_jumps += sizes[at] >= 0.8 * weakest and times[at] >= chain[length - 1]
            on_time = 2 * worst_miss * similar_jumps / (now - chain[length - 1])
            chance = (1 + similar_jumps - length) ** 2 * on_time ** (length - 2)
            if chance < least_chance:
                best, least_chance = chain[:length].copy(), chance
    return best


def _of_errors(readings: Readings) -> float | None:
    errors = readings.values - readings.predicted
    if (unjudged := np.isnan(errors)).any():
        errors[unjudged] = np.diff(readings.values, prepend=readings.values[0])[unjudged]
    errors -= median(errors)
    # What happened once or twice must not outweigh what recurs.
    if not (limit := nth_largest(np.abs(errors), max(OCCURRENCES_MIN, len(errors) // 500))):
        return None
    cadence = readings.cadence_seconds
    step = cadence * max(round(readings.span_seconds / cadence / _GRID_POINTS_MAX), 1)
    places = ((readings.ts - readings.ts[0] + cadence / 2) / step).astype(np.int64)
    grid = np.bincount(places, (errors / limit).clip(-1, 1))
    lag, uncertainty = _repeating_lag(grid - grid.mean())
    return _rounded(lag * step, uncertainty * step, cadence) if lag else None


def _repeating_lag(grid: Floats) -> tuple[float, float]:
    """The fundamental lag (0 for none), and how far off it may be."""
    count = len(grid)
    spectrum = np.fft.rfft(grid, 1 << int(1.75 * count).bit_length())
    products = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[: 3 * count // 4]
    if not products[0] > 0:
        return 0.0, 0.0
    correlation = products / products[0] * count / (count - np.arange(len(products)))
    # Short memory is not a period. Noise alone can make lag 1 negative, so that is passed over.
    memory = 2 + int(np.r_[correlation[2:] <= 0, True].argmax())
    start, stop = max(memory, PERIOD_READINGS_MIN), min(count // OCCURRENCES_MIN + 2, len(products))
    if start >= stop:
        return 0.0, 0.0
    # Bartlett's formula: memory in the errors widens the scatter of every later lag.
    scatter = 1 + 2 * correlation[1 : memory + 1] @ correlation[1 : memory + 1]
    strongest = _peak(products, start, stop)
    noise = (scatter / (count - strongest)) ** 0.5
    needed = max(_CORRELATION_MIN, _CORRELATION_SIGMAS * noise)
    if correlation[strongest] < needed or _without_best_cycle(grid, strongest) < needed / 2:
        return 0.0, 0.0
    first = _peak(correlation >= _FUNDAMENTAL_SHARE * correlation[strongest], start, stop)
    cycles = max(round(strongest / _peak(correlation, first, min(3 * first // 2, stop))), 1)
    lag = strongest / cycles
    # The peak twice as far out measures the period twice as well.
    while (further := min(2 * cycles, int((len(products) - 2) / lag - 0.25))) > cycles:
        peak = _peak(correlation, round((further - 0.25) * lag), round((further + 0.25) * lag) + 1)
        if correlation[peak] < needed:
            break
        lag, cycles = peak / further, further
    # A smooth shape has a broad peak, whose top noise moves about.
    top = correlation[round((cycles - 0.25) * lag) : round((cycles + 0.25) * lag) + 1]
    breadth = int((top >= top.max() - 2 * noise).sum())
    return lag, (breadth / 2 + 0.25) / cycles


def _without_best_cycle(grid: Floats, lag: int) -> float:
    """The correlation that is left: any two bursts correlate at the distance between them."""
    by_cycle = np.add.reduceat(grid[lag:] * grid[:-lag], np.arange(0, len(grid) - lag, lag))
    pairs = max(len(grid) - 2 * lag, 1)
    return float((by_cycle.sum() - by_cycle.max()) / pairs / (grid @ grid / len(grid)))


def _peak(curve: Floats | Mask, start: int, stop: int) -> int:
    return start + int(curve[start:stop].argmax())
