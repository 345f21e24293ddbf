"""The comparator's state for missing data and for projections."""

from itertools import pairwise
from typing import Any

import numpy as np

from collective_ai.runtime.state.migrations import changes

_WINDOW = [("base", "f8"), ("end_ts", "f8"), ("total", "f8"), ("readings", "u4"), ("slope", "f4")]
_SIDE = [
    *((name, "f8") for name in ("headroom", "high", "low", "low_ts")),
    ("rush", [("since_ts", "f8"), ("pressed_ts", "f8"), ("first_headroom", "f4"), ("steps", "u1")]),
    ("troughs", "f8", 2),
    *((name, "f4") for name in ("first_headroom", "swing", "reported_seconds")),
    ("gaps", "u1"),
]
_PROJECTION = [
    ("first_ts", "f8"),
    ("ts", "f8"),
    ("reported_ts", "f8"),
    ("sides", _SIDE, 2),
    ("windows", [*_WINDOW, ("means", "f4", 20)], 3),
    (
        "growth",
        [
            ("slope", "f4"),
            ("seconds", "f4"),
            ("is_usual", "?"),
            ("daily", [*_WINDOW, ("means", "f4", 20)]),
            ("weekly", [*_WINDOW, ("means", "f4", 28)]),
        ],
    ),
]
_HARM = [
    *((name, "f8") for name in ("since", "clear_since")),
    *((name, "f4") for name in ("level", "slow_level", "swing", "latest", "old_level")),
    *((name, "u4") for name in ("readings", "readings_off")),
    ("has_settled", "?"),
]


def _give_predictions_a_predictor(state: dict[str, Any]) -> None:
    """Format 1 kept no predictor. Its predictions go on taking turns, the soonest due first."""
    if "column/predictions" not in state:
        return
    notes, readings = changes.part(state, "notes"), changes.part(state, "column/timing")["readings"]
    text, offsets = state["names/text"].tobytes(), state["names/offsets"].tolist()
    for row, (start, end) in enumerate(pairwise(offsets) if notes else ()):
        note = notes.get(text[start:end].decode(), {})
        if old := note.pop("predictions", None):
            note["predictions"] = {
                "timed": [],
                "untimed": {"anonymous": [_standing(each, readings[row]) for each in old]},
                "sizes": {"anonymous": len(old)},
                "size": len(old),
                "early_seconds": 0.0,
            }


def _standing(old: dict[str, Any], readings: int) -> dict[str, Any]:
    kept = ("confidence", "horizon_seconds", "tolerance", "abs_tolerance", "deadline")
    return {
        **{name: old[name] for name in kept if old[name] is not None},
        **({} if old["readings_before"] == readings else {"is_answered": True}),
        "predictor": "anonymous",
        "prediction_id": f"until-{old['due']}",
        "predicted_value": old["value"],
        "until": old["due"],
        "size": 1,
    }


CHANGES: list[changes.Change] = [
    changes.rename("column/cadence", "column/timing"),
    changes.add("column/timing.has_value", lambda timings: timings["values"] > 0),
    changes.add("column/timing.unproven_steps", np.uint8(0)),
    *(
        changes.drop(f"column/timing.{field}")
        for field in ("value_before", "step", "steady_share", "steps", "values", "on_a_timer")
    ),
    changes.add("column/conditions.relief_until", np.float64(0)),
    changes.add("column/conditions.explained_until", np.float64(0)),
    changes.add("column/conditions.in_workload", np.False_),
    changes.add_column("harm", np.zeros((), _HARM)),
    changes.add("column/conditions.relief_sign", np.int8(0)),
    changes.add_column("name_hint", np.zeros((), [("hint", "u1"), ("is_set", "?")])),
    changes.add("column/predictions.answered_from", np.float64(-np.inf)),
    changes.edit("", _give_predictions_a_predictor),
    changes.add_column("projection", np.zeros((), _PROJECTION), sparse=True),
]
