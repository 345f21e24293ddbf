"""Delivers the outbox to receivers."""
