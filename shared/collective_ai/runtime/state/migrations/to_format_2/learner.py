"""The learner's state."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.rename("column/membership.was_seated", "was_member"),
    changes.rename("column/study", "column/stats"),
    changes.rename("column/stats.fruitless", "refit_backoff"),
    changes.rename("column/stats.interval", "cadence"),
    changes.add("column/stats.nature", lambda stats: stats["is_rate"].astype("u1")),
]
