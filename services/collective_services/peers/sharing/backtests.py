"""Backtests that become evidence, and the shapes that become offers."""

from dataclasses import replace

import numpy as np
import orjson

from collective_ai.families import Model, Readings
from collective_ai.runtime.arrays import Floats, Mask
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.learner.jobs import Job
from collective_services.learner.refit.backtest import forecasts_of
from collective_services.learner.refit.borrowing import ModelTrial, seasonal_shape, try_model
from collective_services.learner.refit.refitter import period_of
from collective_services.peers.protocol.records import EXCUSED, TEXT_CHARACTERS_MAX, BacktestResult

# A shape from a single cycle would be the readings themselves.
CYCLES_MIN = 2
SELF_TEST_SECONDS = 3 * DAY_SECONDS
SHAPE_DECIMALS = 3  # in standard deviations
# Slack widens the band, so it must not cost more error than this.
SLACK_COST_MAX = 1.25
# A series' first loan stops it from fitting its own daily cycle, and forecasts days that
# it has not seen. That risk is worth taking only for a large gain and a close fit.
FIRST_GAIN_MIN, FIRST_EXPLAINED_MIN = 0.3, 0.7


def evaluate_offer(readings: Readings, offered: str, has_borrowed: bool) -> Job[BacktestResult]:
    """Does the model beat the online forecaster alone?

    Evidence does not depend on what the checker has learned itself, or a site with years of
    history would fail every model that a new site needs.
    """
    model = parsed(offered)
    alone = _without_forecasts(readings)
    trial = yield from backtest(alone, model, None)
    if trial.choice and trial.outcome != "FAIL" and model.get("slack_bins"):
        tight = (yield from try_model(alone, model | {"slack_bins": 0}, None)).choice
        if tight and trial.choice.error > SLACK_COST_MAX * tight.error:
            trial = ModelTrial("FAIL", "its band is wider than the readings need", trial.choice)
    elif trial.choice and trial.outcome == "FAIL":
        calm = yield from try_model(_without_surprises(alone, has_borrowed), model, None)
        if calm.outcome != "FAIL":
            trial = ModelTrial(
                "UNKNOWN", "it missed only what the local model missed", trial.choice
            )
    figures = {"readings": len(readings)} | _errors(trial)
    if trial.outcome == "FAIL" and trial.choice:  # It is well formed, and may suit its own series.
        figures |= EXCUSED
    reason = trial.reason[:TEXT_CHARACTERS_MAX]
    return BacktestResult(verdict=trial.outcome, reason=reason, figures=figures)


def backtest(readings: Readings, foreign: Model, active: Model | None) -> Job[ModelTrial]:
    """A peer's model may hold any JSON, such as numbers in quotes."""
    try:
        return (yield from try_model(readings, foreign, active))
    except (TypeError, ValueError) as error:
        return ModelTrial("FAIL", f"the model is malformed: {error}")


def gain_from(readings: Readings, offered: str, active: Model | None, is_first: bool) -> Job[float]:
    """By what share a loan would lower the error. Zero until a cycle or a day has been seen.

    A few hours fit many shapes by chance, and a scale taken from them can be wild.
    """
    trial = yield from backtest(readings, parsed(offered), active)
    if trial.outcome != "PASS" or trial.choice is None:
        return 0.0
    is_clear = trial.choice.gain > FIRST_GAIN_MIN and trial.explained >= FIRST_EXPLAINED_MIN
    if is_first and not is_clear:
        return 0.0
    has_seen_enough = readings.span_seconds >= min(period_of(trial.choice.model) or 0, DAY_SECONDS)
    return trial.choice.gain if has_seen_enough else 0.0


def parsed(offered: str) -> Model:
    """Anything but a JSON object becomes a model that fails as malformed."""
    try:
        model = orjson.loads(offered)
    except orjson.JSONDecodeError:
        model = None
    return model if isinstance(model, dict) else {"template": [np.nan]}


def shape_to_offer(readings: Readings, active: Model | None) -> Job[Model | None]:
    """The longest cycle that the series has been through twice.

    An offer is a claim, so there is none unless the same fit on all but the latest readings
    passes the backtest that a borrower would run on those.
    """
    latest = readings.latest(min(SELF_TEST_SECONDS, readings.span_seconds / 3))
    earlier = yield from seasonal_shape(readings[: -len(latest)], active)
    if earlier is None:
        return None
    if (yield from try_model(_without_forecasts(latest), earlier, None)).outcome != "PASS":
        return None
    if readings.span_seconds < CYCLES_MIN * WEEK_SECONDS:
        readings = readings.latest(WEEK_SECONDS - DAY_SECONDS)
    for shape in ((yield from seasonal_shape(readings, active)), active):
        if CYCLES_MIN * (period_of(shape) or np.inf) <= readings.span_seconds:
            return shape
    return None


def standardised(model: Model) -> str | None:
    """A borrower rescales a shape anyway, so the series' level and size are not disclosed."""
    template = np.asarray(model.get("template", [0.0]), np.float64)
    if not template.std():
        return None
    shape = ((template - template.mean()) / template.std()).round(SHAPE_DECIMALS)
    return orjson.dumps(model | {"template": shape.tolist()}).decode()


def _without_forecasts(readings: Readings) -> Readings:
    """With no record of forecasts, a backtest's incumbent is a fresh online forecaster."""
    return replace(readings, predicted=np.full(len(readings), np.nan))


def _errors(trial: ModelTrial) -> dict[str, float]:
    choice = trial.choice
    errors = {"error": choice.error, "error_alone": choice.incumbent_error} if choice else {}
    return {name: error for name, error in errors.items() if np.isfinite(error)}


def _without_surprises(readings: Readings, has_borrowed: bool) -> Readings:
    """Without the readings that surprised the local model.

    If that model is borrowed, its own misses are no excuse: the online forecaster must miss too.
    """
    surprising = _far_outside(readings.values, readings.lower, readings.upper)
    if has_borrowed:
        online = forecasts_of(readings, None)
        surprising &= _far_outside(readings.values, online["lower"], online["upper"])
    columns = ("ts", "local_ts", "values", "predicted", "lower", "upper")
    return replace(readings, **{name: getattr(readings, name)[~surprising] for name in columns})


def _far_outside(values: Floats, lower: Floats, upper: Floats) -> Mask:
    return np.greater(np.maximum(lower - values, values - upper), upper - lower)
