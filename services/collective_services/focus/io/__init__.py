"""The worker that runs the core on NATS, and its metrics."""
