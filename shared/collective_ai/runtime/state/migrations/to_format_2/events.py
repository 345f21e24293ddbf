"""An event or an operator's action in the RESULTS log."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.where("", {"type": "delivered"}, changes.rename("letter_ids", "notification_ids")),
]
