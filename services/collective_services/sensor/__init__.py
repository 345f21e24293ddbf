"""The sensor listens: it turns every input format into frames, and refuses what it cannot."""
