"""The sensor's state."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = []
