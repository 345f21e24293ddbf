"""Operators' actions and the standing rules they create. `tracking` applies them to incidents."""
