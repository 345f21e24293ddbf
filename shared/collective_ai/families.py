"""What a forecaster must be for the learner to choose it: a function from readings to a model.

Register one under the entry point group `collective.families`. It runs in the learner only. What
reaches the predictor is its result, which is plain data.

A family runs on the learner's event loop, so keep it to milliseconds. One that fails is passed
over, and counted as `family_failed`. tests/learner/families/test_families.py is the conformance
suite. A model's keys are all optional:

- `template`, `period_seconds`: one cycle, as up to 2,160 equal bins. The predictor follows the
  level itself.
- `origin`, `on_local_time`: a time at which bin 0 begins, and whether that is on the room's clock.
- `slack_bins`: how early or late its features may come; at most 16.
- `skips_runs`: true if a missing run should be no gap until eight in a row have come.
- `weights`: for up to eight latest residuals, newest first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from collective_ai.runtime.arrays import Floats

ENTRY_POINT_GROUP = "collective.families"

#: The keyword arguments of `collective_ai.runtime.forecasting.learned.learned_model`, as JSON.
Model: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Readings:
    """One series' finite readings in time order, with what the predictor said of each.

    The forecast and its band are NaN for readings that came too late to be judged.
    """

    ts: Floats
    local_ts: Floats  # `ts` plus the room's offset from UTC
    values: Floats
    predicted: Floats
    lower: Floats
    upper: Floats
    cadence_seconds: float  # the usual time between readings

    def __len__(self) -> int:
        return len(self.ts)

    def __getitem__(self, rows: slice) -> "Readings":
        columns = self.ts, self.local_ts, self.values, self.predicted, self.lower, self.upper
        ts, local_ts, values, predicted, lower, upper = (column[rows] for column in columns)
        return Readings(ts, local_ts, values, predicted, lower, upper, self.cadence_seconds)

    @property
    def span_seconds(self) -> float:
        return float(self.ts[-1] - self.ts[0]) + self.cadence_seconds

    def latest(self, seconds: float) -> "Readings":
        """The readings of the last so many seconds."""
        start = self.ts[-1] - seconds + self.cadence_seconds / 2
        return self[min(int(self.ts.searchsorted(start)), len(self) - 1) :]


#: Called with each period, in seconds, that the learner suspects, and once with None. The readings
#: span the period at least once. Returns None when it has nothing to offer.
Family: TypeAlias = Callable[[Readings, float | None], Model | None]
