"""Commands that read recorded data: files, or a range from Prometheus."""
