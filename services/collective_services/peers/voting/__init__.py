"""Votes among peers on whether an incident is local or fleet-wide."""
