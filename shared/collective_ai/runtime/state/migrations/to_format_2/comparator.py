"""The comparator's state."""

from typing import Any

import numpy as np

from collective_ai.runtime.state.migrations import changes
from collective_ai.runtime.state.migrations.to_format_2 import comparator_checks, detector


def _start_counting_reports(state: dict[str, Any]) -> None:
    if "handoff/parcels" in state:  # Only a deployment with peers has it.
        state["handoff/written"] = b"{}"


_RESPONSE = [
    *((name, "u1") for name in ("driver", "delay", "newest", "warm_rounds")),
    *((name, "f4") for name in ("rate", "low", "high", "level", "excess", "doubt")),
    ("tick", "f8"),
    ("curve", "f4", 4),
    ("recent", "f4", 32),
]
_LATE = np.zeros(
    (),
    [
        *((name, "u1") for name in ("span_in_order", "span_late", "newest_span")),
        ("length", "i8"),
        *((name, "f8") for name in ("due", "end_ts", "arrival")),
        ("steps", "f4", 2),
        ("reported", "u1"),
        ("in_backfill", "?"),
        ("span_faults", "u1", 4),
        ("span_from", "f8", 4),
        ("span_until", "f8", 4),
    ],
)


def _was_prompt(timing: dict[str, Any]) -> Any:
    return timing["last_arrival"] - timing["ts"] <= np.maximum(600, 2 * timing["cadence"])


CHANGES: list[changes.Change] = [
    changes.add("column/life.has_ended", np.False_),
    changes.rename("handover/taken", "handoff/parcels"),
    changes.edit("", _start_counting_reports),
    changes.rename("column/standing", "column/conditions"),
    changes.rename("column/pace", "column/cadence"),
    changes.rename("column/bounds", "column/limit_streaks"),
    changes.rename("column/expectation", "column/predictions"),
    changes.rename("column/divided", "column/last_division"),
    changes.rename("column/seat", "column/member"),
    changes.rename("column/conditions.troubles", "active"),
    changes.rename("column/conditions.silences", "silent_gaps"),
    changes.rename("column/cadence.heard", "last_arrival"),
    changes.rename("marks.heard", "last_arrival"),
    changes.rename("marks.longest_lull", "longest_idle"),
    changes.rename("marks.roll_call", "last_scan"),
    changes.rename("column/member.bar", "threshold"),
    changes.rename("column/member.strain", "smoothed_residual"),
    changes.rename("column/member.unrest", "recent_error"),
    changes.rename("column/member.tie", "shared"),
    changes.rename("column/member.shared.wariness", "threshold_boost"),
    changes.rename("column/member.shared.calm", "rounds_within"),
    *comparator_checks.CHANGES,
    *detector.CHANGES,
    changes.drop("column/member.unit"),
    changes.add("column/member.response", np.zeros((), _RESPONSE)),
    changes.add_column("unit_code", np.zeros((), [("code", "u4")])),
    changes.add_column("unit", np.zeros((), [("text", "S128")]), sparse=True),
    changes.add_column("late", _LATE),
    changes.add_column(
        "in_order", np.zeros((), [("largest_error", "f4"), ("judged", "u1"), ("is_faulty", "?")])
    ),
    changes.add("column/limit_streaks.in_backfill", np.False_),
    changes.add("column/limit_streaks.is_watched", np.False_),
    changes.add("column/limit_streaks.watched_excess", np.float32(0)),
    changes.add("column/timing.heard_live", _was_prompt),
    changes.add("column/timing.is_offline", np.False_),
    changes.add_column("labels", np.zeros((), [("code", "u8")])),
    changes.add("label_texts", b"[]"),
]
