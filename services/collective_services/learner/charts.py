"""One series' history as people see it: for a chart, and as it was published."""

from typing import Any

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_services.learner.core import Learner
from collective_services.learner.history import published
from collective_services.learner.history.points import joined, picked
from collective_services.learner.jobs import Job

_READINGS_SEARCHED = 1000  # The latest readings are looked for within so many cadences.


def judged_points(learner: Learner, name: str, since: float, until: float) -> Job[Records]:
    """A counter's totals from before it was known to be one become rates, like the rest."""
    known = learner.stats[learner.row_of(name)]
    had_totals = known["is_rate"] and not known["has_modes"]
    rates_since = float(known["comparable_ts"]) if had_totals else -np.inf
    points = yield from learner.history_of(name, max(since, rates_since), until)
    if since >= rates_since:
        return points
    before = min(until, float(np.nextafter(rates_since, -np.inf)))
    totals = yield from total_points(learner, name, since, before)
    return joined([_rates_of(totals), points])


def total_points(learner: Learner, name: str, since: float, until: float) -> Job[Records]:
    """A counter's totals as they were sent. Only its rates have a forecast."""
    sent = yield from _published_points(learner, name, since, until)
    totals = picked(sent, sent["error"] % published.REPLACES == 0)
    totals["error"] = totals["below"] = totals["above"] = np.nan
    return totals


def unjudged_points(learner: Learner, name: str, since: float, until: float) -> Job[Records]:
    """The readings of a machine that was off."""
    _, twins = yield from _with_twins(learner, name, since, until)
    return published.unjudged_numbers(twins)


def state_changes(learner: Learner, name: str) -> Job[tuple[list[float], list[str]]]:
    """The times and states of a series' changes of state, and of its last reading."""
    points = yield from _published_points(learner, name, -np.inf, np.inf)
    points = picked(points, points["error"].astype(np.uint8) & published.STATE != 0)
    is_kept = np.ones(len(points), np.bool_)
    is_kept[1:-1] = np.diff(points["value"])[:-1] != 0
    texts = _state_texts(learner, name)
    return points["ts"][is_kept].tolist(), [_text(texts, each) for each in points["value"][is_kept]]


def latest_readings(learner: Learner, name: str, limit: int) -> Job[list[dict[str, Any]]]:
    """The newest first."""
    known = learner.stats[learner.row_of(name)]
    searched_seconds = _READINGS_SEARCHED * float(known["cadence"]) or np.inf
    since = float(known["last_ts"]) - searched_seconds if known["readings"] else -np.inf
    points = (yield from _published_points(learner, name, since, np.inf))[::-1][:limit]
    texts = _state_texts(learner, name)
    return [
        {
            "ts": ts,
            "value": _text(texts, value) if int(flags) & published.STATE else value,
            "is_invalid": bool(int(flags) & published.INVALID),
        }
        for ts, value, flags, *_ in points.tolist()
    ]


def _published_points(learner: Learner, name: str, since: float, until: float) -> Job[Records]:
    own, twins = yield from _with_twins(learner, name, since, until)
    return published.as_published(own, twins, since, until)


def _with_twins(learner: Learner, name: str, since: float, until: float) -> Job[list[Records]]:
    row, names = learner.row_of(name), learner.table.names
    keys = np.array([names.keys[row], names.keys[row] ^ published.TWIN])
    return learner.history.read(names.room_keys[row], keys, since, until)


def _rates_of(totals: Records) -> Records:
    rates, rise, seconds = totals[1:].copy(), np.diff(totals["value"]), np.diff(totals["ts"])
    is_known = (rise >= 0) & (seconds > 0)
    rates["value"] = rise / np.where(is_known, seconds, 1)
    return picked(rates, is_known)


def _state_texts(learner: Learner, name: str) -> dict[str, str]:
    return published.BOOLEANS | published.state_texts(learner.table.notes.get(name, {}))


def _text(texts: dict[str, str], code: float) -> str:
    return texts.get(str(int(code)), "(forgotten)")
