"""What one row of the log did to a series' predictions, as outcomes and gaps."""

from functools import lru_cache

from collective_ai.core.open_predictions import OpenPrediction
from collective_ai.core.outcome import Outcome, OutcomeKind, judge, may_page, outcome_of
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import FRESH, RATE, Nature, RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import Gap, OutcomesEvent, Value, finite
from collective_ai.runtime.times import iso
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport

#: An event must fit in one entry of the results log, even if each outcome has the largest context
#: and is repeated in a gap.
OUTCOMES_PER_EVENT = 32

_iso = lru_cache(maxsize=1024)(iso)  # Many predictions share their times.


class Outcomes:
    """Collects them for one report."""

    def __init__(self, report: SeriesReport) -> None:
        self.report = report
        self.has_mismatch = False  # one that may page
        self._room, self._event_type = split_name(report.name)
        self._outcomes: list[Outcome] = []
        self._quiet_gaps: dict[int, Gap] = {}  # by the index of the outcome
        self._band_width = 0.0

    def judge(
        self, predictions: list[OpenPrediction], actual: Value, tolerance: float, forecast: Record
    ) -> None:
        shown, expected = _shown(actual), None
        if self.report.readings_seen > 1 and _is_comparable(forecast):
            expected = finite(forecast["predicted"])
            self._band_width = finite(forecast["upper"] - forecast["lower"]) or 0.0
        for each in predictions:
            is_hit, delta = judge(each, actual, tolerance)
            outcome = self._add(each, self.report.time, "hit" if is_hit else "miss", shown, delta)
            outcome["forecast"] = None if expected is None else each.get("forecast", expected)
            if not is_hit:
                self._add_mismatch(each, delta, shown)

    def invalid(self, predictions: list[OpenPrediction], as_sent: Value) -> None:
        """It is not what was predicted, so it is a gap. It says nothing of a predictor's skill."""
        for each in predictions:
            outcome = self._add(each, self.report.time, "unanswered", _shown(as_sent))
            outcome["reason"] = "the reading was not valid"
            self._add_mismatch(each, 1.0, _shown(as_sent))

    def unanswered(self, prediction: OpenPrediction, reason: str, is_gap: bool) -> None:
        """A probability promises no reading, so without one it is never a gap."""
        time = prediction.get("due", prediction["until"])
        self._add(prediction, time, "unanswered")["reason"] = reason
        if is_gap and "probability" not in prediction:
            self._add_gap(
                prediction, GapDetails("silent", 1.0, prediction["confidence"], time=time)
            )

    def close(self) -> int:
        """Add the events to the report. Returns how many gaps they hold."""
        report, gaps = self.report, self._quiet_gaps
        for start in range(0, len(self._outcomes), OUTCOMES_PER_EVENT):
            end = start + OUTCOMES_PER_EVENT
            event = _event(report.position, report.time, report.arrival, self._outcomes[start:end])
            event["gaps"] = [gaps[at] for at in range(start, end) if at in gaps] if gaps else []
            event["band_width"] = self._band_width
            report.add(event)
        return len(gaps)

    def _add(
        self,
        prediction: OpenPrediction,
        time: float,
        kind: OutcomeKind,
        actual: Value = None,
        delta: float | None = None,
    ) -> Outcome:
        prediction["is_answered"] = True
        outcome = outcome_of(
            prediction, self._room, self._event_type, _iso(time), kind, actual, delta
        )
        self._outcomes.append(_with_iso_due(outcome))
        return outcome

    def _add_mismatch(self, prediction: OpenPrediction, delta: float, actual: Value) -> None:
        self._add_gap(prediction, GapDetails("mismatch", delta, prediction["confidence"], actual))
        self.has_mismatch |= may_page(prediction)

    def _add_gap(self, prediction: OpenPrediction, details: GapDetails) -> None:
        """To the outcome that was added last. A curve that asks not to page floods no stream."""
        if "in_curve" in prediction and prediction.get("page") is False:
            return
        details = details._replace(requested=True, prediction=prediction)
        if prediction.get("probability", 1.0) >= 0.5:  # Otherwise anything else was expected.
            details = details._replace(
                predicted=prediction["predicted_value"],
                lower=prediction.get("lower"),
                upper=prediction.get("upper"),
            )
        if may_page(prediction):
            gap = self.report.gap(Condition.MISPREDICTED, details)
        elif gap := self.report.gap_without_condition(details):
            self._quiet_gaps[len(self._outcomes) - 1] = gap
        self._outcomes[-1]["gap_id"] = gap["gap_id"] if gap else None


def refusal(prediction: OpenPrediction, frame: Frame, reason: str) -> OutcomesEvent:
    """`frame` is the prediction's row."""
    time = float(frame.ts[0])
    outcome = outcome_of(prediction, *split_name(frame.name(0)), iso(time), "refused")
    outcome["reason"] = reason
    return _event(int(frame.position[0]), time, float(frame.arrival[0]), [_with_iso_due(outcome)])


def _event(position: int, time: float, arrival: float, outcomes: list[Outcome]) -> OutcomesEvent:
    return {
        "type": "outcomes",
        "position": position,
        "time": time,
        "arrival": arrival,
        "outcomes": outcomes,
        "gaps": [],
        "band_width": 0.0,
    }


def _shown(value: Value) -> Value:
    return finite(value) if isinstance(value, float) else value


def _with_iso_due(outcome: Outcome) -> Outcome:
    if outcome["due"] is not None:
        outcome["due"] = _iso(outcome["due"])
    return outcome


def _is_comparable(forecast: Record) -> bool:
    """Whether the forecast is of the value as sent, and was made before the reading."""
    is_judged = int(forecast["status"]) == RowStatus.JUDGED
    is_angle = int(forecast["nature"]) == Nature.ANGLE
    return is_judged and not is_angle and not int(forecast["flags"]) & (RATE | FRESH)
