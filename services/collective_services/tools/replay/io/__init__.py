"""The parts of replay and publish that use a network."""
