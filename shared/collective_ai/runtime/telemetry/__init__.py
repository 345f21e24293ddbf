"""Collective's own metrics, logs and traces."""
