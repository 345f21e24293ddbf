"""The geometry of one series' chart, in the units of its SVG."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from collective_ai.runtime.arrays import Floats
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import GapEvent
from collective_services.focus.report.plot import round_values
from collective_services.tools.replay.backtest import Plot, ReplayResult

LEFT, RIGHT, TOP, BOTTOM = 64, 1024, 12, 182
TIME_LABELS = 6
MARGIN_SHARE = 0.08
# The line is broken where a series pauses this many times as long as it usually does.
BREAK_FACTOR = 4


@dataclass(frozen=True)
class _Scale:
    """From the range `low` to `high` onto `start` to `end`; what lies outside goes to the edge."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: Any) -> Any:
        return np.interp(value, (self.low, self.high), (self.start, self.end)).round(1)


def chart_of(plot: Plot, result: ReplayResult) -> dict[str, Any]:
    filled = plot.buckets["readings"].nonzero()[0]
    buckets = plot.buckets[filled]
    least, most = float(buckets["least"].min()), float(buckets["most"].max())
    margin = MARGIN_SHARE * (most - least or abs(most) or 1.0)
    x = _Scale(result.first_ts, result.last_ts, LEFT, RIGHT)
    y = _Scale(least - margin, most + margin, BOTTOM, TOP)

    xs = _Scale(0, len(plot.buckets) - 1, LEFT, RIGHT)(filled)
    lower, upper = (y(buckets[side] / buckets["readings"]) for side in ("lower_sum", "upper_sum"))
    pauses = np.diff(filled, prepend=filled[0])
    runs = np.split(np.arange(len(xs)), (pauses > BREAK_FACTOR * np.median(pauses)).nonzero()[0])
    extremes = np.column_stack([y(buckets["least"]), y(buckets["most"])])
    room, event_type = split_name(plot.name)
    periods = result.labels.periods if result.labels else []
    return {
        "title": f"{room}/{event_type}".removeprefix(f"{result.room}/"),
        "unit": plot.unit,
        "frame": {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        "line": "".join(_path(xs[run].repeat(2), extremes[run].ravel()) for run in runs),
        "band": "".join(
            _path(np.r_[xs[run], xs[run][::-1]], np.r_[lower[run], upper[run][::-1]]) + "Z"
            for run in runs
        ),
        "periods": [(x(start), max(x(end) - x(start), 1.5)) for start, end in periods],
        "pages": [x(time) for time in result.page_times],
        "marks": [_mark(event, x, y) for event in plot.gaps],
        "values": [(y(value), f"{value:,.8g}") for value in round_values(y.low, y.high)],
        "times": [(x(ts), _time_label(ts, x)) for ts in np.linspace(x.low, x.high, TIME_LABELS)],
    }


def _path(xs: Floats, ys: Floats) -> str:
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))


def _mark(event: GapEvent, x: _Scale, y: _Scale) -> dict[str, Any]:
    gap = event["gap"]
    actual, predicted = gap["actual"], gap["predicted"]
    title = f"{gap['ts']}: {gap['severity']} {gap['kind']}"
    if isinstance(actual, float) and isinstance(predicted, float):
        title += f", {actual:.6g} where {predicted:.6g} was expected"
    height = y(actual) if isinstance(actual, float) else BOTTOM
    return {"x": x(event["time"]), "y": height, "title": title}


def _time_label(ts: float, x: _Scale) -> str:
    is_long = x.high - x.low > 2 * TIME_LABELS * 86_400
    return datetime.fromtimestamp(ts, UTC).strftime("%Y-%m-%d" if is_long else "%Y-%m-%d %H:%M")
