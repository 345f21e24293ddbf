"""Reads the grouping history from its stream."""
