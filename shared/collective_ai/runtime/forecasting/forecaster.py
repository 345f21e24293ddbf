"""The online forecaster: each reading is predicted from earlier ones, then learned from.

A series is one `FORECASTER` record, and a record of zeros is a new series. Its parts are the
seasonal profiles (`seasons`), the forecasts made from them (`experts`) and the band (`band`).
All are offsets from an origin that moves with steady growth (`growth`). A series may also have
a learned model (`learned`), which `model_selection` weighs against them.
"""

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_ai.runtime.forecasting import (
    band,
    experts,
    first_readings,
    growth,
    model_selection,
    seasons,
)
from collective_ai.runtime.forecasting.forecast import NO_PROFILE, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.forecasting.status import AT_BOUND, COUNT, HINDCAST, WRAPPED
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.prefetch import offset_of, prefetch_ahead

FORECASTER = np.dtype(
    [
        ("origin", "f8"),  # the first readings' median, plus the trend since
        ("ts", "f8"),  # of the latest reading
        ("readings", "f8"),
        ("profile", "f4"),  # at the latest reading, if there was one
        ("had_profile", "?"),
        ("first_readings", first_readings.FIRST_READINGS),
        ("experts", experts.EXPERTS),
        ("band", band.BAND),
        ("growth", growth.GROWTH),
        ("seasons", seasons.SEASONS),
    ],
    align=True,
)
#: An ordinary reading touches only so much of it.
HOT_BYTES = offset_of(FORECASTER, "seasons", "day_means")
#: Half of a 99% band, in standard deviations of Gaussian noise.
BAND_SIGMAS = 2.58
#: A trend is extended with a band of this share of its move, since growth seldom keeps its rate.
TREND_DOUBT_SHARE = 0.25
#: A lone reading this many half-bands out is a glitch, and is kept out of the profiles.
GLITCH_BANDS = 64.0
#: Work that is scheduled on the hour or half hour starts and ends up to a quarter of an hour early
#: or late. That is allowed for where readings are frequent enough for the next one to tell.
SLACK_CADENCE_MAX = 600.0
#: Such a step spans at least this many half-bands. It may be this many times the profile's, which
#: early and late days have blurred.
STEP_BANDS, STEP_MULTIPLE = 4.0, 1.25


@borrowing_kernel
def forecast_readings(
    states: Records,
    rows: Ints,
    models: Records,
    model_rows: Ints,
    ts: Floats,
    local_ts: Floats,
    values: Floats,
    forecasts: Records,
) -> None:
    """Forecast each reading whose row is not -1 into `forecasts`, and learn from it.

    `rows` and `model_rows` give each reading's record in `states` and in `models` (-1 for none).
    Values are finite and within `VALUE_MAX`, and no series' time runs backwards. Each forecast
    comes with its `flags`, `cadence` and `floor`; for a count, that is the size of one event.
    A reading that is flagged `HINDCAST` may be from any time, and changes no state.
    """
    for i in range(len(rows)):
        prefetch_ahead(states, rows, i, HOT_BYTES)
        if rows[i] < 0:
            continue
        state, out = states[rows[i]], forecasts[i]
        if out["flags"] & HINDCAST:
            model = models[max(model_rows[i], 0) : model_rows[i] + 1]
            _forecast_ahead(states[rows[i] :], model, ts[i : i + 1], local_ts[i:], forecasts[i:])
            out.observed = values[i]
            continue
        out.observed, out.excused, out.missing = values[i], 0.0, False
        out.confidence = band.confidence(state.band, state.readings)
        if state.readings < first_readings.COUNT:
            _start(state, out)
        else:
            limit = band.outlier_limit(state.band)
            trend_step = _move_origin(state, out, ts[i])
            profile = _predict(state, out, seasons.advance(state.seasons, local_ts[i]))
            if model_rows[i] >= 0:
                models[model_rows[i]].level += trend_step
                if model_selection.template_leads(models[model_rows[i]]) and _trust(state) == 0:
                    out.profile = NO_PROFILE  # It is only a coarser copy of the template.
                model_selection.combine_forecasts(
                    models[model_rows[i]], out, ts[i], local_ts[i], limit
                )
            _learn(state, out, profile, limit)
            if model_rows[i] < 0 or not model_selection.template_leads(models[model_rows[i]]):
                _allow_for_calendar(state, out, local_ts[i])
            out.trend, out.season_step = trend_step, out.season_step + trend_step
        _learn_growth(state, out, ts[i])
        state.ts = ts[i]
        state.readings += 1


@borrowing_kernel
def _start(state: Record, out: Record) -> None:
    """Forecast one of the first readings by the median so far, and start the model from it."""
    first, count = state.first_readings, int(state.readings)
    out.predicted = out.usual = state.origin if count > 0 else out.observed
    width = _half_width(state, out)
    out.lower, out.upper = out.predicted - width, out.predicted + width
    out.profile, out.season_step, out.noise = NO_PROFILE, 0.0, state.band.noise
    first.values[count] = out.observed
    state.origin = first_readings.median(first.values, count + 1, False)
    step = first_readings.median(first.values, count, True)
    band.begin(state.band, step)
    experts.begin(state.experts, out.observed - state.origin, step)


@borrowing_kernel
def _predict(state: Record, out: Record, profile: float) -> float:
    """Write the online forecast, and return the profile that the seasonal experts stand on."""
    known, was_known = not np.isnan(profile), state.had_profile
    trust = _trust(state) if known else 0.0
    out.season_step = trust * (profile - state.profile) if known and was_known else 0.0
    profile = profile if known else 0.0
    state.profile, state.had_profile = profile, known
    if known != was_known:
        experts.restart(state.experts.seasonal, state.experts.plain.fast - profile)
    usual = experts.usual(state.experts, profile, trust)
    out.usual, out.profile = state.origin + usual, profile - usual if known else NO_PROFILE
    out.predicted = state.origin + experts.blend(state.experts, profile, trust)
    width = _half_width(state, out)
    out.lower, out.upper = out.predicted - width, out.predicted + width
    out.noise = state.band.noise
    return profile


@borrowing_kernel
def _half_width(state: Record, out: Record) -> float:
    """The band's, once `out.floor` has been completed for the level that is usual now."""
    _apply_poisson_floor(out)
    return max(band.half_width(state.band), BAND_SIGMAS * out.floor)


@borrowing_kernel
def _apply_poisson_floor(out: Record) -> None:
    if out["flags"] & COUNT:
        out.floor = np.sqrt(out.floor * max(out.usual, out.floor))


@borrowing_kernel
def _move_origin(state: Record, out: Record, ts: float) -> float:
    """Carry the whole model along a usual trend, and return how far."""
    step = 0.0 if out["flags"] & AT_BOUND else growth.usual_slope(state.growth) * (ts - state.ts)
    state.origin += step
    if out["flags"] & WRAPPED:
        experts.move_to_branch(state.experts, out.observed - state.origin)
    return float(step)


@borrowing_kernel
def _learn_growth(state: Record, out: Record, ts: float) -> None:
    had_trend, age_seconds = growth.usual_slope(state.growth) != 0, state.readings * out.cadence
    # Cut like any error that is learned from, or one outlier could end a slow series' trend.
    limit = band.outlier_limit(state.band)
    value = out.predicted + clipped(out.observed - out.predicted, limit)
    growth.learn(state.growth, ts, value, age_seconds, out.upper - out.predicted)
    if growth.usual_slope(state.growth) != 0 and not had_trend:
        moved = seasons.bring_up_to_date(state.seasons, state.growth.slope)
        state.profile += moved
        experts.shift(state.experts.seasonal, -moved)


@borrowing_kernel
def _trust(state: Record) -> float:
    """A profile earns trust by foreseeing changes between hours, or the latest readings' level."""
    return max(np.float64(state.seasons.trust), experts.seasonal_lead(state.experts))


@borrowing_kernel
def _learn(state: Record, out: Record, profile: float, limit: float) -> None:
    value, error = out.observed - state.origin, out.observed - out.predicted
    is_repeat = value == state.experts.plain.last
    band.calibrate(state.band, abs(error - out.excused), state.readings, is_repeat)
    experts.learn(state.experts, value, profile, state.readings, limit)
    is_glitch = abs(out.observed - out.usual) > GLITCH_BANDS * limit
    seasons.learn(state.seasons, out.usual - state.origin if is_glitch else value)


@borrowing_kernel
def _allow_for_calendar(state: Record, out: Record, local_ts: float) -> None:
    """Excuse a scheduled step that is a little early or late, and a first weekend that is idle."""
    tolerance, width = 0.0, out.upper - out.predicted
    if abs(out.observed - out.usual) > width and out.cadence <= SLACK_CADENCE_MAX:
        step = _trust(state) * seasons.nearest_step(state.seasons, local_ts)
        tolerance = STEP_MULTIPLE * step if abs(step) > STEP_BANDS * width else 0.0
    if seasons.is_first_weekend(state.seasons):
        tolerance = state.origin + state.experts.plain.slow - out.usual
    out.excused = min(max(out.observed - out.usual, min(tolerance, 0.0)), max(tolerance, 0.0))


def forecast_ahead(
    state: Records, model: Records, ts: Floats, local_ts: Floats, latest: Records
) -> Records:
    """Forecast one series at future times, changing nothing.

    `state` holds one `FORECASTER` record, `model` one `LEARNED` record or none, and `latest` one
    `FORECAST` with the series' `flags`, `cadence` and `floor`. The band grows as a random walk's
    does, until it is as wide as the series' scatter around its profile, and then with the trend.
    """
    ahead = np.repeat(latest, len(ts))
    _forecast_ahead(state, model, ts, local_ts, ahead)
    return ahead


@borrowing_kernel
def _forecast_ahead(
    states: Records, models: Records, ts: Floats, local_ts: Floats, ahead: Records
) -> None:
    state = states[0]
    trust, noise = _trust(state) if state.had_profile else 0.0, np.float64(state.band.noise)
    plain, seasonal = state.experts.plain, state.experts.seasonal
    spread = plain.spread + trust * (seasonal.spread - plain.spread)
    far_error = max(noise, np.hypot(spread, state.seasons.day.miss))
    for i in range(len(ts)):
        out, profile = ahead[i], seasons.profile_at(state.seasons, local_ts[i])
        trusted = 0.0 if np.isnan(profile) else trust
        profile = 0.0 if np.isnan(profile) else profile
        out.usual = state.origin + experts.usual(state.experts, profile, trusted)
        recent_offset = plain.fast - plain.slow
        recent_offset += trusted * (seasonal.fast - seasonal.slow - recent_offset)
        if len(models) > 0 and model_selection.template_leads(models[0]):
            model = models[0]
            shape = model.template[model_selection.bin_at(model, ts[i], local_ts[i]) % model.bins]
            out.usual, recent_offset = model.center + model.level + shape, 0.0
        steps = max(1.0, abs(ts[i] - state.ts) / out.cadence) if out.cadence > 0 else 1.0
        trend_step = state.growth.slope * (ts[i] - state.ts)
        out.usual += trend_step
        error = min(far_error, noise * np.sqrt(steps))
        # What is left of the recent offset is what the band does not yet have to allow for.
        lasting = np.sqrt(1 - (error / far_error) ** 2) if far_error > 0 else 0.0
        out.observed, out.predicted, out.noise = np.nan, out.usual + lasting * recent_offset, error
        _apply_poisson_floor(out)
        width = max(error * state.band.multiple, BAND_SIGMAS * out.floor)
        width += TREND_DOUBT_SHARE * abs(trend_step)
        out.lower, out.upper = out.predicted - width, out.predicted + width
        out.confidence = band.confidence(state.band, state.readings)
