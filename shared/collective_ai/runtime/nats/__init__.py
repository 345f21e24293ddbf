"""The connection to NATS, and the readers and writers of its streams."""
