"""Frames: rows of a partition's log, as columns."""
