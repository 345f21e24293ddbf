"""The geometry of a series' plot, in the units of its SVG."""

import datetime as dt
import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from collective_services.focus.report.findings import Finding, Period

LEFT, RIGHT, TOP, BOTTOM = 58, 712, 16, 112
MARGIN_SHARE = 0.08
# The line is broken where a series pauses this many times as long as it usually does.
BREAK_FACTOR = 5
# A limit is drawn if that leaves the readings at least this share of the height.
READINGS_SHARE_MIN = 0.25
TIME_LABELS_MAX = 8
_TICK_MINUTES = (
    1,
    2,
    5,
    10,
    15,
    30,
    60,
    120,
    180,
    360,
    720,
    *(1440 * n for n in (1, 2, 7, 14, 28)),
)


class Axis(NamedTuple):
    """From the range `low` to `high` onto `start` to `end`; what lies outside goes to the edge."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        share = min(max((value - self.low) / (self.high - self.low), 0.0), 1.0)
        return round(self.start + share * (self.end - self.start), 1)


def plot_of(
    history: Mapping[str, Any],
    finding: Finding,
    window: Period,
    limits: Sequence[float],
    scale: float,
) -> dict[str, Any] | None:
    """`history` is the learner's answer for the window. None if it has nothing to draw."""
    times, actual = history["ts"], [value * scale for value in history["actual"]]
    if len(times) < 2:
        return None
    if window.since < (history.get("first_ts") or 0) <= times[0] < window.until:
        window = window._replace(since=times[0])  # A young series would be a sliver.
    least, most = min(actual), max(actual)
    reach = (most - least) / READINGS_SHARE_MIN
    limits = [each * scale for each in limits if most - reach <= each * scale <= least + reach]
    least, most = min([least, *limits]), max([most, *limits])
    margin = MARGIN_SHARE * max(most - least or abs(most) or 1.0, 1e-9 * abs(most))
    x, y = Axis(*window[:2], LEFT, RIGHT), Axis(least - margin, most + margin, BOTTOM, TOP)

    def path(places: Sequence[int], column: str) -> str:
        values = history[column]
        return " ".join(f"{x(times[n]):g},{y(values[n] * scale):g}" for n in places)

    runs = _runs(times)
    banded = [[n for n in run if history["lower"][n] is not None] for run in runs]
    start, end = x(finding.opened), x(finding.closed or window.until)
    return {
        "frame": {"left": LEFT, "right": RIGHT, "top": TOP, "bottom": BOTTOM},
        "line": "".join(f"M{path(run, 'actual')}h0" for run in runs),
        "band": "".join(f"M{path(r, 'lower')} {path(r[::-1], 'upper')}Z" for r in banded if r),
        "shade": (start, round(max(end - start, 2), 1)),
        "page": x(finding.paged) if finding.paged and finding.paged >= window.since else None,
        "limits": [(y(each), f"{each:,.10g}") for each in limits],
        "levels": [(y(value), _label(value)) for value in round_values(y.low, y.high)],
        "times": [(x(time), label) for time, label in time_ticks(window)],
    }


def round_values(low: float, high: float) -> list[float]:
    """Two to five multiples of 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(size * power for size in (1, 2, 5, 10) if (high - low) / (size * power) <= 5.001)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def time_ticks(window: Period) -> list[tuple[float, str]]:
    """Round local times. Midnight is labelled with its day."""
    minutes_min = (window.until - window.since) / 60 / TIME_LABELS_MAX
    whole_days = 1440 * math.ceil(minutes_min / 1440)
    step = next((each for each in _TICK_MINUTES if each >= minutes_min), whole_days)
    moment = window.local(window.since).replace(hour=0, minute=0, second=0, microsecond=0)
    ticks = []
    while (time := moment.timestamp()) <= window.until:
        if time >= window.since:
            is_midnight = not (moment.hour or moment.minute)
            ticks.append((time, f"{moment:%a} {moment.day}" if is_midnight else f"{moment:%H:%M}"))
            if step > 2 * 1440:
                ticks[-1] = time, f"{moment.day} {moment:%b}"
        moment += dt.timedelta(minutes=step)
    return ticks


def _runs(times: Sequence[float]) -> list[range]:
    steps = [after - before for before, after in pairwise(times)]
    # A thinned series has two readings in each span, so its short steps say nothing.
    usual = statistics.quantiles([*steps, steps[0]], n=4, method="inclusive")[-1]
    breaks = [n for n, step in enumerate(steps, 1) if step > BREAK_FACTOR * usual]
    return [range(*edges) for edges in pairwise([0, *breaks, len(times)])]


def _label(value: float) -> str:
    for power, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= power:
            return f"{value / power:,.7g}{prefix}"
    return f"{value:,.8g}"
