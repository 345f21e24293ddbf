"""The predictor's state."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.rename("handover/held", "handoff/held"),
    changes.rename("handover/taken", "handoff/parcels"),
    changes.rename("column/intake", "column/preprocessor"),
    *(
        changes.rename(f"column/{column}.{old}", new)
        for column in ("model", "previous_model")
        for old, new in (
            ("doubt", "penalty"),
            ("discredit", "probation"),
            ("rival_loss", "online_loss"),
        )
    ),
]
