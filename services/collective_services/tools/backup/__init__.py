"""`collective backup` and `restore`."""
