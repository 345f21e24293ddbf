"""Chooses between a learned model and the online forecast, reading by reading.

Mean error cannot rank a template: a spike every six hours is a two-thousandth of the readings.
So the template is scored only where the two disagree by more than the band, by which was nearer.
Elsewhere the two forecasts are blended by their recent errors.
"""

import numpy as np

from collective_ai.runtime.forecasting import band, experts, job_runs
from collective_ai.runtime.forecasting.forecast import NO_PROFILE, TINY, Record
from collective_ai.runtime.forecasting.learned import LAGS_MAX, LEVEL_RATE, RECENT_BINS
from collective_ai.runtime.forecasting.smoothing import clipped, rate_after
from collective_ai.runtime.forecasting.status import MODELLED
from collective_ai.runtime.kernels import borrowing_kernel

#: A template starts with no penalty, since it was backtested. From this penalty on it is not used.
PENALTY_SUSPENDED = 64
PENALTY_MAX = 2 * PENALTY_SUSPENDED
#: One reading adds at most this much, and nothing for an error that is small beside the template.
PENALTY_STEP_MAX = 4.0
PENALTY_HEIGHT_SHARE = 0.1
#: A step of the template is a feature, which can be missing, if it spans this many half-bands.
FEATURE_BANDS = 2.0
#: A model clearly helps while its errors are under this share of the online forecast's.
HELPFUL_LOSS_SHARE = 0.8


@borrowing_kernel
def combine_forecasts(model: Record, out: Record, ts: float, local_ts: float, limit: float) -> None:
    """Combine the model's forecast with the online one in `out`, then update the model."""
    at, value, online = bin_at(model, ts, local_ts), out.observed, out.predicted
    if model.readings == 0:
        model.bin, model.level = at, 0.0 if model.bins > 1 else out.usual - model.center
        model.highs[:], model.lows[:] = np.inf, -np.inf
    model.level += out.season_step if model.rides_season else 0.0
    is_job, width = model.is_job and template_leads(model), out.upper - out.predicted
    tolerance = job_runs.size_tolerance(model, at) if is_job else 0.0
    model.excess, shape = clipped(model.excess, tolerance), value - model.center - model.level
    usual = model.center + model.level + model.template[at % model.bins] + model.excess
    predicted, penalty = usual + _autoregression(model), _penalty(model, out, usual)
    _apply_model(model, out, at, predicted, usual)
    if is_job and tolerance == 0 and out.excused == 0 and abs(shape) > FEATURE_BANDS * width:
        job_runs.widen_slack(model, at, shape)
    if is_job and not out.missing and abs(value - usual - out.excused) > width:
        out.excused = job_runs.excuse_length(model, at, shape, width) or out.excused
    is_overdue = tolerance > width and out.excused == 0
    is_skipped_run = job_runs.is_skipped_run(model, at, shape, is_overdue)
    is_in_slack = out.excused != 0 and abs(value - usual - out.excused) <= width
    if tolerance > 0 and not is_in_slack and not is_skipped_run:
        out.excused = job_runs.follow_size(model, value - usual, tolerance, width)
    if out.excused == 0 and not is_skipped_run:
        model.penalty = min(max(model.penalty + penalty, 0), PENALTY_MAX)
    model.readings += model.readings < 1 << 30
    readings = float(model.readings)
    model.loss = experts.updated_loss(model.loss, value - predicted, readings, limit)
    model.online_loss = experts.updated_loss(model.online_loss, value - online, readings, limit)
    out["flags"] |= MODELLED * helps(model)
    _follow(model, 0.0 if is_skipped_run else value - out.excused - usual, limit)
    _note_extremes(model, at, value - model.center - model.level)


@borrowing_kernel
def _penalty(model: Record, online: Record, usual: float) -> int:
    """By how many half-bands the online model was nearer than the template."""
    lead = abs(online.observed - usual) - abs(online.observed - online.usual)
    unit = max(_online_width(model, online), PENALTY_HEIGHT_SHARE * model.height, TINY)
    return int(clipped(lead / unit, PENALTY_STEP_MAX))


@borrowing_kernel
def _online_width(model: Record, online: Record) -> float:
    """Half the band that the online model would have alone: a bad template widens the real one."""
    width = online.upper - online.predicted
    return float(min(width, band.MULTIPLE_FIRST * model.online_loss) if model.readings else width)


@borrowing_kernel
def _apply_model(model: Record, out: Record, at: int, predicted: float, usual: float) -> None:
    width, below, above = out.upper - out.predicted, 0.0, 0.0
    overrules = template_leads(model) and abs(usual - out.usual) > _online_width(model, out)
    out.predicted += (1.0 if overrules else _blend_weight(model)) * (predicted - out.predicted)
    if template_leads(model):
        step = np.float64(model.template[at % model.bins] - model.template[model.bin % model.bins])
        out.usual, out.season_step = usual, step + (out.season_step if model.rides_season else 0)
        if not model.rides_season or out.profile == NO_PROFILE:
            out.profile = -model.level
        if model.slack_bins > 0:
            _check_overdue(model, out, at, width)
            below, above = (0.0, 0.0) if out.missing else _slack(model, at, width)
        elif _is_feature(model, at, model.bin, width):
            # Of the whole peak: one that is half way up a slope has not failed to come.
            peak = np.float64(model.template[at % model.bins])
            share_seen = 1 + (out.observed - usual) / peak
            out.missing = job_runs.is_missing(model, share_seen, width / abs(peak))
    out.lower, out.upper = out.predicted - width - below, out.predicted + width + above
    reach = 1 + job_runs.SIZE_SHARE * model.is_job
    out.excused = min(max(out.observed - out.usual, -reach * below), reach * above)


@borrowing_kernel
def helps(model: Record) -> bool:
    return bool(model.loss < HELPFUL_LOSS_SHARE * model.online_loss)


@borrowing_kernel
def template_leads(model: Record) -> bool:
    """Whether the template, and not the online profiles, says what is usual."""
    return bool(model.bins > 1 and model.penalty < PENALTY_SUSPENDED)


@borrowing_kernel
def bin_at(model: Record, ts: float, local_ts: float) -> int:
    """Template bins from the origin to a time."""
    cycles = ((local_ts if model.on_local_time else ts) - model.origin) / model.period_seconds
    return int(np.floor(clipped(cycles * model.bins, 2.0**60)))


@borrowing_kernel
def _autoregression(model: Record) -> float:
    total = 0.0
    for lag in range(LAGS_MAX):
        total += model.weights[lag] * model.residuals[lag]
    return total


@borrowing_kernel
def _blend_weight(model: Record) -> float:
    return 0.0 if model.readings == 0 else 1 / (1 + experts.weight(model.online_loss, model.loss))


@borrowing_kernel
def _follow(model: Record, residual: float, limit: float) -> None:
    step = rate_after(float(model.readings), LEVEL_RATE) * clipped(residual, limit)
    model.level += step
    for lag in range(LAGS_MAX - 1, 0, -1):
        model.residuals[lag] = model.residuals[lag - 1]
    model.residuals[0] = clipped(residual - step, experts.LOSS_BANDS_MAX * limit)


@borrowing_kernel
def _is_feature(model: Record, due: int, other: int, width: float) -> bool:
    """Whether one bin is a sharp peak or dip, as seen from a nearby one."""
    peak, base = model.template[due % model.bins], model.template[other % model.bins]
    return bool(abs(peak) > 2 * abs(base) and abs(peak - base) > FEATURE_BANDS * width)


@borrowing_kernel
def _check_overdue(model: Record, out: Record, at: int, width: float) -> None:
    """If the slack of a feature has run out without it, forecast the feature now."""
    due, now = at - model.slack_bins - 1, np.float64(model.template[at % model.bins])
    if at != model.bin + 1 or not _is_feature(model, due, due - 1, width):
        return
    base = np.float64(model.template[(due - 1) % model.bins])
    height, share_seen = model.template[due % model.bins] - base, 0.0
    for past in range(due - model.slack_bins, at):
        seen = model.highs[past % RECENT_BINS] if height > 0 else model.lows[past % RECENT_BINS]
        share_seen = max(share_seen, (seen - base) / height)
    out.missing = job_runs.is_missing(model, share_seen, width / abs(height))
    if out.missing:
        out.predicted += base + height - now
        out.usual += base + height - now


@borrowing_kernel
def _slack(model: Record, at: int, width: float) -> tuple[float, float]:
    """How far below and above its forecast a reading may be, were the cycle early or late."""
    low = high = shape = model.template[at % model.bins]
    for near in range(at - model.slack_bins, at + model.slack_bins + 1):
        low = min(low, model.template[near % model.bins])
        high = max(high, model.template[near % model.bins])
    # The template's own noise is no feature that could come early or late.
    below, above = float(shape - low), float(high - shape)
    return below if below > width else 0.0, above if above > width else 0.0


@borrowing_kernel
def _note_extremes(model: Record, at: int, shape: float) -> None:
    # Anything may have happened in a bin that had no reading.
    for skipped in range(max(model.bin + 1, at - RECENT_BINS), at):
        model.highs[skipped % RECENT_BINS], model.lows[skipped % RECENT_BINS] = np.inf, -np.inf
    slot = at % RECENT_BINS
    if at != model.bin:
        model.highs[slot] = model.lows[slot] = shape
    model.highs[slot] = max(model.highs[slot], shape)
    model.lows[slot] = min(model.lows[slot], shape)
    model.bin = at
