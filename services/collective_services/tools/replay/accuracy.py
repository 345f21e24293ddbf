"""How good the forecasts were: the band's coverage, and the error beside two naive forecasts."""

from dataclasses import dataclass

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Mask, Records, Rows
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.kernels import kernel
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.times import DAY_SECONDS

# "The same time yesterday" is the newest reading that is a day old, unless it is older than this.
YESTERDAY_SECONDS_MAX = DAY_SECONDS + 3600
# Where a day holds more readings than this (200 MB), that forecast goes unscored.
DAY_READINGS_MAX = 2**23
_JUDGED = RowStatus.JUDGED.value

_PAST = np.dtype([("ts", "f8"), ("value", "f8"), ("row", "i8")])
_SCORE = np.dtype(
    [
        ("readings", "i8"),
        ("last", "f8"),
        ("yesterday", "f8"),
        ("yesterday_ts", "f8"),
        ("scored", "i8"),
        ("in_band", "i8"),
        # Sums of absolute errors. Each naive forecast is set against ours on the same readings.
        ("error", "f8"),
        ("last_error", "f8"),
        ("error_given_yesterday", "f8"),
        ("yesterday_error", "f8"),
    ]
)


@dataclass
class Accuracy:
    """Scores that add up over recordings. Each list holds our error over a naive one, by series."""

    scored: int
    in_band: int
    to_last: list[float]
    to_yesterday: list[float]
    to_better: list[float]

    def __add__(self, other: "Accuracy") -> "Accuracy":
        return Accuracy(*(mine + getattr(other, name) for name, mine in vars(self).items()))

    def figures(self) -> dict[str, float | None]:
        return {
            "band_coverage": self.in_band / self.scored if self.scored else None,
            "error_vs_last_value": _geometric_mean(self.to_last),
            "error_vs_yesterday": _geometric_mean(self.to_yesterday),
            "error_vs_best_naive": _geometric_mean(self.to_better),
        }


class ForecastScorer:
    """Takes the predictor's frames in time order."""

    def __init__(self) -> None:
        self.table = SeriesTable({"score": _SCORE})
        self._day = np.zeros(1, _PAST)  # a ring, whose length is a power of two
        self._ends = np.zeros(2, np.int64)

    def add(self, frame: Frame, rows: Rows, is_labelled: Mask) -> None:
        """`rows` are the frame's in `table`. The band is not meant to hold labelled readings."""
        scores = self.table.columns["score"]
        assert frame.forecasts is not None
        self._grow_ring(len(rows))
        _score(scores, self._day, self._ends, rows, frame.ts, frame.forecasts, is_labelled)

    def _grow_ring(self, count: int) -> None:
        """Doubling by repetition leaves each entry at its index under the wider mask."""
        needed = min(self._ends[1] - self._ends[0] + count + 1, DAY_READINGS_MAX)
        while len(self._day) < needed:
            self._day = np.tile(self._day.view(np.uint8), 2).view(_PAST)

    def accuracy(self) -> Accuracy:
        scores = self.table.columns["score"][: self.table.size]
        with np.errstate(divide="ignore", invalid="ignore"):
            to_last = scores["error"] / scores["last_error"]
            to_yesterday = scores["error_given_yesterday"] / scores["yesterday_error"]
        # A series that a naive forecast gets exactly right, such as a constant, has no ratio.
        ratios = (to_last, to_yesterday, np.fmax(to_last, to_yesterday))
        kept = [ratio[np.isfinite(ratio) & (ratio > 0)].tolist() for ratio in ratios]
        return Accuracy(int(scores["scored"].sum()), int(scores["in_band"].sum()), *kept)


def _geometric_mean(ratios: list[float]) -> float | None:
    return float(np.exp(np.log(ratios).mean())) if ratios else None


@kernel
def _score(
    scores: Records,
    day: Records,
    ends: Ints,
    rows: Rows,
    ts: Floats,
    forecasts: Records,
    is_labelled: Mask,
) -> None:
    oldest, newest, ring = ends[0], ends[1], len(day) - 1
    for at in range(len(rows)):
        forecast, score = forecasts[at], scores[rows[at]]
        if forecast["status"] != _JUDGED:
            continue
        while oldest < newest and day[oldest & ring]["ts"] <= ts[at] - DAY_SECONDS:
            past = day[oldest & ring]
            scores[past["row"]]["yesterday"] = past["value"]
            scores[past["row"]]["yesterday_ts"] = past["ts"]
            oldest += 1
        observed = forecast["observed"]
        if score["readings"]:
            error = abs(observed - forecast["predicted"])
            score["error"] += error
            score["last_error"] += abs(observed - score["last"])
            if ts[at] - score["yesterday_ts"] <= YESTERDAY_SECONDS_MAX:
                score["error_given_yesterday"] += error
                score["yesterday_error"] += abs(observed - score["yesterday"])
            if not is_labelled[at]:
                score["scored"] += 1
                score["in_band"] += forecast["lower"] <= observed <= forecast["upper"]
        score["readings"] += 1
        score["last"] = observed
        now = day[newest & ring]
        now["ts"], now["value"], now["row"] = ts[at], observed, rows[at]
        newest += 1
        oldest = max(oldest, newest - ring)
    ends[0], ends[1] = oldest, newest
