"""The sensor's ways in and out, other than the logs that the runtime reads."""
