"""How a learned model competes with the online forecast, reading by reading.

Mean error is no judge of a template: a spike every six hours is a two-thousandth of the readings.
So the template is judged only where the two disagree by more than the band, by who was nearer.
Elsewhere the two forecasts are blended by their recent errors.
"""

import numpy as np

from collective_ai.kernels import borrowing_kernel
from collective_ai.models import experts
from collective_ai.models.forecast import Record
from collective_ai.models.learned import LAGS_MAX, LEVEL_RATE, RECENT_BINS
from collective_ai.models.smoothing import clipped, rate_after

#: A template starts out trusted, for it was backtested, and is benched when this many votes behind.
DOUBT_BENCHED = 64
DOUBT_MAX = 2 * DOUBT_BENCHED
#: A step of the template is a feature, which can be missing, if it spans this many half-bands.
FEATURE_BANDS = 2.0
#: A missing feature costs as much credit as this many that come earn. Two in a row silence it.
DISCREDIT_STEP = 8
DISCREDIT_MAX = 4 * DISCREDIT_STEP


@borrowing_kernel
def compete(model: Record, out: Record, ts: float, local_ts: float, limit: float) -> None:
    """Amend the online forecast in `out` by the model's, then let the model see the reading."""
    at, value, width = bin_at(model, ts, local_ts), out.observed, out.upper - out.predicted
    if model.readings == 0:  # It joins at the online model's level.
        model.bin, model.level = at, 0.0 if model.bins > 1 else out.usual - model.center
        model.highs[:], model.lows[:] = np.inf, -np.inf
    shape = model.template[at % model.bins]
    usual = model.center + model.level + shape
    predicted = usual + _carried_over(model)
    disagree = model.bins > 1 and abs(usual - out.usual) > width
    was_nearer = abs(value - usual) < abs(value - out.usual)
    online = out.predicted
    out.predicted += (1.0 if disagree and leads(model) else _share(model)) * (predicted - online)
    below = above = 0.0
    if leads(model):
        out.usual, out.profile = usual, -model.level
        out.season_step = shape - model.template[model.bin % model.bins]
        if model.slack_bins > 0:
            below, above = _allow_slack(model, out, at, width)
        elif abs(out.season_step) > FEATURE_BANDS * width:
            _expect(model, out, np.float64(out.season_step))
    out.lower, out.upper = out.predicted - width - below, out.predicted + width + above
    out.excused = min(max(value - out.predicted, -below), above)
    if disagree and out.excused == 0:
        model.doubt = min(max(model.doubt + (-1 if was_nearer else 1), 0), DOUBT_MAX)
    model.readings += model.readings < 1 << 30
    model.loss = experts.scored(model.loss, value - predicted, float(model.readings), limit)
    model.rival_loss = experts.scored(
        model.rival_loss, value - online, float(model.readings), limit
    )
    _follow(model, value - out.excused - usual, limit)
    _note_extremes(model, at, value - model.center - model.level)


@borrowing_kernel
def leads(model: Record) -> bool:
    """Whether the template, and not the online profiles, says what is usual."""
    return bool(model.bins > 1 and model.doubt < DOUBT_BENCHED)


@borrowing_kernel
def bin_at(model: Record, ts: float, local_ts: float) -> int:
    """Template bins from the origin to a time."""
    cycles = ((local_ts if model.on_local_time else ts) - model.origin) / model.period_seconds
    return int(np.floor(clipped(cycles * model.bins, 2.0**60)))


@borrowing_kernel
def _carried_over(model: Record) -> float:
    total = 0.0
    for lag in range(LAGS_MAX):
        total += model.weights[lag] * model.residuals[lag]
    return total


@borrowing_kernel
def _share(model: Record) -> float:
    return 0.0 if model.readings == 0 else 1 / (1 + experts.weight(model.rival_loss, model.loss))


@borrowing_kernel
def _follow(model: Record, residual: float, limit: float) -> None:
    step = rate_after(float(model.readings), LEVEL_RATE) * clipped(residual, limit)
    model.level += step
    for lag in range(LAGS_MAX - 1, 0, -1):
        model.residuals[lag] = model.residuals[lag - 1]
    model.residuals[0] = clipped(residual - step, experts.LOSS_BANDS_MAX * limit)


@borrowing_kernel
def _expect(model: Record, out: Record, height: float) -> None:
    """Check that half a feature has come. Its absence is news unless they often fail to."""
    has_come = (out.observed - out.usual) / height > -0.5
    out.missing = not has_come and model.discredit <= DISCREDIT_STEP
    change = -1 if has_come else DISCREDIT_STEP
    model.discredit = min(max(model.discredit + change, 0), DISCREDIT_MAX)


@borrowing_kernel
def _allow_slack(model: Record, out: Record, at: int, width: float) -> tuple[float, float]:
    """How far below and above its forecast a reading may be, were the cycle early or late."""
    overdue = _overdue(model, at, width) if at == model.bin + 1 else 0.0
    if overdue != 0:
        out.predicted += overdue
        out.usual += overdue
        _expect(model, out, overdue)
        return 0.0, 0.0
    low = high = shape = model.template[at % model.bins]
    for near in range(at - model.slack_bins, at + model.slack_bins + 1):
        low = min(low, model.template[near % model.bins])
        high = max(high, model.template[near % model.bins])
    # The template's own noise is no feature that could come early or late.
    below, above = float(shape - low), float(high - shape)
    return below if below > width else 0.0, above if above > width else 0.0


@borrowing_kernel
def _overdue(model: Record, at: int, width: float) -> float:
    """The height of a peak or dip whose slack has just run out, if not half of it was seen."""
    now, due = model.template[at % model.bins], at - model.slack_bins - 1
    height = float(model.template[due % model.bins] - now)
    if abs(height) <= FEATURE_BANDS * width:
        return 0.0
    for past in range(due - model.slack_bins, at):
        seen = model.highs[past % RECENT_BINS] if height > 0 else model.lows[past % RECENT_BINS]
        if (seen - now) / height >= 0.5:
            model.discredit = max(model.discredit - 1, 0)
            return 0.0
    return height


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
