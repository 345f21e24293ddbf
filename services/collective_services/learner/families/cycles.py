"""Families that fold a series at a period and take what its cycles have in common."""

from typing import NamedTuple

import numpy as np

from collective_ai.families import Model, Readings
from collective_ai.runtime.arrays import Floats, Ints
from collective_ai.runtime.forecasting.learned import BINS_MAX, SLACK_BINS_MAX
from collective_ai.runtime.kernels import kernel
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.learner.families.autoregression import lag_weights
from collective_services.learner.robust import median, spread

# The median of so many has little noise left, and more would be slow to follow change.
CYCLES_MAX = 24
# The fewest of which a median outvotes one odd cycle.
RECENT_CYCLES = 3
_LAGS = 3
# Detail in a template smaller than this is taken for noise.
_DETAIL_SIGMAS = 3.5
_JOB_SIGMAS = 6.0
# A job that has run in fewer of its cycles may have a longer period, such as a fortnight.
_RELIABLE_SHARE = 0.8
# The slack is half as much again as the lateness seen, and must fit in `SLACK_BINS_MAX`.
_LATE_BINS_MAX = 2 * SLACK_BINS_MAX // 3
# A template is sent as JSON, so it is rounded to this many digits of its range.
_DIGITS = 5


class _Folded(NamedTuple):
    readings: Readings
    period_seconds: float
    origin: float
    on_local_time: bool
    shape: tuple[int, int]  # cycles, bins
    cells: Ints  # each reading's place in a table of that shape

    @property
    def is_coarse(self) -> bool:
        """Whether a bin holds several readings, so that an edge may fall anywhere within it."""
        return self.period_seconds / self.shape[1] > 1.5 * self.readings.cadence_seconds

    def means(self) -> Floats:
        size = self.shape[0] * self.shape[1]
        counts = np.bincount(self.cells, minlength=size).astype(np.float64)
        counts[counts == 0] = np.nan
        return (np.bincount(self.cells, self.readings.values, size) / counts).reshape(self.shape)


def cycle(readings: Readings, period_seconds: float | None) -> Model | None:
    """The median cycle."""
    if period_seconds is None:
        return None
    folded = _fold(readings, period_seconds, CYCLES_MAX)
    return _model(folded, _common_shape(folded.means()))


def recent_cycle(readings: Readings, period_seconds: float | None) -> Model | None:
    """The median of the last few cycles, for when the older ones no longer apply."""
    if period_seconds is None or readings.span_seconds < (RECENT_CYCLES + 1) * period_seconds:
        return None
    return cycle(readings.latest(RECENT_CYCLES * period_seconds), period_seconds)


def job(readings: Readings, period_seconds: float | None) -> Model | None:
    """A burst that comes a little early or late, or is briefer than a bin: a median loses both."""
    if period_seconds is None:
        return None
    bins_max = BINS_MAX
    while True:
        folded = _fold(readings, period_seconds, CYCLES_MAX, bins_max)
        model, lateness = _aligned_job(folded)
        # The slack is counted in bins, so a job that wanders further needs wider ones.
        bins = folded.shape[1]
        if not _LATE_BINS_MAX < lateness <= bins // 8:
            return model
        bins_max = int(bins * _LATE_BINS_MAX / lateness)


def _aligned_job(folded: _Folded) -> tuple[Model | None, int]:
    """The model, and by how many bins the runs are early or late, but for the worst tenth."""
    level, values = median(folded.readings.values), folded.readings.values
    cycles = _extremes(folded.cells, values - level, np.full(folded.shape, np.nan))
    filled = np.nan_to_num(cycles)
    heights = np.abs(filled).max(axis=1)
    ran = heights > max(_JOB_SIGMAS * spread(values - level), median(heights) / 2)
    if ran.sum() < max(2, len(ran) / 2):
        return None, 0
    bins = folded.shape[1]
    # How late each cycle was: the shift at which it best matches the latest that had the burst.
    spectra = np.fft.rfft(filled / heights.max())
    shifts = np.fft.irfft(spectra * spectra[ran][-1].conj(), bins).argmax(axis=1)
    late = (shifts + bins // 2) % bins - bins // 2
    late -= round(median(late[ran].astype(np.float64)))
    lateness = int(np.quantile(np.abs(late[ran]), 0.9, method="higher"))
    on_time = ran & (np.abs(late) <= min(SLACK_BINS_MAX, bins // 8))
    slack = int(np.abs(late[on_time]).max(initial=0))
    if on_time.sum() < max(2, len(ran) / 2) or not (slack or folded.is_coarse):
        return None, lateness
    aligned = np.array([np.roll(cycles[at], -late[at]) for at in on_time.nonzero()[0]])
    # The worst lateness seen is seldom the worst there will be.
    slack_bins = min(slack + slack // 2 + 1, SLACK_BINS_MAX)
    model = _model(folded, level + _common_shape(aligned)) | {"slack_bins": slack_bins}
    skips_runs = ran[ran.argmax() :].mean() < _RELIABLE_SHARE
    return model | ({"skips_runs": True} if skips_runs else {}), lateness


def _fold(
    readings: Readings, period_seconds: float, cycles_max: int, bins_max: int = BINS_MAX
) -> _Folded:
    """Cycles are counted back from the last reading, which falls in the middle of its bin."""
    readings = readings.latest(cycles_max * period_seconds)
    on_local_time = WEEK_SECONDS % period_seconds == 0
    clock = readings.local_ts if on_local_time else readings.ts
    per_cycle = period_seconds / readings.cadence_seconds
    bins = max(1, round(per_cycle / np.ceil(round(per_cycle) / bins_max or 1)))
    origin = float(clock.max()) + min(readings.cadence_seconds, period_seconds / bins) / 2
    cells = np.floor((clock - origin) * (min(bins, bins_max) / period_seconds)).astype(np.int64)
    bins = min(bins, bins_max)
    cycles = -(int(cells.min()) // bins)
    return _Folded(
        readings, period_seconds, origin, on_local_time, (cycles, bins), cells + cycles * bins
    )


def _model(folded: _Folded, template: Floats) -> Model:
    residuals = folded.readings.values - template[folded.cells % len(template)]
    if size := float(np.ptp(template)):
        template = template.round(min(_DIGITS - int(np.ceil(np.log10(size))), 300))
    return {
        **({"slack_bins": 1} if folded.is_coarse else {}),
        "template": template.tolist(),
        "period_seconds": folded.period_seconds,
        "origin": folded.origin,
        "on_local_time": folded.on_local_time,
        "weights": lag_weights(residuals, _LAGS),
    }


def _common_shape(cycles: Floats) -> Floats:
    """One cycle from a table of them, with NaN where there was no reading."""
    shape, counts = _medians(cycles)
    # The forecaster follows the level by itself, so each cycle's own is taken out.
    offsets = cycles - shape
    levels = np.nansum(offsets, axis=1) / np.maximum((~np.isnan(offsets)).sum(axis=1), 1)
    shape, counts = _medians(cycles - levels[:, None])
    seen = counts.nonzero()[0]
    if len(seen) < len(shape):
        shape = np.interp(np.arange(len(shape)), seen, shape[seen], period=len(shape))
    # Roughness is noise unless the cycles agree on it, which takes two of them to tell.
    noise = spread(np.diff(shape)) / np.sqrt(2)
    disagreement = np.diff(np.diff(cycles[-RECENT_CYCLES:], axis=0), axis=1).ravel()
    if (known := ~np.isnan(disagreement)).sum() >= len(shape) / 4:
        noise = min(noise, spread(disagreement[known]) / np.sqrt(counts[seen].mean() * 8 / np.pi))
    return _denoised(shape, _DETAIL_SIGMAS * noise)


@kernel
def _medians(table: Floats) -> tuple[Floats, Ints]:
    """Each column's median without its NaNs, and how many values that left."""
    medians, counts = np.full(table.shape[1], np.nan), np.zeros(table.shape[1], np.int64)
    ordered = np.empty(len(table))
    for column in range(table.shape[1]):
        count = 0
        for row in range(len(table)):
            value, place = table[row, column], count
            if np.isnan(value):
                continue
            while place and ordered[place - 1] > value:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place], count = value, count + 1
        if count:
            medians[column] = (ordered[(count - 1) // 2] + ordered[count // 2]) / 2
        counts[column] = count
    return medians, counts


@kernel
def _extremes(cells: Ints, deviations: Floats, table: Floats) -> Floats:
    for at in range(len(cells)):
        cycle, place = divmod(cells[at], table.shape[1])
        if not abs(table[cycle, place]) >= abs(deviations[at]):
            table[cycle, place] = deviations[at]
    return table


@kernel
def _denoised(shape: Floats, threshold: float) -> Floats:
    """Haar wavelet shrinkage at every shift of the circle: smooths noise, and keeps edges sharp."""
    bins, levels = len(shape), max(int(np.log2(len(shape))) - 2, 0)
    details, smooth, scratch = np.zeros((levels, bins)), shape.copy(), np.empty(bins)
    for level in range(levels):
        least = threshold / np.sqrt(2.0 ** (level + 1))
        for at in range(bins):
            before = smooth[at - (1 << level)]
            scratch[at], detail = (smooth[at] + before) / 2, (smooth[at] - before) / 2
            if abs(detail) > least:
                details[level, at] = detail
        smooth, scratch = scratch, smooth
    for level in range(levels - 1, -1, -1):
        for at in range(bins):
            after = at + (1 << level) - bins
            scratch[at] = (
                smooth[at] + details[level, at] + smooth[after] - details[level, after]
            ) / 2
        smooth, scratch = scratch, smooth
    return smooth
