"""A command or a notice: the JSON behind such a row of a frame."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.where(
        "",
        {"command": "divide"},
        changes.rename("relations.*.seats", "members"),
        changes.rename("relations.*.members.*.bar", "threshold"),
        changes.drop("relations.*.members.*.unit"),
    ),
]
