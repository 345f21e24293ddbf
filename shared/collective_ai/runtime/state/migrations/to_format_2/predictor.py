"""The predictor's state."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.rename("handover/held", "handoff/held"),
    changes.rename("handover/taken", "handoff/parcels"),
]
