"""Turns changes of incidents into publications and alerts."""
