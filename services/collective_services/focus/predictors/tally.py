"""Sums over one predictor's outcomes, from which every score follows. Tallies add up."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, Self

from collective_ai.core.compare import SCALE_MIN
from collective_ai.core.outcome import Outcome

#: Calibration is shown for the ranges of confidence between these.
CONFIDENCE_EDGES = (0.5, 0.7, 0.85, 0.95)
#: Errors are measured in widths of the built-in band. One wild reading counts as at most this many.
ERROR_WIDTHS_MAX = 4.0
#: Trust follows about the last 500 outcomes in a room.
FADE = 0.998
#: An interval's score divides by the chance of a miss, which a confidence of 1 puts at 0.
MISS_CHANCE_MIN = 0.001
#: Sums of such terms stay finite, as JSON needs.
TERM_MAX = 1e100


def _by_confidence() -> list[float]:
    return [0] * (len(CONFIDENCE_EDGES) + 1)


@dataclass(slots=True)
class Tally:
    unanswered: int = 0
    brier: float = 0.0
    intervals: int = 0
    interval_score: float = 0.0
    probabilities: int = 0
    happened: int = 0
    numbers: int = 0  # outcomes with an error: of numbers, and of probabilities
    error: float = 0.0  # predicted less actual
    relative_error: float = 0.0
    loss: float = 0.0  # this and the next are over the outcomes that have a baseline
    baseline_loss: float = 0.0
    recent_count: float = 0.0  # this and the next two fade
    recent_merit: float = 0.0  # an outcome's is 1 at best, and a half if no better than a guess
    recent_overclaim: float = 0.0  # confidence less hits
    settled: list[float] = field(default_factory=_by_confidence)
    hits: list[float] = field(default_factory=_by_confidence)
    confidence: list[float] = field(default_factory=_by_confidence)

    @classmethod
    def total(cls, tallies: Sequence[Self]) -> Self:
        if len(tallies) == 1:
            return tallies[0]
        sums: list[Any] = [
            list(map(sum, zip(*column, strict=True)))
            if isinstance(column[0], list)
            else sum(column)
            for column in zip(*map(as_row, tallies), strict=True)
        ]
        return cls(*sums)

    @property
    def is_consistent(self) -> bool:
        """Whether scores can be computed from it, as from any that `add` has made."""
        ranges = self.settled, self.hits, self.confidence
        return (
            all(len(each) == len(CONFIDENCE_EDGES) + 1 and min(each) >= 0 for each in ranges)
            and all(each % 1 == 0 for each in self.settled)
            and min(self.probabilities, self.recent_count) >= 0
            and self.recent_count <= sum(self.settled)
        )

    def add(self, outcome: Outcome, band_width: float) -> None:
        if (is_hit := outcome["hit"]) is None:
            self.unanswered += 1
            return
        if (probability := outcome["probability"]) is None:
            confidence = outcome["confidence"]
            merit, overclaim = self._add_value(outcome, is_hit, band_width), confidence - is_hit
        else:  # Its Brier score already has the cost of overconfidence.
            confidence = max(probability, 1 - probability)
            merit, overclaim = self._add_probability(probability, is_hit), 0.0
        at = bisect_right(CONFIDENCE_EDGES, confidence)
        self.settled[at] += 1
        self.hits[at] += is_hit
        self.confidence[at] += confidence
        self.brier += (confidence - is_hit) ** 2
        self.recent_count = FADE * self.recent_count + 1
        self.recent_merit = FADE * self.recent_merit + merit
        self.recent_overclaim = FADE * self.recent_overclaim + overclaim

    def _add_probability(self, probability: float, is_hit: bool) -> float:
        """The built-in model gives no probabilities, so the baseline is the rate so far."""
        happened = is_hit == (probability >= 0.5)
        error, base_rate = probability - happened, (self.happened + 1) / (self.probabilities + 2)
        self.probabilities += 1
        self.happened += happened
        self._add_error(error, error)
        self.loss += error**2
        self.baseline_loss += (base_rate - happened) ** 2
        return 1 - 2 * error**2

    def _add_value(self, outcome: Outcome, is_hit: bool, band_width: float) -> float:
        """Half of the merit is for the hit and half for accuracy, which a wide tolerance lacks."""
        predicted, actual, lower = outcome["predicted"], outcome["actual"], outcome["lower"]
        if type(actual) is not float:
            return is_hit
        if lower is not None and (upper := outcome["upper"]) is not None:
            miss_chance = max(1 - outcome["confidence"], MISS_CHANCE_MIN)
            outside = max(lower - actual, actual - upper, 0.0)
            self.intervals += 1
            self.interval_score += min(upper - lower + 2 * outside / miss_chance, TERM_MAX)
        if type(predicted) not in (float, int):
            return is_hit
        error = max(-TERM_MAX, min(predicted - actual, TERM_MAX))
        self._add_error(error, error / max(abs(predicted), abs(actual), SCALE_MIN))
        if (forecast := outcome["forecast"]) is None:
            return is_hit
        own, baseline = abs(error), min(abs(forecast - actual), TERM_MAX)
        if not own + baseline:
            return is_hit
        scale = max(band_width, own / ERROR_WIDTHS_MAX, baseline / ERROR_WIDTHS_MAX, 1 / TERM_MAX)
        self.loss += own / scale
        self.baseline_loss += baseline / scale
        return (is_hit + baseline / (own + baseline)) / 2

    def _add_error(self, error: float, relative_error: float) -> None:
        self.numbers += 1
        self.error += error
        self.relative_error += relative_error


as_row = attrgetter(*(each.name for each in fields(Tally)))
