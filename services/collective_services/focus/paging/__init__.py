"""Decides which incidents reach a person."""
