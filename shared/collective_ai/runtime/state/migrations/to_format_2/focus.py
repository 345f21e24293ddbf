"""Focus's state."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = [
    changes.rename("book", "next_serial"),
    changes.rename("fleet", "progress"),
    changes.rename("trails", "neighbourhoods"),
    changes.add("incidents/*.*.members.*.seconds_left", None),
]
