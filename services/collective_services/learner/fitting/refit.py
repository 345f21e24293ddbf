"""One refit: every family at every suspected period, against the forecasts really made."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import orjson

from collective_ai.families import Family, Model, Readings
from collective_ai.models.learned import PERIOD_SECONDS_MIN, learned_model
from collective_services.learner.fitting.backtest import HELD_OUT_MAX, Backtest
from collective_services.learner.fitting.periods import (
    DAY_SECONDS,
    WEEK_SECONDS,
    periods_of_errors,
    recurring_jumps,
)
from collective_services.learner.jobs import Job, Worked

log = logging.getLogger(__name__)

READINGS_MIN = 24
# The share by which a model must lower the error. A job's spikes are rare, so foreseeing them
# gains little, and they have proved their period already.
_GAIN_MIN_FOR_JOB, _GAIN_MIN_TO_RENEW, _GAIN_MIN = 0.04, 0.15, 0.25
# How long a daily job lasts. Longer is the working day, which the online model learns. Shorter is
# a blip, and public labelled sets call one a fault even if it comes daily.
_JOB_SECONDS_MIN, _JOB_SECONDS_MAX = 300.0, 4 * 3600.0
_SAME_PERIOD_SHARE = 0.02
_LONG_WARM_UP = 8192
_HELD_OUT_WITH_PERIOD, _HELD_OUT = 256, 512
_WORK_TO_SEARCH, _WORK_TO_FIT, _WORK_PER_READING = 250.0, 300.0, 0.02


@dataclass(frozen=True)
class Choice:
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


def contest(test: Backtest, family: str, model: Model, active: Model | None) -> Job[Choice]:
    """The incumbent's error is the lower of its record and of its own run in the same backtest.

    The record may predate the active model, and a backtest starts afresh: neither alone is fair.
    """
    choice = Choice(family, model, test.error_of(model), test.recorded_error, test.held_out)
    yield Worked(test.work)
    if choice.error < choice.incumbent_error:
        choice = replace(choice, incumbent_error=min(choice.incumbent_error, test.error_of(active)))
        yield Worked(test.work)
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
    ) -> Job[Choice | None]:
        """The model that beats the incumbent by most, fitted anew on all the readings.

        If `readings` are only the latest, `whole` reads all: a daily pattern needs its weekends.
        """
        gains_min = yield from self._gains_needed(readings, active)
        if DAY_SECONDS in gains_min and whole:
            readings = (yield from whole) or readings
        if DAY_SECONDS in gains_min and readings.span_seconds > WEEK_SECONDS:
            # With two weeks seen, one odd day is no longer all that is known of its weekday.
            proven = readings.span_seconds > 2 * WEEK_SECONDS
            gains_min[WEEK_SECONDS] = self._calendar_gain_min / (3 if proven else 1)
        best = (yield from _without_model(readings, active)) if active else None
        # A borrowed cycle knows of days that the series has not seen, and no backtest can say so.
        if readings.span_seconds < 2 * (period_of(active) or 0.0):
            return best
        best_period = None
        for period, gain_min in gains_min.items():
            gain_min = max(gain_min, best.gain if best else 0.0)
            if choice := (yield from self._best_at(period, gain_min, readings, active)):
                best, best_period = choice, period
        if best is None or not best.model:
            return best
        model = yield from self._fitted(best.family, readings, best_period)
        return replace(best, model=_with_slack_of(active, model)) if model else best

    def _gains_needed(
        self, readings: Readings, active: Model | None
    ) -> Job[dict[float | None, float]]:
        """The periods to try, None among them, and the margin by which each must win."""
        jumps = recurring_jumps(readings)
        # Jumps measure a period better than correlation does.
        gains: dict[float | None, float] = {
            period: _GAIN_MIN if period % DAY_SECONDS else self._calendar_gain_min
            for period in periods_of_errors(readings)
            if period >= PERIOD_SECONDS_MIN and not (jumps and _is_about(period, jumps[0]))
        }
        if jumps and (period := jumps.period_seconds) >= PERIOD_SECONDS_MIN:
            is_job = (
                period % DAY_SECONDS
                or _JOB_SECONDS_MIN <= jumps.duration_seconds <= _JOB_SECONDS_MAX
            )
            gains[period] = _GAIN_MIN_FOR_JOB if is_job else self._calendar_gain_min
        yield Worked(_WORK_TO_SEARCH + _WORK_PER_READING * len(readings))
        if own := period_of(active):
            multiples = [
                p for p in gains if p and p > 1.5 * own and _is_about(p, round(p / own) * own)
            ]
            gains |= {p: max(gains[p], _GAIN_MIN) for p in multiples} | {own: _GAIN_MIN_TO_RENEW}
        return gains | {None: _GAIN_MIN}

    def _best_at(
        self, period: float | None, gain_min: float, readings: Readings, active: Model | None
    ) -> Job[Choice | None]:
        longest = max(period or 0.0, period_of(active) or 0.0)
        if period == DAY_SECONDS:
            # Days may differ, so as much of a week is held out as leaves three to fit on.
            longest = max(longest, min(readings.span_seconds - 3 * DAY_SECONDS, WEEK_SECONDS))
        elif period == WEEK_SECONDS:
            longest = min(longest, readings.span_seconds - period - readings.cadence_seconds)
        least = min(len(readings) // 4, _HELD_OUT_WITH_PERIOD if period else _HELD_OUT)
        test = Backtest(readings, min(max(len(readings.latest(longest)), least), HELD_OUT_MAX))
        training, best = test.training, None
        if len(training) < READINGS_MIN // 2 or training.span_seconds < (period or 0.0):
            return None
        for family in self._families:
            if model := (yield from self._fitted(family, training, period)):
                choice = yield from contest(test, family, _with_slack_of(active, model), active)
                if choice.gain > gain_min and not (active and (yield from _is_idle(test, choice))):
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
        yield Worked(_WORK_TO_FIT + _WORK_PER_READING * len(readings))
        return plain


def _is_about(period: float | None, other: float | None) -> bool:
    return bool(period and other and abs(period - other) <= _SAME_PERIOD_SHARE * other)


def _with_slack_of(active: Model | None, model: Model) -> Model:
    """A job that has been early or late keeps its slack, though its last few runs were on time."""
    if active and _is_about(period_of(model), period_of(active)):
        return {"slack_bins": active.get("slack_bins", 0)} | model
    return model


def _is_idle(test: Backtest, choice: Choice) -> Job[bool]:
    """Whether it only beats a model that has gone bad, as no model at all would."""
    yield Worked(test.work)
    return choice.error > (1 - _GAIN_MIN_FOR_JOB) * test.error_of(None)


def _without_model(readings: Readings, active: Model) -> Job[Choice | None]:
    """The empty model, if the online one alone would have done better for two cycles running."""
    cycle = len(readings.latest(period_of(active) or 0.0))
    held_out = min(max(cycle, _HELD_OUT_WITH_PERIOD), HELD_OUT_MAX, len(readings) // 3)
    choices = []
    for until in (readings, readings[:-held_out]):
        # The online model needs days of readings to show what it can do.
        test = Backtest(until, held_out, warm_up=_LONG_WARM_UP)
        choices.append((yield from contest(test, "online", {}, active)))
        if choices[-1].gain <= 0:
            return None
    return choices[0]
