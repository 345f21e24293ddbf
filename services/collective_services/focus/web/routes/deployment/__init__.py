"""The deployment itself: its health, receivers, peers and users."""
