"""One refit: every family at every suspected period, against the forecasts really made."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import orjson

from collective_ai.families import Family, Model, Readings
from collective_ai.runtime.forecasting.learned import learned_model
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.learner.jobs import Job, WorkDone
from collective_services.learner.refit.backtest import HELD_OUT_MAX, ModelBacktest
from collective_services.learner.refit.candidates import (
    GAIN_MIN,
    GAIN_MIN_FOR_SCHEDULED_JOB,
    candidate_periods,
    is_about,
    weekly_candidate,
)

log = logging.getLogger(__name__)

READINGS_MIN = 24
_LONG_WARM_UP = 8192
_HELD_OUT_WITH_PERIOD, _HELD_OUT = 256, 512
_WORK_TO_SEARCH, _WORK_TO_FIT, _WORK_PER_READING = 250.0, 300.0, 0.02


@dataclass(frozen=True)
class ScoredModel:
    family: str
    model: Model
    error: float
    incumbent_error: float
    held_out: int

    @property
    def gain(self) -> float:
        return 1 - self.error / self.incumbent_error if self.incumbent_error else 0.0


def period_of(model: Model | None) -> float | None:
    return model.get("period_seconds") if model else None


def compare_with_incumbent(
    test: ModelBacktest, family: str, model: Model, active: Model | None
) -> Job[ScoredModel]:
    """The incumbent's error is the lower of its record and of its own run in the same backtest.

    The record may predate the active model, and a backtest starts afresh: neither alone is fair.
    """
    choice = ScoredModel(family, model, test.error_of(model), test.recorded_error, test.held_out)
    yield WorkDone(test.work)
    if choice.error < choice.incumbent_error:
        choice = replace(choice, incumbent_error=min(choice.incumbent_error, test.error_of(active)))
        yield WorkDone(test.work)
    return choice


class Refitter:
    def __init__(
        self, families: Mapping[str, Family], totals: Counter[str], calendar_gain_min: float
    ) -> None:
        self._calendar_gain_min = calendar_gain_min
        self._families, self._totals = families, totals
        self._failed: set[str] = set()

    def refit(
        self, readings: Readings, active: Model | None, whole: Job[Readings | None] | None = None
    ) -> Job[ScoredModel | None]:
        """The model that beats the incumbent by most, fitted anew on all the readings.

        If `readings` are only the latest, `whole` reads all: a daily pattern needs its weekends.
        """
        gains_min = candidate_periods(readings, period_of(active), self._calendar_gain_min)
        yield WorkDone(_WORK_TO_SEARCH + _WORK_PER_READING * len(readings))
        if DAY_SECONDS in gains_min:
            readings = (whole and (yield from whole)) or readings
            gains_min |= weekly_candidate(readings, self._calendar_gain_min)
        best = (yield from _without_model(readings, active)) if active else None
        # Keep a borrowed cycle: it covers days that this history, and so any backtest, lacks.
        if readings.span_seconds < 2 * (period_of(active) or 0.0):
            return best
        best_period = None
        for period, gain_min in [*gains_min.items(), (None, GAIN_MIN)]:
            gain_min = max(gain_min, best.gain if best else 0.0)
            if choice := (yield from self._best_at(period, gain_min, readings, active)):
                best, best_period = choice, period
        if best is None or not best.model:
            return best
        model = yield from self._fitted(best.family, readings, best_period)
        return replace(best, model=_with_slack_of(active, model)) if model else best

    def _best_at(
        self, period: float | None, gain_min: float, readings: Readings, active: Model | None
    ) -> Job[ScoredModel | None]:
        test = ModelBacktest(readings, _held_out(readings, period, period_of(active)))
        training, best = test.training, None
        if len(training) < READINGS_MIN // 2 or training.span_seconds < (period or 0.0):
            return None
        for family in self._families:
            if model := (yield from self._fitted(family, training, period)):
                choice = yield from compare_with_incumbent(
                    test, family, _with_slack_of(active, model), active
                )
                if choice.gain > gain_min and not (
                    active and (yield from _is_no_better_than_online(test, choice))
                ):
                    best, gain_min = choice, choice.gain
        return best

    def _fitted(self, family: str, readings: Readings, period: float | None) -> Job[Model | None]:
        """A family may be a user's code, so nothing that it does may stop the learner."""
        try:
            if not (model := self._families[family](readings, period)):
                return None
            plain: Model = orjson.loads(orjson.dumps(model, option=orjson.OPT_SERIALIZE_NUMPY))
            learned_model(**plain)
        except Exception:
            self._totals["family_failed"] += 1
            if family not in self._failed:
                log.exception("the family %s failed; further failures are only counted", family)
            self._failed.add(family)
            return None
        yield WorkDone(_WORK_TO_FIT + _WORK_PER_READING * len(readings))
        return plain


def _held_out(readings: Readings, period: float | None, active_period: float | None) -> int:
    """A whole cycle of both the candidate and the incumbent, where history allows."""
    seconds = max(period or 0.0, active_period or 0.0)
    if period == DAY_SECONDS:
        # Days may differ, so hold out up to a week, leaving three days to fit on.
        seconds = max(seconds, min(readings.span_seconds - 3 * DAY_SECONDS, WEEK_SECONDS))
    elif period == WEEK_SECONDS:
        seconds = min(seconds, readings.span_seconds - period - readings.cadence_seconds)
    least = min(len(readings) // 4, _HELD_OUT_WITH_PERIOD if period else _HELD_OUT)
    return min(max(len(readings.latest(seconds)), least), HELD_OUT_MAX)


def _with_slack_of(active: Model | None, model: Model) -> Model:
    """A job that has been early or late keeps its slack, though its last few runs were on time."""
    if active and is_about(period_of(model), period_of(active)):
        return {"slack_bins": active.get("slack_bins", 0)} | model
    return model


def _is_no_better_than_online(test: ModelBacktest, choice: ScoredModel) -> Job[bool]:
    """True if the choice beats the active model, but not the online forecaster alone."""
    yield WorkDone(test.work)
    return choice.error > (1 - GAIN_MIN_FOR_SCHEDULED_JOB) * test.error_of(None)


def _without_model(readings: Readings, active: Model) -> Job[ScoredModel | None]:
    """The empty model, if the online one alone would have done better for two cycles running."""
    cycle = len(readings.latest(period_of(active) or 0.0))
    held_out = min(max(cycle, _HELD_OUT_WITH_PERIOD), HELD_OUT_MAX, len(readings) // 3)
    choices = []
    for until in (readings, readings[:-held_out]):
        # The online model needs days of readings to show what it can do.
        test = ModelBacktest(until, held_out, warm_up=_LONG_WARM_UP)
        choices.append((yield from compare_with_incumbent(test, "online", {}, active)))
        if choices[-1].gain <= 0:
            return None
    return choices[0]
