"""The learner's state."""

import numpy as np

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.add("column/life.has_ended", np.False_),
    changes.rename("column/membership.was_seated", "was_member"),
    changes.rename("column/study", "column/stats"),
    changes.rename("column/stats.fruitless", "refit_backoff"),
    changes.rename("column/stats.interval", "cadence"),
    changes.add("column/stats.nature", lambda stats: stats["is_rate"].astype("u1")),
    changes.add("column/stats.is_declared", np.False_),
    changes.convert("column/stats.unit", lambda units: units.astype("S128")),
    changes.drop("column/stats.unit_is_fresh"),
    changes.add("column/stats.unit_code", np.uint32(0)),
    changes.add("column/stats.judged_only_ts", lambda stats: stats["last_ts"].copy()),
    changes.add("column/stats.state_code", np.float64(0)),
]
