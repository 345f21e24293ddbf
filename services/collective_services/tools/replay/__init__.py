"""The whole loop in one process, on recorded data: files, or a range from Prometheus."""
