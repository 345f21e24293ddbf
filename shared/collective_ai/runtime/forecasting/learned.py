"""The one form in which a fitted model reaches the forecaster, whatever family produced it.

    forecast = template(time) + level + sum(weights[k] * residual[k])

The template is one cycle of any period. `level` follows the series' slow offset from it, and the
residuals are what the two left unexplained in the latest readings, newest first.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from collective_ai.runtime.forecasting.forecast import VALUE_MAX
from collective_ai.runtime.times import DAY_SECONDS

#: Six hours of readings that come every ten seconds, each in a bin of its own.
BINS_MAX = 2160
#: Every reading scans the bins within the slack, so their number is bounded.
SLACK_BINS_MAX = 16
RECENT_BINS = 2 * SLACK_BINS_MAX + 2
LAGS_MAX = 8
#: No stable process of that order has a larger weight: they are bounded by binomial coefficients.
WEIGHT_MAX = 70
PERIOD_SECONDS_MIN = 1e-3
#: A cycle that slips by this share of itself each day averages out of the daily profile.
CYCLE_SLIP_MIN = 0.05
#: The level moves over about a hundred readings, which leaves faster change to the weights.
LEVEL_RATE = 0.01
#: A template is a job's if it rests, within this share of its height, for this share of its cycle.
REST_HEIGHT_SHARE = 0.1
REST_SHARE_MIN = 0.75
#: After a missing run, this many must come before another is missed.
PROBATION_RUNS = 8

LEARNED = np.dtype(
    [
        ("period_seconds", "f8"),
        ("origin", "f8"),  # a time at which bin 0 begins
        ("center", "f8"),  # the template is stored as offsets from this, to keep its precision
        ("height", "f8"),  # the largest of those offsets
        ("level", "f8"),
        ("loss", "f8"),  # recent mean absolute error: its own, and the online forecast's
        ("online_loss", "f8"),
        ("bin", "i8"),  # of the latest reading, counted from the origin
        ("weights", "f8", LAGS_MAX),
        ("residuals", "f8", LAGS_MAX),
        ("readings", "u4"),
        ("excess", "f4"),  # how far the job's present run lies from the template
        ("highs", "f4", RECENT_BINS),  # of the readings in the latest bins, net of the level
        ("lows", "f4", RECENT_BINS),
        ("bins", "u2"),
        ("penalty", "u1"),  # grows when the online model is right and the template wrong
        ("probation", "u1"),  # runs that must come before a missing one is reported again
        ("slack_bins", "u1"),  # how early or late the template's features may come
        ("on_local_time", "?"),
        ("is_job", "?"),
        ("is_skipping", "?"),  # the run that is now due has failed to come
        (
            "rides_season",
            "?",
        ),  # its period does not divide the day: the profile adds to it
        ("template", "f4", BINS_MAX),
    ],
    align=True,
)


def learned_model(
    *,
    template: Sequence[float] | NDArray[np.float64] = (0.0,),
    period_seconds: float = 1.0,
    origin: float = 0.0,
    on_local_time: bool = False,
    slack_bins: int = 0,
    skips_runs: bool = False,
    weights: Sequence[float] | NDArray[np.float64] = (),
) -> NDArray[np.void]:
    """Check a model's parts and pack them as an array of one `LEARNED` record."""
    cycle, lags = np.asarray(template, np.float64), np.asarray(weights, np.float64)
    if cycle.ndim != 1 or not 1 <= len(cycle) <= BINS_MAX:
        raise ValueError(f"a template needs 1 to {BINS_MAX} bins")
    if lags.ndim != 1 or len(lags) > LAGS_MAX or (np.abs(lags) > WEIGHT_MAX).any():
        raise ValueError(f"a model takes at most {LAGS_MAX} weights, each within ±{WEIGHT_MAX}")
    if not 0 <= slack_bins <= SLACK_BINS_MAX:
        raise ValueError(f"slack_bins must be 0 to {SLACK_BINS_MAX}, not {slack_bins}")
    if not (np.abs(np.r_[cycle, lags, period_seconds, origin]) <= VALUE_MAX).all():
        raise ValueError(f"a model's numbers must be finite and within {VALUE_MAX:g}")
    if period_seconds < PERIOD_SECONDS_MIN:
        raise ValueError(f"period_seconds must be at least {PERIOD_SECONDS_MIN}")
    model = np.zeros(1, LEARNED)
    model["period_seconds"], model["origin"] = period_seconds, origin
    model["on_local_time"], model["slack_bins"] = on_local_time, slack_bins
    model["probation"] = PROBATION_RUNS * bool(skips_runs)
    model["bins"], model["center"] = len(cycle), np.median(cycle)
    model["template"][0, : len(cycle)] = cycle - model["center"]
    model["height"] = np.abs(model["template"]).max()
    rests = np.abs(model["template"][0, : len(cycle)]) < REST_HEIGHT_SHARE * model["height"]
    model["is_job"] = rests.mean() >= REST_SHARE_MIN
    cycles_a_day = DAY_SECONDS / period_seconds
    is_off_calendar = cycles_a_day > 1 and abs(cycles_a_day - round(cycles_a_day)) > CYCLE_SLIP_MIN
    model["rides_season"] = len(cycle) > 1 and is_off_calendar
    model["weights"][0, : len(lags)] = lags
    return model
