"""Operators' actions, and the standing rules that they create."""
