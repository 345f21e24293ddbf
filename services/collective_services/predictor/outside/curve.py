"""The points that one forecaster has sent for one series, sorted by time."""

from bisect import bisect_left, bisect_right
from operator import itemgetter
from typing import TypeAlias

from typing_extensions import TypedDict


class Point(TypedDict):
    due: float  # in event time
    value: float
    arrival: float
    prediction_id: str | None


Curve: TypeAlias = list[Point]

_due = itemgetter("due")


def put(curve: Curve, point: Point, slack_seconds: float) -> None:
    """Add a point, in place of those of earlier messages that are due within the slack after it."""
    due = point["due"]
    start = bisect_left(curve, due, key=_due)
    end = bisect_right(curve, due + slack_seconds, start, key=_due)
    kept = [p for p in curve[start:end] if p["arrival"] == point["arrival"] and p["due"] != due]
    curve[start:end] = [point, *kept]


def withdraw(curve: Curve, prediction_id: str | None, due: float | None) -> None:
    """Remove the points that match all that is given."""
    curve[:] = [
        point
        for point in curve
        if prediction_id not in (None, point["prediction_id"]) or due not in (None, point["due"])
    ]


def value_at(curve: Curve, ts: float, slack_seconds: float) -> float | None:
    """That of the newest point within the slack, or else on the line between two points."""
    start = bisect_left(curve, ts - slack_seconds, key=_due)
    end = bisect_right(curve, ts + slack_seconds, start, key=_due)
    if start < end:
        return max(curve[start:end], key=lambda p: (p["arrival"], -abs(p["due"] - ts)))["value"]
    if not 0 < start < len(curve):
        return None
    before, after = curve[start - 1], curve[start]
    share = (ts - before["due"]) / (after["due"] - before["due"])
    return before["value"] + share * (after["value"] - before["value"])


def rate_at(curve: Curve, ts: float, slack_seconds: float, step_seconds: float) -> float | None:
    """Of a curve of a counter's totals: its rise per second, over the step that ends then."""
    before, after = (value_at(curve, at, slack_seconds) for at in (ts - step_seconds, ts))
    if before is None or after is None or not step_seconds:
        return None
    return (after - before) / step_seconds


def start_from(curve: Curve, reading: Point) -> None:
    """Put a reading in place of the points that are due by then."""
    curve[: bisect_right(curve, reading["due"], key=_due)] = [reading]


def drop_past(curve: Curve, ts: float) -> None:
    """Of the points that are due by then, the last stays while there is a line from it."""
    past = bisect_right(curve, ts, key=_due)
    del curve[: past if past == len(curve) else max(past - 1, 0)]
