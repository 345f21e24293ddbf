"""Offers of learned shapes, the evidence for them, and their admission."""
