"""The forecasts of a frame in a PREDICTED log: an array of records."""

from collective_ai.runtime.state.migrations import changes

CHANGES: list[changes.Change] = []
