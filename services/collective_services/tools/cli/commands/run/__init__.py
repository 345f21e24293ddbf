"""Commands that run processes or work on the NATS server."""
