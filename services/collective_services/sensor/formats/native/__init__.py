"""Collective's own formats: readings and predictions from users, and internal messages."""
