"""The HTTP port that every service has."""
