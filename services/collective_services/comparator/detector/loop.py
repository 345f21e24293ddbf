"""The detector's loop over readings."""

import numpy as np
from numpy.typing import NDArray

from collective_ai.kernels import kernel
from collective_services.comparator.detector.findings import FINDING, Stage

DETECTOR = np.dtype(
    [
        ("since", "f8"),
        ("old_level", "f8"),
        ("width", "f8"),
        ("delta", "f8"),
        ("away", "u4"),
        ("age", "u4"),
    ],
    align=True,
)


def detect(
    states: NDArray[np.void],
    rows: NDArray[np.int64],
    tunings: NDArray[np.void],
    tuning_rows: NDArray[np.int64],
    ts: NDArray[np.float64],
    forecasts: NDArray[np.void],
) -> NDArray[np.void]:
    """Judge each reading whose row is not -1, and return `FINDING` records in reading order."""
    findings = np.empty(len(rows), FINDING)
    return findings[: _detect(states, rows, tunings, tuning_rows, ts, forecasts, findings)]


def accept_level(states: NDArray[np.void], row: int) -> None:
    """Take the series' present level as normal, and forget its departures without a finding."""
    states["away"][row] = 0


@kernel
def _detect(
    states: NDArray[np.void],
    rows: NDArray[np.int64],
    tunings: NDArray[np.void],
    tuning_rows: NDArray[np.int64],
    ts: NDArray[np.float64],
    forecasts: NDArray[np.void],
    findings: NDArray[np.void],
) -> int:
    count = 0
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        state, seen, tuned = states[rows[i]], forecasts[i], tunings[tuning_rows[i]]
        state.age += 1
        error = seen.observed - seen.predicted
        if state.away == 0:
            width = max(seen.upper - seen.predicted, 1e-6 * abs(seen.predicted), 1e-300)
            bar = max(2 * width / tuned.sensitivity, tuned.least_deviation)
            if state.age < 30 or abs(error) <= bar or error * tuned.direction < 0:
                continue
            state.since, state.old_level, state.width = ts[i], seen.predicted, width
            state.delta = max(0.1, 1 - bar / abs(error))
        state.away += 1
        size = abs(seen.observed - state.old_level) / state.width
        if state.away == 1:
            stage = Stage.GAP
        elif size < 1:
            stage = Stage.RECOVERED
        elif state.away == 100:
            stage = Stage.SETTLED
        elif state.away < 100 and state.away & (state.away - 1) == 0:
            stage = Stage.ONGOING
        else:
            continue
        out = findings[count]
        count += 1
        out["index"], out.stage, out.kind, out.since = i, stage.value, 0, state.since
        out.delta, out.confidence, out["size"] = state.delta, seen.confidence, size
        out.predicted, out.lower, out.upper = seen.predicted, seen.lower, seen.upper
        out.level, out.old_level = seen.observed, state.old_level
        out.readings, out.age = state.away, state.age
        if stage in (Stage.RECOVERED, Stage.SETTLED):
            state.away = 0
    return count
