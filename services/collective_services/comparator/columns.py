"""What the comparator keeps of each series. Few series have the sparse columns."""

from typing import Any

import numpy as np

from collective_ai.runtime.state.baselines import per_mode
from collective_ai.runtime.state.label_texts import LABELS
from collective_ai.runtime.state.name_hints import NAME_HINT
from collective_services.comparator.checks.departures import DEPARTURE
from collective_services.comparator.checks.late import IN_ORDER
from collective_services.comparator.checks.late_streaks import LATE
from collective_services.comparator.checks.limits import LIMIT_STREAKS
from collective_services.comparator.checks.predictions.check import DEADLINE
from collective_services.comparator.checks.projection.time_left import PROJECTION
from collective_services.comparator.checks.relations.check import (
    LAST_DIVISION,
)
from collective_services.comparator.checks.relations.rounds import MEMBER
from collective_services.comparator.checks.states import STATES
from collective_services.comparator.checks.wait import TIMING
from collective_services.comparator.checks.workloads.harm import HARM
from collective_services.comparator.conditions import CONDITIONS
from collective_services.comparator.detector import DETECTOR
from collective_services.comparator.units import UNIT, UNIT_CODE

COLUMNS: dict[str, np.dtype[Any]] = {
    "conditions": CONDITIONS,
    "timing": TIMING,
    "name_hint": NAME_HINT,
    "labels": LABELS,
    "limit_streaks": LIMIT_STREAKS,
    "late": LATE,
    "in_order": IN_ORDER,
    "predictions": DEADLINE,
    "detector": DETECTOR,
    "departure": DEPARTURE,
    "harm": HARM,
    "last_division": LAST_DIVISION,
    "unit_code": UNIT_CODE,
}
SPARSE_COLUMNS: dict[str, np.dtype[Any]] = {
    "detector": per_mode(DETECTOR),
    "states": STATES,
    "projection": PROJECTION,
    "member": MEMBER,
    "unit": UNIT,
}
