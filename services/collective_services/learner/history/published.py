"""Readings as they were published, where that is not the number that was judged.

A series' own points are what models are fitted on: a counter's rates, an unwrapped angle, and
nothing of states, invalid readings or a machine that is off. Each such reading is also kept as it
came, under the series' *twin* key, with flags in place of a forecast. The two keys are neighbours,
so they share chunks.
"""

from typing import Any, TypedDict, cast

import numpy as np
import orjson

from collective_ai.runtime.arrays import Floats, Records
from collective_ai.runtime.frames.frame import literal_code
from collective_services.learner.history.points import in_time_order, joined, picked

TWIN = np.uint64(1)  # XORed with a series' key
# The flags in a twin's `error`. One that `REPLACES` also has a point of the series' own.
INVALID, STATE, REPLACES = 1, 2, 4

# A point holds a state's hash, and the series' note its text. A field of ids has a new state in
# each reading, so a partition's notes share a budget, and each has a least and a most.
PARTITION_STATES_MAX, STATES_MIN, STATES_MAX = 2**18, 32, 1024
CHARS_PER_STATE = 64
BOOLEANS = {str(int(literal_code(each))): str(each).lower() for each in (True, False)}


class StatesNote(TypedDict):
    texts: dict[str, str]  # by hash, the latest to be taken last
    left_ts: dict[str, float]  # when the series last changed to another state
    forgotten_ts: float | None  # states up to this time may have no text


def remember_state(note: dict[str, Any], literal: Any, ts: float, notes: int) -> None:
    """Note that a series has changed to this state. Its partition has so many `notes`."""
    empty: StatesNote = {"texts": {}, "left_ts": {}, "forgotten_ts": None}
    states = cast(StatesNote, note.setdefault("states", empty))
    texts, left_ts, code = states["texts"], states["left_ts"], str(int(literal_code(literal)))
    if (previous := next(reversed(texts), None)) is not None:
        left_ts[previous] = max(ts, left_ts.get(previous, ts))
    is_new = texts.pop(code, None) is None
    texts[code] = literal if isinstance(literal, str) else orjson.dumps(literal).decode()
    share = min(max(PARTITION_STATES_MAX // notes, STATES_MIN), STATES_MAX)
    while is_new and len(texts) > 1 and _is_over(texts, share):
        del texts[oldest := next(iter(texts))]
        states["forgotten_ts"] = max(left_ts.pop(oldest), states["forgotten_ts"] or -np.inf)


def _is_over(texts: dict[str, str], share: int) -> bool:
    return len(texts) > share or sum(map(len, texts.values())) > share * CHARS_PER_STATE


def replaced_times(twins: Records) -> Floats:
    return twins["ts"][twins["error"] >= REPLACES]


def unjudged_numbers(twins: Records) -> Records:
    """Such as those of a machine that was off, as points with no forecast."""
    points = picked(twins, twins["error"] == 0)
    points["error"] = points["below"] = points["above"] = np.nan
    return points


def as_published(own: Records, twins: Records, since: float, until: float) -> Records:
    """One series' readings in time order, each with its flags in `error`."""
    if len(twins):
        own = picked(own, ~np.isin(own["ts"], replaced_times(twins)))
    points = joined([own, twins])
    points["error"][: len(own)] = 0
    return in_time_order(points, since, until)


def state_texts(note: dict[str, Any]) -> dict[str, str]:
    """The states that a series' note holds, by hash."""
    texts: dict[str, str] = note.get("states", {}).get("texts", {})
    return texts
